#![doc = include_str!("../README.md")]

mod agent;
mod approvals;
mod arguments;
mod asking;
mod clock;
mod delegation;
mod dispatch;
mod error;
mod instructions;
mod plan;
mod planning;
mod prompts;
mod roster;
mod run;
mod session;

pub use error::StartError;
pub use plan::{Plan, PlannedModel, Spawn};
pub use run::Run;
pub use session::{Session, SessionBuilder};

/// None of our locks guards an invariant that a panic could break.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
