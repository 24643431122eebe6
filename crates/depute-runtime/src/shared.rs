//! What all the runs of a session share.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use camino::Utf8PathBuf;
use depute_types::{Isolator, ModelRef, ModelSource, Price, RecorderSource, RunId, Tool, ToolSpec};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{budget::Budget, planning::Planner};

pub(crate) struct Shared {
    pub(crate) planner: Planner,
    pub(crate) models: Arc<dyn ModelSource>,
    /// In the order of the planner's specs.
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    /// The planner's specs again, to be shared.
    pub(crate) specs: Vec<Arc<ToolSpec>>,
    /// The specs of each set of tools, by their names. Agents with the same tools share them, since schemas are large.
    pub(crate) offers: Mutex<HashMap<Vec<String>, Arc<[ToolSpec]>>>,
    pub(crate) answers: Option<Utf8PathBuf>,
    pub(crate) journal: Option<Arc<dyn RecorderSource>>,
    pub(crate) isolator: Option<Arc<dyn Isolator>>,
    /// The sub-agents that were started as runs of their own, on which there may be a follow-up.
    pub(crate) spawned: Mutex<HashSet<RunId>>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) agent_slots: Semaphore,
    pub(crate) command_slots: Semaphore,
    /// For making and reading copies, which would otherwise take every thread that may block.
    pub(crate) copy_slots: Semaphore,
    pub(crate) retired_models: Mutex<HashSet<ModelRef>>,
    /// For reserving, where a provider states each charge.
    pub(crate) learned_prices: Mutex<HashMap<ModelRef, Price>>,
}
