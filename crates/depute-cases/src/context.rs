//! What the names in a case are checked against.

use camino::Utf8Path;
use depute_frontmatter::Diagnostic;
use depute_registry::Agents;
use depute_types::ToolSpec;

/// The project, agents and tools that a case may name.
pub(crate) struct CaseContext<'a> {
    pub(crate) project: &'a Utf8Path,
    pub(crate) agents: &'a Agents,
    pub(crate) tools: &'a [ToolSpec],
}

impl CaseContext<'_> {
    /// The canonical name of the agent that `name` refers to.
    pub(crate) fn agent_name(&self, name: &str) -> Result<String, Diagnostic> {
        self.agents
            .find_definition(name)
            .map(|(entry, _)| entry.name.clone())
            .map_err(|error| Diagnostic::error(error.to_string()))
    }
}
