//! Owns the tree of a run's agents, and all that they share.
//!
//! A [`Supervisor`] exists once for each run. Each agent has a [`Node`], which is its place in the tree: its id, its
//! parent, its mailbox, its status, its cancellation and its children. A child runs as a task of its own.

mod approvals;
mod children;
mod clock;
mod journal_queue;
mod live_agents;
mod node;
mod state;

pub use self::live_agents::{AgentStatus, LiveAgent, LiveAgents, Mailbox};
pub(crate) use self::{
    approvals::{ApprovalRequest, Consent, QuestionDetails, Topic},
    children::ChildState,
    clock::wind_down,
    journal_queue::OwnedStep,
    node::{Node, Wait},
    state::{ChatState, Placement, Supervisor, Work},
};
