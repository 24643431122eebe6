use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use crate::{PatternList, Restrictions, ServerRights, ToolKind, ToolSet, ToolSpec};

/// What an agent's author lets it do. The default restricts nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rights {
    /// The tools that it may have.
    pub allowed: ToolSet,
    /// The tools that the author doesn't want asked for on every call.
    pub unasked: ToolSet,
    /// The names in its tool list, if it has one, for telling `[]` from a list of unknown tools.
    pub listed: BTreeSet<String>,
    /// Whether it is kept from every tool that writes or executes.
    pub read_only: bool,
    /// The only folders, relative to the project, that it may write.
    pub write_paths: Option<Vec<Utf8PathBuf>>,
    /// What decides some calls.
    #[doc(hidden)]
    pub patterns: Vec<PatternList>,
    /// The tools that only those patterns keep out of `unasked`.
    #[doc(hidden)]
    pub patterned: BTreeSet<String>,
    /// The tools that it switches on or permits by name.
    #[doc(hidden)]
    pub switched_on: BTreeSet<String>,
    /// What bears on the tools of servers.
    #[doc(hidden)]
    pub servers: ServerRights,
}

impl Rights {
    /// Its restrictions where these tools are, which leave it only the [servers](ToolKind::Server) that it names, or that
    /// serve every agent without a list.
    pub fn among(&self, tools: &[ToolSpec]) -> Restrictions {
        let (mut restrictions, mut names) = (Restrictions::from(self), Vec::new());
        for tool in tools {
            let ToolKind::Server { name, always } = &tool.kind else {
                continue;
            };
            let own = self
                .servers
                .names_for(name, *always && !self.allowed.is_a_list());
            restrictions.settle_server(&tool.name, !own.is_empty());
            names.extend(own);
        }
        if names.is_empty() {
            return restrictions;
        }
        let mut limits = self.servers.limits.clone();
        limits.allowed.push(ToolSet::only(names));
        restrictions.limit_servers(&limits)
    }
}
