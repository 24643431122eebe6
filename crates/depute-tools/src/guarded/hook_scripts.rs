//! Finds the files that make up a hook: the scripts that its command runs, and those beside them.

use std::{collections::BTreeSet, ffi::OsString};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{Hook, HookAction};

use super::{
    programs::Origin,
    scripts,
    shell_text::{files_run_by_words, files_run_with_variables},
};
use crate::confinement::variable;

/// A script in a folder of this name comes with all that is in that folder, since it may import or read any of it.
const HOOKS_FOLDER: &str = "hooks";
/// What hooks write there as they run.
const OUTPUT_EXTENSIONS: &[&str] = &["log", "jsonl", "pyc"];
const OUTPUT_FOLDERS: &[&str] = &["__pycache__", "node_modules", "logs", ".venv"];
const MAX_SCRIPTS: usize = 300;
/// A project's hook may run whatever is in these, by a pattern or a name that it computes.
const USUAL_FOLDERS: [&str; 2] = [".claude/hooks", ".codex/hooks"];
/// The variables of the user's by which a hook may name its script.
const FOLDER_VARIABLES: [&str; 3] = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"];

/// The files that make up one hook. None of them needs to exist.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HookFiles {
    /// What the hook's command runs, and what those shell scripts run in turn.
    pub(crate) scripts: BTreeSet<Utf8PathBuf>,
    /// The scripts among those that were named from outside the project.
    pub(crate) outside_scripts: BTreeSet<Utf8PathBuf>,
    /// The folders that count as a whole, even without a known script.
    folders: Vec<Utf8PathBuf>,
    project: Utf8PathBuf,
}

impl HookFiles {
    /// Finds the files of a `hook` that starts in `project`, with these variables. It blocks.
    pub fn of(hook: &Hook, project: &Utf8Path, environment: &[(OsString, OsString)]) -> Self {
        let origin = Origin::new(project, variable(environment, "HOME").map(Utf8Path::new));
        let mut variables = hook_variables(hook, project);
        for name in FOLDER_VARIABLES {
            variables.extend(variable(environment, name).map(|value| (name, value)));
        }
        let named = match &hook.action {
            HookAction::Shell(text) => files_run_with_variables(text, &variables, &origin),
            HookAction::Program(words) => files_run_by_words(&filled(words, &variables), &origin),
            HookAction::Unsupported(_) => Vec::new(),
        };

        let mut files = Self {
            project: project.into(),
            ..Self::default()
        };
        if !hook.is_users() {
            files.folders = USUAL_FOLDERS.map(|folder| project.join(folder)).into();
        }
        // Each script, and whether a file of the project's has had a say in naming it.
        let mut pending: Vec<_> = named.into_iter().map(|script| (script, false)).collect();
        while let Some((script, is_from_project)) = pending.pop() {
            if files.scripts.len() == MAX_SCRIPTS || !files.scripts.insert(script.clone()) {
                continue;
            }
            let is_from_project = is_from_project || script.starts_with(project);
            let run_in_turn = scripts::run_by_script(&script, &origin);
            pending.extend(run_in_turn.into_iter().map(|next| (next, is_from_project)));
            if !is_from_project {
                files.outside_scripts.insert(script);
            }
        }
        files
    }

    /// The scripts, and the other files of each folder of hooks that holds one.
    pub fn all(&self) -> BTreeSet<Utf8PathBuf> {
        let folders: BTreeSet<_> = self
            .scripts
            .iter()
            .filter_map(|script| hooks_folder_of(script))
            .chain(self.folders.iter().map(Utf8PathBuf::as_path))
            .collect();
        let mut files = self.scripts.clone();
        // The project itself may be named like such a folder.
        for folder in folders
            .into_iter()
            .filter(|folder| !self.project.starts_with(folder))
        {
            files.extend(files_beneath(folder));
        }
        files
    }
}

/// The variables by which a hook finds its files, if it sees the project at `root`.
pub(crate) fn hook_variables<'a>(
    hook: &'a Hook,
    root: &'a Utf8Path,
) -> Vec<(&'static str, &'a str)> {
    let mut variables = vec![("CLAUDE_PROJECT_DIR", root.as_str())];
    if let Some(plugin) = &hook.source.plugin {
        variables.push(("CLAUDE_PLUGIN_ROOT", plugin.as_str()));
    }
    variables
}

/// The words of a hook that no shell interprets, with the value of each `${VARIABLE}` in its place.
pub(crate) fn filled(words: &[String], variables: &[(&str, &str)]) -> Vec<String> {
    let fill = |word: &String| {
        let mut word = word.clone();
        for (name, value) in variables {
            word = word.replace(&format!("${{{name}}}"), value);
        }
        word
    };
    words.iter().map(fill).collect()
}

/// The folder of hooks that holds `script`, directly or in a subfolder.
pub(crate) fn hooks_folder_of(script: &Utf8Path) -> Option<&Utf8Path> {
    let mut folders = script.ancestors().skip(1).take(2);
    folders.find(|folder| folder.file_name() == Some(HOOKS_FOLDER))
}

fn files_beneath(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let is_output = |entry: &ignore::DirEntry| {
        let extension = entry.path().extension().unwrap_or_default();
        OUTPUT_FOLDERS.iter().any(|name| entry.file_name() == *name)
            || OUTPUT_EXTENSIONS.iter().any(|output| extension == *output)
    };
    let entries = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .filter_entry(move |entry| !is_output(entry))
        .build();
    entries
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok())
        .collect()
}
