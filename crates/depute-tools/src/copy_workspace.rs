//! Derives the workspace of a private copy from that of its project.

use std::{ffi::OsString, fs};

use camino::{Utf8Path, Utf8PathBuf};
use depute_isolation::WorkingCopy;
use depute_sandbox::real_path;
use depute_types::Mirror;

use crate::{Confinement, confinement::variable, original::Original, workspace::Workspace};

/// The variables that may lead to programs or code in the project.
const SEARCH_PATHS: [&str; 5] = [
    "PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYTHONPATH",
    "NODE_PATH",
];

type Environment = Vec<(OsString, OsString)>;

impl Workspace {
    /// A workspace with the settings of this one, whose tools work in `copy`.
    pub(crate) fn for_copy(
        &self,
        copy: &WorkingCopy,
        mirror: &Mirror,
    ) -> Result<Self, depute_sandbox::Error> {
        let original = Original {
            mirror: mirror.clone(),
            top: Mirror {
                project: copy.project_top().into(),
                copy: copy.tree(),
            },
            path_to_top: copy.project_link(),
            is_mounted: copy.is_mounted(),
            borrowed: copy.mounted(),
            watch: self.watch.clone().filter(|_| self.confinement.is_none()),
        };
        // File tools read a borrowed folder in the project, and what commands have written to it in a layer.
        let mut sandbox = self.sandbox.at(&mirror.copy)?.allow(&mirror.project);
        for layer in original.upper_layers() {
            sandbox = sandbox.allow(layer);
        }
        let mut environment = self.environment.clone();
        if !copy.is_mounted() {
            redirect_search_paths(&mut environment, mirror);
            redirect_editable_installs(&mut environment, mirror);
        }
        let guarded = self
            .guarded
            .folders
            .iter()
            .map(|folder| mirror.in_copy(folder));

        let mut workspace = Self::new(sandbox).guard(guarded).environment(environment);
        let in_copy = |confinement| confine_to_copy(confinement, copy, mirror);
        workspace.confinement = self.confinement.clone().map(in_copy);
        workspace.hook_confinement = self.hook_confinement.clone().map(in_copy);
        workspace.frees_users_hooks = self.frees_users_hooks;
        workspace.why_unconfined.clone_from(&self.why_unconfined);
        workspace.secrets = self.secrets.clone();
        workspace.original = Some(original);
        Ok(workspace)
    }
}

/// Points the variables that lead into the project at the copy.
fn redirect_search_paths(environment: &mut Environment, mirror: &Mirror) {
    for (name, value) in environment {
        if SEARCH_PATHS.iter().any(|search_path| name == search_path)
            && let Some(paths) = value.to_str()
        {
            *value = mirror.text_in_copy(paths).into();
        }
    }
}

/// Has Python find the copy's code first, where an environment on `PATH` has the project installed as editable.
fn redirect_editable_installs(environment: &mut Environment, mirror: &Mirror) {
    let mut paths = Vec::new();
    for file in python_path_files(variable(environment, "PATH").unwrap_or_default()) {
        for line in fs::read_to_string(file).unwrap_or_default().lines() {
            let path = Utf8Path::new(line.trim());
            if path.starts_with(&mirror.project) {
                paths.push(mirror.in_copy(path).into_string());
            }
        }
    }
    if paths.is_empty() {
        return;
    }
    if let Some(inherited) = variable(environment, "PYTHONPATH") {
        paths.push(inherited.into());
    }
    environment.retain(|(name, _)| name != "PYTHONPATH");
    environment.push(("PYTHONPATH".into(), paths.join(":").into()));
}

/// The `.pth` files of the Python environments whose programs are on this `PATH`.
fn python_path_files(search_path: &str) -> impl Iterator<Item = Utf8PathBuf> {
    let is_environment = |folder: &&Utf8Path| {
        folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists()
    };
    search_path
        .split(':')
        .filter_map(|programs| Utf8Path::new(programs).parent())
        .filter(is_environment)
        .flat_map(|environment| entries_of(&environment.join("lib")))
        .flat_map(|python_version| entries_of(&python_version.join("site-packages")))
        .filter(|path| path.extension() == Some("pth") && path.is_file())
}

/// The paths in a folder. One that can't be listed has none.
fn entries_of(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    match folder.read_dir_utf8() {
        Ok(entries) => entries.flatten().map(|entry| entry.into_path()).collect(),
        Err(_) => Vec::new(),
    }
}

/// Adapts the user's settings to an isolated agent. None of them lets it write the project or its repository.
fn confine_to_copy(
    mut confinement: Confinement,
    copy: &WorkingCopy,
    mirror: &Mirror,
) -> Confinement {
    let mut originals = depute_git::layout::folders(&mirror.project);
    originals.push(mirror.project.clone());
    let overlaps_original = |path: &mut Utf8PathBuf| {
        let path = real_path(path);
        originals
            .iter()
            .any(|original| original.starts_with(&path) || path.starts_with(original))
    };
    let made_read_only = confinement.write.extract_if(.., overlaps_original);
    confinement.read.extend(made_read_only);
    confinement.read.extend(copy.borrowed());
    confinement.read.push(copy.tree());
    // If the project is a subfolder, the copy's repository lies outside what its commands can otherwise write.
    if copy.tree() != copy.root() {
        confinement.write.push(copy.tree().join(".git"));
    }
    confinement
}
