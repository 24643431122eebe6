//! From files and settings to a plan. It sends nothing.

pub(crate) mod conventions;
mod instructions;
mod moment;
mod plan;
mod planner;
mod roster;
mod skills;
mod specs;
mod standing;

pub use self::plan::{Plan, PlannedModel, Spawn};
pub(crate) use self::{moment::Moment, plan::Role, planner::Planner, roster::Roster};
