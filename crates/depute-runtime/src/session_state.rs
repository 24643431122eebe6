//! What all the runs of a session share.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use camino::Utf8PathBuf;
use depute_types::{
    CallPattern, Isolator, ModelRef, ModelSource, Pace, Price, RecorderSource, RunId, Tool,
    ToolSpec,
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{budget::Budget, hooks::HookSupply, plan::Planner};

pub(crate) struct SessionState {
    pub(crate) planner: Planner,
    pub(crate) models: Arc<dyn ModelSource>,
    /// The session's tools, in the order of the planner's specs.
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    /// The planner's specs again, in a form that agents can share.
    pub(crate) specs: Vec<Arc<ToolSpec>>,
    /// The specs of each set of tools, by their names. Agents with the same tools share them, since schemas are large.
    pub(crate) shared_specs: Mutex<HashMap<Vec<String>, Arc<[ToolSpec]>>>,
    /// The folder for answers and results that are too long to give whole.
    pub(crate) answers_folder: Option<Utf8PathBuf>,
    pub(crate) journal: Option<Arc<dyn RecorderSource>>,
    pub(crate) isolator: Option<Arc<dyn Isolator>>,
    pub(crate) hooks: Option<Arc<dyn HookSupply>>,
    /// Present in a replay. See [`SessionBuilder::paced`](crate::SessionBuilder::paced).
    pub(crate) paces: Option<BTreeMap<String, Pace>>,
    /// The sub-agents that were started as runs of their own. Only these may be followed up.
    pub(crate) spawned: Mutex<HashSet<RunId>>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) agent_slots: Arc<Semaphore>,
    pub(crate) command_slots: Semaphore,
    /// Limits the making and reading of private copies, which would otherwise take every thread that may block.
    pub(crate) copy_slots: Semaphore,
    pub(crate) retired_models: Mutex<HashSet<ModelRef>>,
    /// The prices that providers' stated charges imply, for reserving a request's share of the budget.
    pub(crate) learned_prices: Mutex<HashMap<ModelRef, Price>>,
}

impl SessionState {
    /// The session's tool with this name, and its spec.
    pub(crate) fn tool(&self, name: &str) -> Option<(Arc<dyn Tool>, Arc<ToolSpec>)> {
        let index = self.specs.iter().position(|spec| spec.name == name)?;
        Some((self.tools[index].clone(), self.specs[index].clone()))
    }

    /// The spec of the tool for commands, if the session has one.
    pub(crate) fn command_spec(&self) -> Option<&ToolSpec> {
        let mut specs = self.planner.tools.iter();
        specs.find(|spec| spec.name == CallPattern::COMMAND)
    }
}
