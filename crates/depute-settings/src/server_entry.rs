//! A server's entry in another program's file, of which no key can be overlooked.
//!
//! Reading a key takes it out of the entry. A key that is left at the end refuses the entry, since it may be a guard.

use serde_json::Value;

use crate::InvalidServer;

/// The objects whose keys are read one by one. Such a key is written `oauth.scopes`.
const SECTIONS: [&str; 2] = ["oauth", "auth"];

/// The keys that only concern how the other program shows, loads or debugs a server.
const COSMETIC_KEYS: [&str; 6] = [
    "$comment",
    "description",
    "gallery",
    "version",
    "alwaysLoad",
    "dev",
];

/// Keys that Depute lacks, each with the JSON of the value that asks for what Depute does anyway.
const NEUTRAL_VALUES: [(&str, &str); 10] = [
    ("trust", "false"),
    ("disabled", "false"),
    ("enabled", "true"),
    ("sandboxEnabled", "false"),
    ("excludeTools", "[]"),
    ("autoApprove", "[]"),
    ("alwaysAllow", "[]"),
    ("tools", r#"["*"]"#),
    ("oauth.enabled", "true"),
    ("authProviderType", r#""dynamic_discovery""#),
];

/// Why a server in another program's file can't be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ImportError {
    /// It uses this transport, which Depute lacks.
    #[error("it speaks `{0}`, and Depute only streamable HTTP")]
    UnsupportedTransport(String),
    /// Its `args` are not a list.
    #[error("its `args` must be a list")]
    ArgumentsNotAList,
    /// It depends on a key that Depute lacks.
    #[error("Depute has no `{key}`; {advice}")]
    UnsupportedKey {
        /// The key.
        key: String,
        /// What the user can do instead.
        advice: &'static str,
    },
    /// A key has a value that can't be carried over.
    #[error("its `{key}` must be {expected}")]
    BadValue {
        /// The key.
        key: String,
        /// What the value must be.
        expected: &'static str,
    },
    /// Two keys give one setting.
    #[error("its `{0}` and `{1}` give the same setting; remove one")]
    Conflict(&'static str, &'static str),
    /// It has VS Code ask the user for a value.
    #[error("it prompts for an `input`; use `depute servers add`, and name a variable")]
    PromptsForInput,
    /// It takes a variable whose name means something else to Depute.
    #[error(
        "it takes the variable `PROJECT`, which in Depute is the project's folder; rename the variable"
    )]
    ProjectVariable,
    /// Its settings would be invalid in Depute's own file too.
    #[error(transparent)]
    Invalid(#[from] InvalidServer),
}

/// The keys of an entry that haven't been read yet. A key whose value is `null` counts as absent.
pub(crate) struct Entry(Value);

/// A key that has been taken out of an [`Entry`].
pub(crate) struct Field {
    pub(crate) key: &'static str,
    pub(crate) value: Value,
}

impl Field {
    /// The error that says what the value should have been.
    pub(crate) fn must_be(&self, expected: &'static str) -> ImportError {
        let key = self.key.to_owned();
        ImportError::BadValue { key, expected }
    }
}

impl Entry {
    pub(crate) fn new(json: Value) -> Self {
        Self(json)
    }

    pub(crate) fn take(&mut self, key: &'static str) -> Option<Field> {
        let pointer = format!("/{}", key.replace('.', "/"));
        let value = self.0.pointer_mut(&pointer)?.take();
        (!value.is_null()).then_some(Field { key, value })
    }

    /// Takes a setting that programs spell in different ways. Two spellings must agree.
    pub(crate) fn take_any(&mut self, keys: &[&'static str]) -> Result<Option<Field>, ImportError> {
        let mut fields = keys.iter().filter_map(|key| self.take(key));
        let Some(first) = fields.next() else {
            return Ok(None);
        };
        match fields.find(|other| other.value != first.value) {
            Some(other) => Err(ImportError::Conflict(first.key, other.key)),
            None => Ok(Some(first)),
        }
    }

    /// Fails on the first key that wasn't read, unless it is known to change nothing.
    pub(crate) fn refuse_the_rest(self) -> Result<(), ImportError> {
        let mut rest = Vec::new();
        for (key, value) in self.0.as_object().into_iter().flatten() {
            match value.as_object() {
                Some(section) if SECTIONS.contains(&key.as_str()) => {
                    for (inner_key, value) in section {
                        rest.push((format!("{key}.{inner_key}"), value));
                    }
                }
                _ => rest.push((key.clone(), value)),
            }
        }
        for (key, value) in rest {
            if !changes_nothing(&key, value) {
                let advice = advice_for(&key);
                return Err(ImportError::UnsupportedKey { key, advice });
            }
        }
        Ok(())
    }
}

fn changes_nothing(key: &str, value: &Value) -> bool {
    value.is_null()
        || COSMETIC_KEYS.contains(&key)
        || NEUTRAL_VALUES.contains(&(key, &value.to_string()))
}

/// What to do about a key that Depute lacks. This only words the refusal, and decides nothing.
fn advice_for(key: &str) -> &'static str {
    match key {
        "includeTools" | "tools" => "remove it, and name those tools in your agents",
        "excludeTools" => "remove it, and add a `deny` rule for each of those tools",
        "trust" | "autoApprove" | "alwaysAllow" => {
            "remove it, and add an `allow` rule for the calls that need no approval"
        }
        "envFile" => "remove it, and put each variable in `env`",
        "headersHelper" => "remove it, and put each header in `headers`, with a variable for a key",
        "disabled" | "enabled" => "switch the server on there first",
        "sandboxEnabled" | "sandbox" => {
            "a server runs unconfined here, so remove it only if you trust the server"
        }
        "oauth.authServerMetadataUrl" | "oauth.authorizationUrl" | "oauth.tokenUrl" => {
            "it signs in where the server says, so remove it only if that is the same service"
        }
        _ => "remove it from the entry if the server is safe and works without it",
    }
}
