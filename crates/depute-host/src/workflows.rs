//! The engine for workflows' scripts, and the workflows that it finds.

use std::sync::Arc;

use camino::Utf8Path;
use depute_registry::Registry;
use depute_runtime::{Workflow, WorkflowCheck, Workflows};
use depute_types::ScriptEngine;

use crate::Host;

/// It is `None` without the feature `workflow`.
pub(crate) fn engine() -> Option<Arc<dyn ScriptEngine>> {
    #[cfg(feature = "workflow")]
    return Some(Arc::new(depute_workflow::QuickJs));
    #[cfg(not(feature = "workflow"))]
    None
}

/// The workflows by their names alone, which is quick.
pub(crate) fn named_in(registry: &Registry) -> Workflows {
    load(registry, WorkflowCheck::Meta)
}

fn load(registry: &Registry, check: WorkflowCheck) -> Workflows {
    let load = |engine: Arc<dyn ScriptEngine>| Workflows::load(registry, &*engine, check);
    engine().map(load).unwrap_or_default()
}

impl Host {
    /// The workflows that serve a registry's project, each with what is wrong with it. It runs none.
    pub fn workflows(&self, registry: &Registry) -> Workflows {
        load(registry, WorkflowCheck::Whole)
    }

    /// Checks the script at `path`, wherever that is. It is `None` without the feature `workflow`.
    pub fn check_workflow(&self, path: &Utf8Path) -> Option<Workflow> {
        Some(Workflow::read(path, &*engine()?, WorkflowCheck::Whole))
    }
}
