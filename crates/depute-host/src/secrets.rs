//! Collects the secrets that a host knows of, and masks them in diffs.

use camino::Utf8Path;
use depute_journal::FileDiff;
use depute_runtime::Secrets;
use depute_secrets::Masker;
use depute_settings::{ServerSettings, StoredCredential};

use crate::{Host, Project, placeholders::substitute};

impl Host {
    /// Has the secrets of `project` masked in every project that this host opens, such as a copy of that one.
    #[must_use]
    pub fn with_secrets_of(mut self, project: &Utf8Path) -> Self {
        self.secrets_from = Some(project.to_owned());
        self
    }

    /// The secrets of a project, of the environment and of the settings. The project's files are read later, on demand.
    pub(crate) fn secrets(&self, project: &Utf8Path) -> Secrets {
        if !self.settings.sandbox.mask_secrets {
            return Secrets::NONE;
        }
        let variables: Vec<_> = self
            .environment
            .variables
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)))
            .collect();
        let mut others = self.added_folders(project).unwrap_or_default();
        others.extend(self.secrets_from.clone());
        let secrets = Secrets::new(project, &others, self.environment.home(), &variables);
        let sandbox = &self.settings.sandbox;
        // A path that can't be expanded is an error when the sandbox is made.
        let opened = sandbox.read.iter().chain(&sandbox.write);
        let opened = opened.filter_map(|path| self.environment.expand("sandbox", path).ok());
        secrets.add_opened(opened.collect());
        if let Some(masker) = secrets.masker() {
            self.learn_provider_secrets(masker);
            for (name, server) in &self.settings.mcp {
                self.learn_server_secrets(masker, name, server);
            }
        }
        secrets
    }

    /// Shows `masker` the providers' keys, be they in the environment, stored by a sign-in, or in a header.
    fn learn_provider_secrets(&self, masker: &Masker) {
        // The file is read anew, since a sign-in may have changed it. One that is broken has kept the host from being made.
        let stored = self.environment.credentials().load().unwrap_or_default();
        let stored_keys = stored.values().flat_map(StoredCredential::secrets);
        for key in self.keys().chain(stored_keys) {
            masker.learn_secret("PROVIDER_KEY", key);
        }
        for provider in self.settings.providers.values() {
            for (name, value) in &provider.headers {
                masker.learn_setting(name, value.expose());
            }
        }
    }

    /// Shows `masker` each value in a server's settings. It tells a secret by the value, and by the value's name.
    fn learn_server_secrets(&self, masker: &Masker, server_name: &str, server: &ServerSettings) {
        let learn = |name: &str, text: &str| {
            let value = substitute(text, |placeholder| {
                let value = self.environment.get(placeholder.name);
                value.or(placeholder.default).map(str::to_owned)
            });
            masker.learn_setting(name, &value);
        };
        for (name, value) in server.env.iter().chain(&server.headers) {
            learn(name, value.expose());
        }
        if let Some(url) = &server.url {
            learn(server_name, url);
        }
        if let Some(secret) = &server.client_secret {
            learn("CLIENT_SECRET", secret.expose());
        }
        // An argument is named by the option before it, as in `--token X` and `--token=X`.
        let mut previous_option = None;
        for argument in &server.args {
            let is_option = argument.starts_with('-');
            let is_url = argument.contains("://");
            if !is_url && let Some((name, value)) = argument.split_once(['=', ':']) {
                learn(name, value.trim());
            } else if !is_option {
                learn(previous_option.unwrap_or(server_name), argument);
            }
            previous_option = is_option.then_some(argument.as_str());
        }
    }

    /// Masks the secrets in diffs of a project's files, without opening the project. It blocks.
    pub fn masked(&self, project: &Utf8Path, diffs: Vec<FileDiff>) -> Vec<FileDiff> {
        // Collecting the secrets reads files.
        if diffs.is_empty() {
            return diffs;
        }
        mask_diffs(&self.secrets(project), diffs)
    }
}

impl Project {
    /// Masks the secrets in diffs of the project's files, as a [`Record`](depute_journal::Record) gives them. It blocks.
    pub fn masked(&self, diffs: Vec<FileDiff>) -> Vec<FileDiff> {
        mask_diffs(self.secrets(), diffs)
    }
}

fn mask_diffs(secrets: &Secrets, mut diffs: Vec<FileDiff>) -> Vec<FileDiff> {
    let Some(masker) = secrets.masker().filter(|_| !diffs.is_empty()) else {
        return diffs;
    };
    // A recorded run may have had a folder added that this process hasn't.
    for file in diffs.iter().filter(|file| file.path.is_absolute()) {
        secrets.add_files_above(&file.path);
    }
    secrets.search_project();
    // All diffs are read before any is masked, since one file's old secret may stand in another's diff too.
    for file in &diffs {
        masker.learn_from_diffs(&file.diff);
    }
    for file in &mut diffs {
        masker.mask_in_place(&mut file.diff);
    }
    diffs
}
