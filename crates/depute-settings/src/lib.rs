#![doc = include_str!("../README.md")]

mod claude;
mod credentials;
mod editor;
mod error;
mod file;
mod secret;
mod server_dialect;
mod server_entry;
mod server_json;
mod servers;
mod settings;

pub use claude::claude_denials;
pub use credentials::{Credentials, CredentialsLock, StoredCredential, StoredRegistration};
pub use editor::SettingsFile;
pub use error::SettingsError;
pub use secret::Secret;
pub use server_dialect::ServerDialect;
pub use server_entry::ImportError;
pub use server_json::FoundServers;
pub use servers::{InvalidServer, ServerSettings};
pub use settings::{
    PermissionSettings, ProviderSettings, SandboxBackend, SandboxSettings, Settings,
    SubagentSettings,
};
