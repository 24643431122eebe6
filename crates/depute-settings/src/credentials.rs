//! The file of stored keys and sign-ins.

use std::{collections::BTreeMap, fs::File};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{SettingsError, error::Cause, file};

const FORMAT_VERSION: u64 = 1;

/// One provider's stored credential.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
#[expect(missing_docs, reason = "the fields' names say it all")]
pub enum StoredCredential {
    /// An API key.
    Key { key: String },
    /// A GitHub token, for Copilot.
    Github { token: String },
    /// A ChatGPT sign-in; `expires_at` is in Unix seconds.
    ChatGpt {
        client_id: String,
        access_token: String,
        refresh_token: String,
        expires_at: u64,
    },
}

impl StoredCredential {
    /// Each key or token that it holds.
    pub fn secrets(&self) -> Vec<&str> {
        match self {
            Self::Key { key } => vec![key],
            Self::Github { token } => vec![token],
            Self::ChatGpt {
                access_token,
                refresh_token,
                ..
            } => vec![access_token, refresh_token],
        }
    }
}

/// How a provider's sign-in service knows this installation. It is no secret, and outlives a sign-out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredRegistration {
    /// The id that Depute chose.
    pub host_id: String,
    /// The id that the provider issued.
    pub client_id: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    version: u64,
    providers: BTreeMap<String, StoredCredential>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    registrations: BTreeMap<String, StoredRegistration>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    servers: BTreeMap<String, Value>,
}

/// The file of credentials, which has mode 0600.
#[derive(Debug, Clone)]
pub struct Credentials {
    path: Utf8PathBuf,
}

/// The right to change the credentials, which one process has at a time.
#[derive(Debug)]
pub struct CredentialsLock {
    credentials: Credentials,
    _lock: File,
}

impl Credentials {
    /// The file at `path`, which need not exist.
    pub fn at(path: impl Into<Utf8PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// The file's path.
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// Reads every provider's credential.
    pub fn load(&self) -> Result<BTreeMap<String, StoredCredential>, SettingsError> {
        Ok(self.read()?.providers)
    }

    /// Reads one MCP server's sign-in, in the MCP client's own form.
    pub fn server(&self, name: &str) -> Result<Option<Value>, SettingsError> {
        Ok(self.read()?.servers.remove(name))
    }

    /// Waits for the right to change the file.
    pub fn lock(&self) -> Result<CredentialsLock, SettingsError> {
        Ok(CredentialsLock {
            credentials: self.clone(),
            _lock: file::lock(&self.path)?,
        })
    }

    fn read(&self) -> Result<Contents, SettingsError> {
        let text = file::read(&self.path)?;
        if text.trim().is_empty() {
            return Ok(Contents::default());
        }
        if let Some(version) = format_version(&text)
            && version > FORMAT_VERSION
        {
            return Err(SettingsError::new(&self.path, Cause::NewerFormat(version)));
        }
        serde_json::from_str(&text).map_err(|error| {
            // Serde's own message could quote a key.
            let cause = Cause::DamagedCredentials { line: error.line() };
            SettingsError::new(&self.path, cause)
        })
    }
}

fn format_version(text: &str) -> Option<u64> {
    let json: Value = serde_json::from_str(text).ok()?;
    json["version"].as_u64()
}

impl CredentialsLock {
    /// Reads one provider's credential.
    pub fn get(&self, provider: &str) -> Result<Option<StoredCredential>, SettingsError> {
        Ok(self.credentials.load()?.remove(provider))
    }

    /// Stores one provider's credential, or removes it with `None`. Returns whether there was one before.
    pub fn set(
        &mut self,
        provider: &str,
        credential: Option<StoredCredential>,
    ) -> Result<bool, SettingsError> {
        let mut contents = self.credentials.read()?;
        let previous = match credential {
            Some(credential) => contents.providers.insert(provider.to_owned(), credential),
            None => contents.providers.remove(provider),
        };
        self.write(contents)?;
        Ok(previous.is_some())
    }

    /// Reads one provider's registration.
    pub fn registration(
        &self,
        provider: &str,
    ) -> Result<Option<StoredRegistration>, SettingsError> {
        Ok(self.credentials.read()?.registrations.remove(provider))
    }

    /// Stores one provider's registration.
    pub fn register(
        &mut self,
        provider: &str,
        registration: StoredRegistration,
    ) -> Result<(), SettingsError> {
        let mut contents = self.credentials.read()?;
        contents
            .registrations
            .insert(provider.to_owned(), registration);
        self.write(contents)
    }

    /// Stores one MCP server's sign-in, or removes it with `None`.
    pub fn set_server(&mut self, name: &str, sign_in: Option<Value>) -> Result<(), SettingsError> {
        let mut contents = self.credentials.read()?;
        match sign_in {
            Some(sign_in) => contents.servers.insert(name.to_owned(), sign_in),
            None => contents.servers.remove(name),
        };
        self.write(contents)
    }

    fn write(&self, mut contents: Contents) -> Result<(), SettingsError> {
        let path = self.credentials.path();
        contents.version = FORMAT_VERSION;
        let json = serde_json::to_string_pretty(&contents)
            .map_err(|error| SettingsError::new(path, Cause::Invalid(error.to_string())))?;
        file::write(path, &format!("{json}\n"))
    }
}
