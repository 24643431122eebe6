# The scenarios of the conformance suite that the client is excused from.
client:
  # It offers no forms, and would not fill one in for the user.
  - elicitation-sep1034-client-defaults
