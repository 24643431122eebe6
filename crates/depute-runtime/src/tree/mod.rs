//! What the agents of one run share, and each agent's place among them.

mod approvals;
mod clock;
mod node;
mod scribe;
mod state;

pub(crate) use self::{
    approvals::{Asking, Details},
    node::{Node, Wait},
    scribe::{Entry, Scribe},
    state::{Talk, Tree},
};
