//! Owns the tree of a run's agents, and all that they share.
//!
//! A [`Supervisor`] exists once for each run. Each agent has a [`Node`], which is its place in the tree: its id, its
//! parent, its mailbox, its status, its cancellation and its children. A child runs as a task of its own.

mod approvals;
mod children;
mod clock;
mod commands;
mod ending;
mod journal_queue;
mod live_agents;
mod mailbox;
mod node;
mod spawn_count;
mod state;

pub(crate) use self::{
    approvals::{ApprovalRequest, Consent, QuestionDetails, RulesToSave, Topic, WaitConsent},
    children::ChildState,
    clock::wind_down,
    commands::CommandStarter,
    journal_queue::OwnedStep,
    live_agents::Stopper,
    mailbox::{ChildNotice, CommandNotice, Notice},
    node::{Node, Wait},
    spawn_count::SpawnCount,
    state::{ChatState, Placement, SharedCopy, Supervisor, Work},
};
pub use self::{
    live_agents::{AgentStatus, LiveAgent, LiveAgents, LiveCommand},
    mailbox::Mailbox,
};
