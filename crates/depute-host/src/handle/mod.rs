//! The one way in for front ends: operations go in, and events and a view come out.

mod driver;
mod opening;
mod operation;
mod run_handle;
mod state;
mod turn;

pub use opening::Opening;
pub use operation::{Authors, Imported, Operation, RunEvent};
pub use run_handle::RunHandle;
pub use state::LiveView;
pub use turn::Turn;
