#![doc = include_str!("../README.md")]

mod error;
mod file;
mod settings;

pub use error::SettingsError;
pub use settings::{ProviderSettings, Settings, SubagentSettings};
