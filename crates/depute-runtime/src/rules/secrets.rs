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
use depute_secrets::{Masker, SecretFiles, is_file_of_secrets};
use depute_types::ToolSpec;

/// Knows a project's secrets, from its files and from the variables that it is given. Clones share what they learn.
#[doc(hidden)]
#[derive(Debug, Clone)]
pub struct Secrets(Option<Arc<Sources>>);

#[derive(Debug)]
struct Sources {
    masker: Masker,
    files: SecretFiles,
    project: Utf8PathBuf,
    home: Utf8PathBuf,
    /// The user's own files of git's configuration.
    git_files: Vec<Utf8PathBuf>,
    has_looked: AtomicBool,
}

impl Secrets {
    /// It masks nothing.
    pub const NONE: Self = Self(None);

    /// It reads nothing yet.
    pub fn of(project: &Utf8Path, home: &Utf8Path, variables: &[(&str, &str)]) -> Self {
        let variable = |name: &str| {
            variables
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, value)| *value)
        };
        let secrets = Self(Some(Arc::new(Sources {
            masker: Masker::default(),
            files: SecretFiles::new(project),
            project: project.into(),
            home: home.into(),
            git_files: configuration::of_the_user(|name| {
                if name == "HOME" {
                    Some(home.as_str())
                } else {
                    variable(name)
                }
            }),
            has_looked: false.into(),
        })));
        secrets.learn_variables(variables);
        secrets
    }

    /// `None` if it masks nothing.
    pub fn masker(&self) -> Option<&Masker> {
        self.0.as_ref().map(|sources| &sources.masker)
    }

    pub(crate) fn learn_variables(&self, variables: &[(&str, &str)]) {
        let Some(masker) = self.masker() else { return };
        for (name, value) in variables {
            masker.learn_variable(name, value);
            // Git takes settings from pairs of variables.
            let key = name
                .strip_prefix("GIT_CONFIG_VALUE_")
                .map(|number| format!("GIT_CONFIG_KEY_{number}"));
            if let Some((_, setting)) =
                key.and_then(|key| variables.iter().find(|(name, _)| *name == key))
            {
                masker.learn_git_setting(setting, value);
            }
        }
    }

    /// Learns what is new in the files. A look that is `thorough` searches all of the project for them. It blocks.
    pub fn look(&self, thorough: bool) {
        let Some(sources) = &self.0 else { return };
        if !sources.has_looked.load(Relaxed) || thorough {
            sources.files.add_git_files(sources.all_git_files());
            sources.has_looked.store(true, Relaxed);
        }
        sources.files.teach(&sources.masker, thorough);
    }

    /// Learns from the file at `path` and the files that `text` names, which count from `folder`, and from any diff in `text`.
    /// It blocks.
    pub(crate) fn look_around(
        &self,
        text: &str,
        path: Option<&Utf8Path>,
        folder: &Utf8Path,
        thorough: bool,
    ) {
        let Some(sources) = &self.0 else { return };
        path.into_iter()
            .for_each(|path| sources.files.add(&folder.join(path)));
        sources.files.add_named_in(text, folder);
        sources.masker.learn_from_diffs(text);
        sources.masker.learn_from_revisions(text);
        self.look(thorough);
    }

    /// `text`, without the secrets that are known so far.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.masker()
            .map_or(text.into(), |masker| masker.mask(text))
    }

    /// The same for a diff, whose old side may hold secrets that no file has any more.
    pub fn mask_diff(&self, diff: &str) -> String {
        self.masker()
            .inspect(|masker| masker.learn_from_diffs(diff));
        self.mask(diff).into_owned()
    }

    pub(crate) fn mask_in_place(&self, text: &mut String) {
        self.masker().inspect(|masker| masker.mask_in_place(text));
    }

    /// A server's description of its tool may quote its own settings.
    pub(crate) fn mask_spec(&self, mut spec: Arc<ToolSpec>) -> Arc<ToolSpec> {
        if let Cow::Owned(description) = self.mask(&spec.description) {
            Arc::make_mut(&mut spec).description = description;
        }
        if let Cow::Owned(schema) = self.mask(&spec.parameters.to_string()) {
            let without_any = || serde_json::json!({"type": "object"});
            Arc::make_mut(&mut spec).parameters =
                serde_json::from_str(&schema).unwrap_or_else(|_| without_any());
        }
        spec
    }

    /// Instructions reach a model as they were written, but a file of secrets doesn't by being named as instructions. It
    /// blocks.
    pub(crate) fn mask_instructions(&self, file: &Utf8Path, text: &mut String) {
        let real = depute_sandbox::real_path(file);
        let is_gits = real.iter().any(|name| name == ".git");
        if is_gits || is_file_of_secrets(file) || is_file_of_secrets(&real) {
            self.look_around("", Some(file), "/".as_ref(), false);
            self.mask_in_place(text);
        }
    }
}

impl Sources {
    fn all_git_files(&self) -> impl Iterator<Item = Utf8PathBuf> {
        let repositories = layout::with_submodules(&self.project);
        let own = repositories
            .iter()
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
