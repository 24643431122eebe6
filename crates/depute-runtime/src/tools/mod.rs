//! The tools that need the runtime itself. The dispatcher treats them like any other.

mod find_skill;
mod run_workflow;
mod search;
mod spawn;
pub(crate) mod spawn_call;
pub(crate) mod spawn_result;
mod stop;

pub use self::search::web_search;
pub(crate) use self::{
    find_skill::FindSkill, run_workflow::WorkflowTool, search::WebSearch, spawn::SpawnTool,
    stop::StopTool,
};
