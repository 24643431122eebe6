#![doc = include_str!("../README.md")]

mod bubblewrap;
mod confiner;
#[cfg_attr(not(target_os = "linux"), path = "no_landlock.rs")]
mod landlock;
mod reach;
mod toolchains;

pub use confiner::{Backend, Confiner, Tether, Unavailable};
#[doc(hidden)]
pub use reach::Access;
pub use reach::Reach;
