//! The list of built-in tools.

use std::sync::Arc;

use depute_types::{Tool, ToolSpec};

use crate::{
    adapter::BuiltIn, bash::Bash, edit::EditFile, git::Git, glob::Glob, grep::Grep, read::ReadFile,
    workspace::Workspace, write::WriteFile,
};

type Entry = (fn() -> ToolSpec, fn(Arc<Workspace>) -> Arc<dyn Tool>);

const fn entry<T: BuiltIn>() -> Entry {
    (T::spec, T::tool)
}

/// In the order in which a model is offered them.
const ALL: &[Entry] = &[
    entry::<ReadFile>(),
    entry::<WriteFile>(),
    entry::<EditFile>(),
    entry::<Bash>(),
    entry::<Glob>(),
    entry::<Grep>(),
    entry::<Git>(),
];

impl Workspace {
    /// What the built-in tools are, for use where there is no project.
    pub fn specs() -> Vec<ToolSpec> {
        ALL.iter().map(|(spec, _)| spec()).collect()
    }

    /// The built-in tools.
    pub fn tools(self) -> Vec<Arc<dyn Tool>> {
        Arc::new(self).shared_tools()
    }

    pub(crate) fn shared_tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        ALL.iter().map(|(_, tool)| tool(self.clone())).collect()
    }
}
