use secrecy::SecretString;

/// What lets Depute call one provider. Its `Debug` form hides the secret.
#[derive(Debug, Clone)]
pub struct Credential {
    pub(crate) secret: SecretString,
    pub(crate) bearer: bool,
}

impl Credential {
    /// An API key, sent in the header that the provider takes.
    pub fn key(key: impl AsRef<str>) -> Self {
        Self { secret: key.as_ref().trim().into(), bearer: false }
    }

    /// A token that is sent as `Authorization: Bearer` on every wire.
    pub fn bearer(token: impl AsRef<str>) -> Self {
        Self { bearer: true, ..Self::key(token) }
    }
}
