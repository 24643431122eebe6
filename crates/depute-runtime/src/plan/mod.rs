//! Turns files and settings into a [`Plan`], which says what an agent will run with. It sends nothing.

mod details;
mod environment;
mod instructions_file;
mod planner;
mod preview;
mod project_instructions;
mod roster;
mod skills;
mod spawn;
mod specs;
mod tools;

pub(crate) use self::{
    details::Role,
    environment::Environment,
    planner::Planner,
    project_instructions::ProjectInstructions,
    roster::{Roster, may_spawn},
    spawn::Parent,
    specs::ModelSpecs,
};
pub use self::{
    details::{Plan, PlanDetails, PlannedModel},
    spawn::Spawn,
};
