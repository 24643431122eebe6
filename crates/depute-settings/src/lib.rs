#![doc = include_str!("../README.md")]

mod credentials;
mod editor;
mod error;
mod file;
mod settings;

pub use credentials::{Credentials, CredentialsLock, Stored};
pub use editor::SettingsFile;
pub use error::SettingsError;
pub use settings::{ProviderSettings, SandboxSettings, Settings, SubagentSettings};
