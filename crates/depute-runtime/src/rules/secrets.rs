//! One project's secrets, and the masking of whatever leaves for a model, a person or the record.

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{configuration, layout};
use depute_secrets::{Masker, SecretFiles, may_hold_secrets};
use depute_types::ToolSpec;

use super::secret_batches::{Batches, Mentions};

/// Knows a project's secrets, from its files and from the variables that it is given. Clones share what they learn.
#[derive(Debug, Clone)]
pub struct Secrets(Option<Arc<Sources>>);

#[derive(Debug)]
struct Sources {
    masker: Masker,
    files: SecretFiles,
    /// The project, and the folders that are added to it.
    projects: Vec<Utf8PathBuf>,
    home: Utf8PathBuf,
    /// The user's own files of git's configuration.
    git_files: Vec<Utf8PathBuf>,
    has_looked: AtomicBool,
    batches: Batches,
}

impl Secrets {
    /// Secrets that mask nothing.
    pub const NONE: Self = Self(None);

    /// The secrets of `project`, of the folders that are `added` to it, and among `variables`. No file is read until the
    /// first [`refresh`](Self::refresh).
    pub fn new(
        project: &Utf8Path,
        added: &[Utf8PathBuf],
        home: &Utf8Path,
        variables: &[(&str, &str)],
    ) -> Self {
        let variable = |name: &str| {
            if name == "HOME" {
                Some(home.as_str())
            } else {
                value_of(name, variables)
            }
        };
        let secrets = Self(Some(Arc::new(Sources {
            masker: Masker::default(),
            files: SecretFiles::new(project).also_in(other_readable_folders(project, added, home)),
            projects: [&[project.to_owned()], added].concat(),
            home: home.into(),
            git_files: configuration::of_the_user(variable),
            has_looked: AtomicBool::new(false),
            batches: Batches::default(),
        })));
        secrets.learn_variables(variables);
        secrets
    }

    /// The masker, unless these secrets mask nothing.
    pub fn masker(&self) -> Option<&Masker> {
        self.0.as_ref().map(|sources| &sources.masker)
    }

    pub(crate) fn learn_variables(&self, variables: &[(&str, &str)]) {
        let Some(masker) = self.masker() else { return };
        for (name, value) in variables {
            masker.learn_variable(name, value);
            // Git takes a setting's name from one variable, and its value from another with the same number.
            if let Some(number) = name.strip_prefix("GIT_CONFIG_VALUE_")
                && let Some(setting) = value_of(&format!("GIT_CONFIG_KEY_{number}"), variables)
            {
                masker.learn_git_setting(setting, value);
            }
        }
    }

    /// Learns what is new in the known files of secrets. It blocks.
    pub fn refresh(&self) {
        self.learn(false);
    }

    /// Searches the project for further files of secrets, and learns what is new in all of them. It blocks.
    pub fn search_project(&self) {
        self.learn(true);
    }

    /// Has the secrets learned that lie in these files and folders, which the user has opened to commands.
    pub fn add_opened(&self, paths: Vec<Utf8PathBuf>) {
        if let Some(sources) = &self.0 {
            sources.files.add_opened(paths);
        }
    }

    /// Has the next [`refresh`](Self::refresh) read the files of secrets in each folder above this absolute path. It blocks.
    pub fn add_files_above(&self, path: &Utf8Path) {
        let Some(sources) = &self.0 else { return };
        for folder in path.ancestors().skip(1) {
            for entry in folder.read_dir_utf8().into_iter().flatten().flatten() {
                if may_hold_secrets(entry.path()) {
                    sources.files.add(entry.path());
                }
            }
        }
    }

    fn learn(&self, whole_project: bool) {
        let Some(sources) = &self.0 else { return };
        if whole_project || !sources.has_looked.load(Relaxed) {
            sources.files.add_git_files(sources.all_git_files());
            sources.has_looked.store(true, Relaxed);
        }
        sources.files.teach(&sources.masker, whole_project);
    }

    /// Has the next [`refresh`](Self::refresh) read the file at `path` and those that `text` names, which are relative to
    /// `folder`. It also learns from any diff or old revision in `text`. It blocks.
    pub(crate) fn add_files_named_in(
        &self,
        text: &str,
        path: Option<&Utf8Path>,
        folder: &Utf8Path,
    ) {
        let Some(sources) = &self.0 else { return };
        if let Some(path) = path {
            sources.files.add(&folder.join(path));
        }
        sources
            .files
            .add_named_in(&with_home_written_out(text, &sources.home), folder);
        sources.masker.learn_from_diffs(text);
        sources.masker.learn_from_revisions(text);
    }

    /// Learns from the files that [some work names](Self::add_files_named_in), and what is new in the known ones.
    pub(crate) async fn refresh_with(
        &self,
        text: String,
        path: Option<Utf8PathBuf>,
        folder: Utf8PathBuf,
    ) {
        let Some(sources) = &self.0 else { return };
        let secrets = self.clone();
        let search = move |members: &[Mentions]| {
            for member in members {
                secrets.add_files_named_in(&member.text, member.path.as_deref(), &member.folder);
            }
            secrets.refresh();
        };
        sources
            .batches
            .join(Mentions { text, path, folder }, search)
            .await;
    }

    /// `text`, without the secrets that are known so far.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.masker()
            .map_or(text.into(), |masker| masker.mask(text))
    }

    /// `diff`, without its secrets. Its old side may hold some that no file has any more.
    pub(crate) fn mask_diff(&self, diff: &str) -> String {
        if let Some(masker) = self.masker() {
            masker.learn_from_diffs(diff);
        }
        self.mask(diff).into_owned()
    }

    /// Masks each string in `value`. Masking its text instead might take a backslash or a quote with it.
    pub fn mask_json(&self, value: &mut serde_json::Value) {
        depute_text::map_strings(value, &|text| self.mask_diff(text));
    }

    pub(crate) fn mask_in_place(&self, text: &mut String) {
        if let Some(masker) = self.masker() {
            masker.mask_in_place(text);
        }
    }

    /// Masks a server's description of its tool, which may quote that server's own settings.
    pub(crate) fn mask_spec(&self, mut spec: Arc<ToolSpec>) -> Arc<ToolSpec> {
        if let Cow::Owned(description) = self.mask(&spec.description) {
            Arc::make_mut(&mut spec).description = description;
        }
        if let Cow::Owned(schema) = self.mask(&spec.parameters.to_string()) {
            // A mask in place of a number leaves no JSON.
            let parameters = serde_json::from_str(&schema)
                .unwrap_or_else(|_| serde_json::json!({"type": "object"}));
            Arc::make_mut(&mut spec).parameters = parameters;
        }
        spec
    }

    /// Instructions reach a model as they were written, unless their `file` is one that holds secrets, such as `.env`.
    /// It blocks.
    pub(crate) fn mask_instructions(&self, file: &Utf8Path, text: &mut String) {
        let real = depute_sandbox::real_path(file);
        let is_in_git_folder = real.iter().any(|name| name == ".git");
        if is_in_git_folder || may_hold_secrets(file) || may_hold_secrets(&real) {
            self.mask_file(file, text);
        }
    }

    /// Masks the `text` of the file at this absolute path, as the result of reading it would be. It blocks.
    pub(crate) fn mask_file(&self, file: &Utf8Path, text: &mut String) {
        self.add_files_named_in("", Some(file), "/".as_ref());
        self.refresh();
        self.mask_in_place(text);
    }

    /// Masks what a program that Depute didn't start has printed in `folder`, such as a diff. It blocks.
    pub fn mask_output(&self, output: &str, folder: &Utf8Path) -> String {
        self.add_files_named_in(output, None, folder);
        self.search_project();
        self.mask(output).into_owned()
    }
}

/// The folders beside the project whose files agents can read: those that are `added`, and the rest of its repository.
pub(super) fn other_readable_folders(
    project: &Utf8Path,
    added: &[Utf8PathBuf],
    home: &Utf8Path,
) -> Vec<Utf8PathBuf> {
    added
        .iter()
        .cloned()
        .chain(layout::readable_above(project, home))
        .collect()
}

fn value_of<'a>(name: &str, variables: &[(&str, &'a str)]) -> Option<&'a str> {
    variables
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, value)| *value)
}

impl Sources {
    fn all_git_files(&self) -> impl Iterator<Item = Utf8PathBuf> {
        let projects = self.projects.iter();
        let own = projects
            .flat_map(|project| layout::with_submodules(project))
            .flat_map(|it| [it.common.join("config"), it.own.join("config.worktree")]);
        let files = configuration::with_includes(
            own.chain(self.git_files.clone()).collect(),
            Some(&self.home),
            |_| true,
        );
        let stores = [
            self.home.join(".git-credentials"),
            self.home.join(".config/git/credentials"),
        ];
        files.into_iter().map(|file| file.path).chain(stores)
    }
}

/// `text`, with the path of the home folder in place of the names that a shell has for it.
fn with_home_written_out<'a>(text: &'a str, home: &Utf8Path) -> Cow<'a, str> {
    let mut text = Cow::Borrowed(text);
    for name in ["~/", "$HOME/", "${HOME}/"] {
        if text.contains(name) {
            text = text.replace(name, &format!("{home}/")).into();
        }
    }
    text
}
