//! The secrets that a host knows of, and the variables that its programs get.

use std::ffi::{OsStr, OsString};

use camino::Utf8Path;
use depute_journal::FileDiff;
use depute_runtime::Secrets;
use depute_secrets::Masker;
use depute_settings::ServerSettings;
use depute_text::wildcard_matches;

use crate::{Host, Project, imports::fill};

fn is_among(name: &OsStr, patterns: &[String]) -> bool {
    patterns
        .iter()
        .any(|like| wildcard_matches(like.trim(), &name.to_string_lossy()))
}

impl Host {
    fn text_variables(&self) -> Vec<(&str, &str)> {
        self.environment
            .variables
            .iter()
            .filter_map(|(name, value)| name.to_str().zip(value.to_str()))
            .collect()
    }

    /// The variables that MCP servers inherit: all but the providers' keys, under whatever name, and those of `hide_env`.
    pub(crate) fn server_environment(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let is_hidden = |name: &OsStr| is_among(name, &self.settings.sandbox.hide_env);
        let variables = self.environment.variables.clone().into_iter();
        variables
            .filter(move |(name, value)| !is_hidden(name) && !self.is_provider_key(name, value))
    }

    /// The variables that commands inherit: the same, less those that hold secrets and aren't in `pass_env`.
    pub(crate) fn command_environment(&self) -> Vec<(OsString, OsString)> {
        let masker = Masker::default();
        let holds_a_secret = |name: &OsStr, value: &OsStr| {
            // Git stops if one of its numbered settings is missing, so that is only masked.
            let name = name.to_string_lossy();
            !name.starts_with("GIT_CONFIG_VALUE_")
                && masker.learn_variable(&name, &value.to_string_lossy())
        };
        let is_passed = |(name, value): &(OsString, OsString)| {
            is_among(name, &self.settings.sandbox.pass_env) || !holds_a_secret(name, value)
        };
        self.server_environment().filter(is_passed).collect()
    }

    /// Those of a project, of the environment and of the settings. It reads no file yet.
    #[doc(hidden)]
    pub fn secrets(&self, project: &Utf8Path) -> Secrets {
        if !self.settings.sandbox.mask_secrets {
            return Secrets::NONE;
        }
        let secrets = Secrets::of(project, self.environment.home(), &self.text_variables());
        if let Some(masker) = secrets.masker() {
            self.keys()
                .for_each(|key| masker.learn_secret("PROVIDER_KEY", key));
            self.settings
                .mcp
                .iter()
                .for_each(|(name, server)| self.learn_server(masker, name, server));
        }
        secrets
    }

    fn learn_server(&self, masker: &Masker, name: &str, server: &ServerSettings) {
        let learn = |name: &str, written: &str| {
            let value = |name: &str, default: Option<&str>| {
                Ok::<_, std::convert::Infallible>(
                    self.environment.get(name).or(default).map(str::to_owned),
                )
            };
            let Ok(filled) = fill(written, value);
            masker.learn_setting(name, &filled);
        };
        for (name, value) in server.env.iter().chain(&server.headers) {
            learn(name, value.expose());
        }
        server.url.iter().for_each(|url| learn(name, url));
        server
            .client_secret
            .iter()
            .for_each(|secret| learn("CLIENT_SECRET", secret.expose()));
        // An argument is named by what stands before it, as in `--token X` and `--token=X`.
        let mut previous = name;
        for argument in &server.args {
            match argument
                .split_once(['=', ':'])
                .filter(|_| !argument.contains("://"))
            {
                Some((name, value)) => learn(name, value.trim()),
                None if argument.starts_with('-') => {}
                None => learn(
                    if previous.starts_with('-') {
                        previous
                    } else {
                        name
                    },
                    argument,
                ),
            }
            previous = argument;
        }
    }

    /// Masks the secrets in these diffs of a project's files. It blocks.
    #[doc(hidden)]
    pub fn masked(&self, project: &Utf8Path, diffs: Vec<FileDiff>) -> Vec<FileDiff> {
        if diffs.is_empty() {
            diffs
        } else {
            masked(&self.secrets(project), diffs)
        }
    }
}

impl Project {
    /// Masks the secrets in diffs of its files, as a [`Record`](depute_journal::Record) gives them. It blocks.
    pub fn masked(&self, diffs: Vec<FileDiff>) -> Vec<FileDiff> {
        masked(self.secrets(), diffs)
    }
}

fn masked(secrets: &Secrets, mut diffs: Vec<FileDiff>) -> Vec<FileDiff> {
    if let Some(masker) = secrets.masker().filter(|_| !diffs.is_empty()) {
        secrets.look(true);
        // One file's old value may stand in another's diff too.
        diffs
            .iter()
            .for_each(|file| masker.learn_from_diffs(&file.diff));
        diffs
            .iter_mut()
            .for_each(|file| masker.mask_in_place(&mut file.diff));
    }
    diffs
}
