#![doc = include_str!("../README.md")]

mod backend;
mod bubblewrap;
mod caches;
mod confiner;
mod error;
mod known_caches;
#[cfg_attr(not(target_os = "linux"), path = "no_landlock.rs")]
mod landlock;
mod loopback;
mod paths;
mod reach;
mod seatbelt;
mod tether;
mod toolchains;
mod variables;

pub use backend::{Abilities, Backend};
pub use caches::{CacheLayers, CacheUse, CachesVersion, OpenCaches, PackageCaches};
pub use confiner::Confiner;
pub use error::Unavailable;
pub use landlock::supervise_if_asked;
pub use loopback::Loopback;
pub use reach::{Access, Reach};
pub use tether::Tether;
