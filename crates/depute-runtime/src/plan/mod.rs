//! Turns files and settings into a [`Plan`], which says what an agent will run with. It sends nothing.

mod details;
mod environment;
mod instructions;
mod instructions_file;
mod invocation;
mod planner;
mod preview;
mod roster;
mod scripts;
mod settings;
mod skills;
mod spawn;
mod specs;
mod tools;
mod workflows;

pub(crate) use self::{
    details::Role,
    environment::Environment,
    instructions::{PathRule, Section, exist_in},
    invocation::{Invocation, our_name_for, split_invocation},
    planner::Planner,
    roster::{Roster, may_spawn},
    scripts::{CheckedScript, Chooser},
    skills::read_body,
    spawn::Parent,
    specs::ModelSpecs,
};
pub use self::{
    details::{Plan, PlanDetails, PlannedModel},
    instructions::{InstructionsFile, InstructionsState},
    scripts::{ScriptSource, WorkflowRequest},
    spawn::Spawn,
    workflows::{Workflow, WorkflowCheck, Workflows},
};
