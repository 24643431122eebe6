//! Lets a hook read the files that it is made of, and checks that an agent hasn't changed them in its private copy.

use std::{fs, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;
use depute_types::{AccessFilter, Hook, HostAccess, Mirror};

use crate::{
    guarded::{HookFiles, hooks_folder_of},
    workspace::Workspace,
};

/// The files of one hook that is about to run.
pub(super) struct OwnFiles<'a> {
    hook: &'a Hook,
    workspace: &'a Workspace,
    files: HookFiles,
}

impl<'a> OwnFiles<'a> {
    pub(super) fn of(hook: &'a Hook, workspace: &'a Workspace) -> Self {
        Self {
            files: HookFiles::of(hook, workspace.project(), &workspace.environment),
            hook,
            workspace,
        }
    }

    /// What the hook may read although commands can't. A project's hook gets nothing, since it could name any file as
    /// its script.
    pub(super) fn outside_project(&self) -> Vec<Utf8PathBuf> {
        if !self.hook.is_users() {
            return Vec::new();
        }
        let mut places = Vec::new();
        for script in &self.files.outside_scripts {
            // A script may be a link into a repository of dotfiles, where its neighbours are.
            for script in [script.clone(), real_path(script)] {
                places.push(hooks_folder_of(&script).unwrap_or(&script).to_owned());
            }
        }
        places.extend(self.hook.source.plugin.clone());
        // A folder of hooks beside the settings may hold their lists and other data.
        let beside_settings = self.hook.source.file.with_file_name("hooks");
        if beside_settings.is_absolute() && !beside_settings.starts_with(self.workspace.project()) {
            places.push(beside_settings);
        }
        places
    }

    /// Whether the hook runs a Python script or module, which may import what lies beside it.
    pub(super) fn runs_python_file(&self) -> bool {
        let mut scripts = self.files.scripts.iter();
        scripts.any(|script| script.extension() == Some("py"))
            || self.hook.action.to_string().contains(" -m ")
    }

    /// `filter`, except that the hook's own files aren't hidden from it.
    pub(super) fn unhidden_in(&self, filter: Arc<dyn AccessFilter>) -> Arc<dyn AccessFilter> {
        let mut visible = self.outside_project();
        for script in &self.files.scripts {
            // A project's hook must not get at a withheld file by calling that its script.
            let own = hooks_folder_of(script).filter(|folder| self.is_tool_folder(folder));
            visible.extend(
                own.or(self.hook.is_users().then_some(script))
                    .map(Into::into),
            );
        }
        if let Some(mirror) = self.workspace.mirror() {
            let in_copy: Vec<_> = visible.iter().map(|path| mirror.in_copy(path)).collect();
            visible.extend(in_copy);
        }
        Arc::new(ExceptVisible { filter, visible })
    }

    /// Whether `folder` lies in a tool's folder at the top of the project, as `.claude/hooks` does.
    fn is_tool_folder(&self, folder: &Utf8Path) -> bool {
        let inside = folder.strip_prefix(self.workspace.project());
        inside.is_ok_and(|inside| inside.as_str().starts_with('.') && inside.iter().count() == 2)
    }

    /// A file of the hook that differs in the agent's private copy. Nothing protects control files there until they are
    /// merged, so the agent could have disarmed its own guard.
    pub(super) fn changed_in_copy(&self) -> Option<Utf8PathBuf> {
        let mirror = self.workspace.mirror()?;
        let in_copy = HookFiles::of(self.hook, &mirror.copy, &self.workspace.environment);
        let mut files = self.files.all();
        files.extend(in_copy.all().iter().map(|file| mirror.in_project(file)));
        files.into_iter().find(|file| differs(file, mirror))
    }
}

fn differs(file: &Utf8Path, mirror: &Mirror) -> bool {
    let content = |path: &Utf8Path| path.is_file().then(|| fs::read(path).ok());
    file.starts_with(&mirror.project) && content(file) != content(&mirror.in_copy(file))
}

struct ExceptVisible {
    filter: Arc<dyn AccessFilter>,
    /// The files and folders that stay visible. They aren't resolved, so no link among them reveals what it leads to.
    visible: Vec<Utf8PathBuf>,
}

impl AccessFilter for ExceptVisible {
    /// A withheld folder that holds something visible is replaced by its other entries.
    fn withheld(&self) -> Vec<Utf8PathBuf> {
        let mut withheld = Vec::new();
        let mut pending = self.filter.withheld();
        pending.reverse();
        while let Some(place) = pending.pop() {
            if self.visible.iter().any(|own| place.starts_with(own)) {
                continue;
            }
            let holds_visible = self.visible.iter().any(|own| own.starts_with(&place));
            match place.read_dir_utf8() {
                Ok(entries) if holds_visible && !place.is_symlink() => {
                    pending.extend(entries.flatten().map(|entry| entry.into_path()))
                }
                _ => withheld.push(place),
            }
        }
        withheld
    }

    fn withholds(&self, path: &Utf8Path) -> Option<String> {
        self.filter.withholds(path)
    }

    fn locks(&self, path: &Utf8Path) -> Option<String> {
        self.filter.locks(path)
    }

    fn withholds_any(&self) -> bool {
        self.filter.withholds_any()
    }

    fn withholds_name(&self, path: &Utf8Path) -> bool {
        self.filter.withholds_name(path)
    }

    fn access(&self, host: &str, port: u16) -> HostAccess {
        self.filter.access(host, port)
    }
}
