#![doc = include_str!("../README.md")]

mod agent;
mod approvals;
mod arguments;
mod asking;
mod batch;
mod budget;
mod clock;
mod delegation;
mod dispatch;
mod error;
mod history;
mod instructions;
mod plan;
mod planning;
mod prompts;
mod resume;
mod roster;
mod rows;
mod run;
mod schema;
mod session;
mod summary;

pub use batch::Batch;
pub use error::StartError;
pub use plan::{Plan, PlannedModel, Spawn};
pub use rows::Row;
pub use run::Run;
pub use session::{Session, SessionBuilder};

/// None of our locks guards an invariant that a panic could break.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
