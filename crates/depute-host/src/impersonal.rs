//! A host for runs that must go the same way on every machine.

use std::sync::Arc;

use depute_git::SCRATCH_DATE;
use depute_registry::Personal;

use crate::Host;

/// What makes git act alike everywhere, and give a commit the same name each time.
const GIT_VARIABLES: [(&str, &str); 4] = [
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_AUTHOR_DATE", SCRATCH_DATE),
    ("GIT_COMMITTER_DATE", SCRATCH_DATE),
];

impl Host {
    /// This host, less the user's own instructions, hooks, approvals and git settings. `kept` says whether their agents,
    /// skills and workflows stay. Their denials, and the [options](Self::options), still count.
    #[must_use]
    pub fn impersonal(&self, kept: Personal) -> Self {
        let mut host = self.clone();
        host.personal = kept;
        let settings = Arc::make_mut(&mut host.settings);
        settings.auto_approve = false;
        settings.sandbox.network = false;

        let environment = Arc::make_mut(&mut host.environment);
        environment.start = None;
        let variables = &mut environment.variables;
        variables.retain(|name, _| !name.as_encoded_bytes().starts_with(b"GIT_"));
        variables.extend(GIT_VARIABLES.map(|(name, value)| (name.into(), value.into())));
        host
    }
}
