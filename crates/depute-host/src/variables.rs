//! The environment variables that commands and MCP servers inherit.

use std::ffi::{OsStr, OsString};

use depute_secrets::Masker;
use depute_text::wildcard_matches;

use crate::Host;

impl Host {
    /// The variables that may be passed on at all: every one but the providers' keys, under whatever name, and those
    /// of `hide_env`.
    pub(crate) fn inheritable_variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let hidden = &self.settings.sandbox.hide_env;
        self.environment
            .variables
            .iter()
            .filter(|(name, value)| {
                !matches_any(name, hidden) && !self.is_provider_key(name, value)
            })
            .map(|(name, value)| (name.clone(), value.clone()))
    }

    /// The variables that commands inherit. One that holds a secret is left out, unless `pass_env` names it.
    pub(crate) fn command_environment(&self) -> Vec<(OsString, OsString)> {
        let passed = &self.settings.sandbox.pass_env;
        let masker = Masker::default();
        let holds_a_secret = |name: &OsStr, value: &OsStr| {
            let name = name.to_string_lossy();
            // Git stops if one of its numbered settings is missing, so those are only masked.
            !name.starts_with("GIT_CONFIG_VALUE_")
                && masker.learn_variable(&name, &value.to_string_lossy())
        };
        self.inheritable_variables()
            .filter(|(name, value)| matches_any(name, passed) || !holds_a_secret(name, value))
            .collect()
    }
}

fn matches_any(name: &OsStr, patterns: &[String]) -> bool {
    let name = name.to_string_lossy();
    patterns
        .iter()
        .any(|pattern| wildcard_matches(pattern.trim(), &name))
}
