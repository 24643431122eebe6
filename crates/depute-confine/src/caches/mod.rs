//! The folders in which package managers keep what they have installed and downloaded.

mod found;
mod layers;
mod open;
mod poetry;

pub use found::{CachesVersion, PackageCaches};
pub use layers::CacheLayers;
pub use open::{CacheUse, OpenCaches};
