//! The list of built-in tools.

use std::sync::Arc;

use depute_types::{Tool, ToolSpec};

use crate::{
    adapter::{Adapter, BuiltIn},
    bash::Bash,
    edit::EditFile,
    git::Git,
    glob::Glob,
    grep::Grep,
    read::ReadFile,
    workspace::Workspace,
    write::WriteFile,
};

/// Describes or makes one tool.
struct Factory {
    spec: fn() -> ToolSpec,
    tool: fn(Arc<Workspace>) -> Arc<dyn Tool>,
}

impl Factory {
    const fn of<T: BuiltIn>() -> Self {
        Self {
            spec: Adapter::<T>::tool_spec,
            tool: Adapter::<T>::tool,
        }
    }
}

/// The tools, in the order in which a model is offered them.
const FACTORIES: &[Factory] = &[
    Factory::of::<ReadFile>(),
    Factory::of::<WriteFile>(),
    Factory::of::<EditFile>(),
    Factory::of::<Bash>(),
    Factory::of::<Glob>(),
    Factory::of::<Grep>(),
    Factory::of::<Git>(),
];

impl Workspace {
    /// The names, descriptions and schemas of the built-in tools, for use where there is no project.
    pub fn specs() -> Vec<ToolSpec> {
        FACTORIES.iter().map(|factory| (factory.spec)()).collect()
    }

    /// The built-in tools, at work in this workspace.
    pub fn tools(self) -> Vec<Arc<dyn Tool>> {
        Arc::new(self).shared_tools()
    }

    pub(crate) fn shared_tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        FACTORIES
            .iter()
            .map(|factory| (factory.tool)(self.clone()))
            .collect()
    }
}
