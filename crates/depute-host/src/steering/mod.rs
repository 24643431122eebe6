//! Lets the user send a running agent a message, or stop it, from another process.

mod channel;
mod from_project;

pub(crate) use self::channel::Listener;
pub use self::channel::Steering;
