#![doc = include_str!("../README.md")]

mod claude;
mod credentials;
mod editor;
mod error;
mod file;
mod secret;
mod servers;
mod settings;

#[doc(hidden)]
pub use claude::claude_denials;
pub use credentials::{Credentials, CredentialsLock, Stored, StoredRegistration};
pub use editor::SettingsFile;
pub use error::SettingsError;
pub use secret::Secret;
pub use servers::{FoundServers, ServerSettings};
pub use settings::{
    PermissionSettings, ProviderSettings, SandboxBackend, SandboxSettings, Settings,
    SubagentSettings,
};
