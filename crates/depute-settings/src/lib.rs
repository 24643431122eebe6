#![doc = include_str!("../README.md")]

mod claude;
mod credentials;
mod editor;
mod error;
mod file;
mod hook_file;
mod secret;
mod server_dialect;
mod server_entry;
mod server_json;
mod servers;
mod settings;
mod trust;

pub use claude::ClaudeSettings;
pub use credentials::{Credentials, CredentialsLock, StoredCredential, StoredRegistration};
pub use editor::SettingsFile;
pub use error::SettingsError;
pub use hook_file::HookFile;
pub use secret::Secret;
pub use server_dialect::ServerDialect;
pub use server_entry::ImportError;
pub use server_json::FoundServers;
pub use servers::{InvalidServer, ServerSettings};
pub use settings::{
    HookSettings, PermissionSettings, ProviderSettings, SandboxBackend, SandboxSettings, Settings,
    SubagentSettings,
};
pub use trust::{TrustAnswer, TrustFile};
