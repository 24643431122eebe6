//! Validates the headers that a user adds to a provider's requests.

use depute_catalog::Provider;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

/// These headers frame the request, so only the HTTP client may set them.
const RESERVED: &[&str] = &["host", "content-length", "transfer-encoding"];

/// A header as the user gave it. Even the name may be a secret, if the line was mistyped.
#[derive(Debug)]
pub(crate) struct CustomHeader {
    pub(crate) name: SecretString,
    pub(crate) value: SecretString,
}

/// Why a custom header can't be sent. It never quotes a value or an invalid name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HeaderError {
    #[error("a custom header has no valid name")]
    InvalidName,
    #[error("the header `{0}` can't be set")]
    Reserved(HeaderName),
    #[error("the header `{0}` has a line break or a control character")]
    InvalidValue(HeaderName),
    #[error("there are too many custom headers")]
    TooMany,
}

impl HeaderError {
    /// The error's message, followed by where the provider's headers are configured.
    pub(crate) fn message_for(&self, provider: &Provider) -> String {
        let id = &provider.id;
        let message = format!("{self}; mend `headers` under `[providers.{id}]`");
        match &provider.headers_env {
            Some(variable) => format!("{message}, or a `Name: value` line of {variable}"),
            None => message,
        }
    }
}

pub(crate) fn to_header_map(headers: &[CustomHeader]) -> Result<HeaderMap, HeaderError> {
    let mut map = HeaderMap::new();
    for header in headers {
        let name = HeaderName::try_from(header.name.expose_secret().trim())
            .map_err(|_| HeaderError::InvalidName)?;
        if RESERVED.contains(&name.as_str()) {
            return Err(HeaderError::Reserved(name));
        }
        let Ok(mut value) = HeaderValue::try_from(header.value.expose_secret().trim()) else {
            return Err(HeaderError::InvalidValue(name));
        };
        value.set_sensitive(true);
        map.try_insert(name, value)
            .map_err(|_| HeaderError::TooMany)?;
    }
    Ok(map)
}
