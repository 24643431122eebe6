#![doc = include_str!("../README.md")]

mod backend;
mod bubblewrap;
mod confiner;
#[cfg_attr(not(target_os = "linux"), path = "no_landlock.rs")]
mod landlock;
mod reach;
mod seatbelt;
mod toolchains;
mod variables;

pub use backend::{Abilities, Backend};
pub use confiner::{Confiner, Tether, Unavailable};
pub use landlock::supervise_if_asked;
#[doc(hidden)]
pub use reach::Access;
pub use reach::Reach;
