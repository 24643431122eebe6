//! One agent's hooks. [`state`] holds them, [`running`] approves and runs them, and [`calls`] is their stage of a call.
//! Those of the other events are fired by the agent.

mod calls;
mod running;
mod state;
mod transcript;

pub(crate) use self::{
    running::{Deadline, Outcome},
    state::AgentHooks,
};
