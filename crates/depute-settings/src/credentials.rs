use std::{collections::BTreeMap, fs::File};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::{SettingsError, file};

const VERSION: u64 = 1;

/// One provider's stored credential.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields' names say it all")]
pub enum Stored {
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

/// How a provider's sign-in knows this installation. It is no secret, and outlives a sign-out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredRegistration {
    /// The id that we chose.
    pub host_id: String,
    /// The id that the provider issued.
    pub client_id: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    version: u64,
    providers: BTreeMap<String, Stored>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    registrations: BTreeMap<String, StoredRegistration>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    servers: BTreeMap<String, serde_json::Value>,
}

/// The file of credentials, which has mode 0600.
#[derive(Debug, Clone)]
pub struct Credentials(Utf8PathBuf);

/// The right to change the credentials, which one process has at a time.
#[derive(Debug)]
pub struct CredentialsLock {
    file: Credentials,
    _lock: File,
}

impl Credentials {
    /// The file at `path`, which need not exist.
    pub fn at(path: impl Into<Utf8PathBuf>) -> Self {
        Self(path.into())
    }

    /// Where it is.
    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    /// Each provider's credential.
    pub fn load(&self) -> Result<BTreeMap<String, Stored>, SettingsError> {
        Ok(self.contents()?.providers)
    }

    /// One MCP server's sign-in, in the client's own form.
    pub fn server(&self, name: &str) -> Result<Option<serde_json::Value>, SettingsError> {
        Ok(self.contents()?.servers.remove(name))
    }

    fn contents(&self) -> Result<Contents, SettingsError> {
        let text = file::read(&self.0)?;
        if text.trim().is_empty() {
            return Ok(Contents::default());
        }
        let version = serde_json::from_str::<serde_json::Value>(&text)
            .ok()
            .and_then(|json| json["version"].as_u64());
        if let Some(newer) = version.filter(|&version| version > VERSION) {
            return Err(SettingsError::new(
                &self.0,
                format!("it has format {newer}, which needs a newer Depute"),
            ));
        }
        // Serde's own message could quote a key.
        let damaged = |line| {
            format!("it is damaged near line {line}; remove it, and run `depute login` again")
        };
        serde_json::from_str(&text)
            .map_err(|error| SettingsError::new(&self.0, damaged(error.line())))
    }

    /// Waits for the right to change it.
    pub fn lock(&self) -> Result<CredentialsLock, SettingsError> {
        Ok(CredentialsLock {
            file: self.clone(),
            _lock: file::lock(&self.0)?,
        })
    }
}

impl CredentialsLock {
    /// One provider's credential.
    pub fn get(&self, provider: &str) -> Result<Option<Stored>, SettingsError> {
        Ok(self.file.load()?.remove(provider))
    }

    /// Stores or removes one provider's credential, and says whether it had one.
    pub fn set(
        &mut self,
        provider: &str,
        credential: Option<Stored>,
    ) -> Result<bool, SettingsError> {
        let mut contents = self.file.contents()?;
        let had_one = contents.providers.remove(provider).is_some();
        contents
            .providers
            .extend(credential.map(|credential| (provider.to_owned(), credential)));
        self.write(contents).map(|()| had_one)
    }

    /// One provider's registration.
    pub fn registration(
        &self,
        provider: &str,
    ) -> Result<Option<StoredRegistration>, SettingsError> {
        Ok(self.file.contents()?.registrations.remove(provider))
    }

    /// Stores one provider's registration.
    pub fn register(
        &mut self,
        provider: &str,
        registration: StoredRegistration,
    ) -> Result<(), SettingsError> {
        let mut contents = self.file.contents()?;
        contents
            .registrations
            .insert(provider.to_owned(), registration);
        self.write(contents)
    }

    /// Stores or removes one MCP server's sign-in.
    pub fn set_server(
        &mut self,
        name: &str,
        sign_in: Option<serde_json::Value>,
    ) -> Result<(), SettingsError> {
        let mut contents = self.file.contents()?;
        contents.servers.remove(name);
        contents
            .servers
            .extend(sign_in.map(|sign_in| (name.to_owned(), sign_in)));
        self.write(contents)
    }

    fn write(&self, contents: Contents) -> Result<(), SettingsError> {
        let json = serde_json::to_string_pretty(&Contents {
            version: VERSION,
            ..contents
        });
        file::write(
            &self.file.0,
            &(json.map_err(|error| SettingsError::new(&self.file.0, error))? + "\n"),
        )
    }
}
