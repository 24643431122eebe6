//! Puts together a workspace's control files, from git, from other tools and from the host.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Layout, layout};
use depute_sandbox::real_path;

use super::{
    hook_scripts::HookFiles,
    index_summary::IndexSummary,
    places::{Finder, NestedPlace, Places, overlap},
    programs::Origin,
    shell_text::files_run_by_words,
    survey::Survey,
    tree::Detail,
};
use crate::workspace::Workspace;

impl Workspace {
    /// Makes control files of the project's scripts that `command` runs when it starts in `folder`.
    /// It is for a program that runs unconfined, such as an MCP server.
    #[must_use]
    pub fn guard_scripts_of(mut self, command: &[String], folder: &Utf8Path) -> Self {
        let project = self.sandbox.base();
        let mut origin = Origin::new(project, None);
        origin.working_folder = folder.into();
        let mut scripts = files_run_by_words(command, &origin);
        scripts
            .retain(|script| script.starts_with(project) || real_path(script).starts_with(project));
        self.guarded.folders.extend(scripts);
        self
    }

    pub(super) fn finder(&self) -> Finder<'_> {
        Finder {
            project: self.sandbox.base(),
            environment: &self.environment,
        }
    }

    pub(super) fn survey(&self, places: &Places, detail: Detail) -> Survey {
        let paths = places.all.iter().map(PathBuf::from);
        self.guarded.surveyor.survey(paths, detail, &|_| true)
    }

    /// The control files that a write at one of these absolute paths could change.
    pub(super) fn places_for_writes(&self, paths: &[Utf8PathBuf]) -> Places {
        let mut places = self.places_within_reach(Some(&[]));
        places.add_nested(self.nested_places_along(paths));
        self.add_scripts_of_subfolders(self.settings_above(paths), &mut places);
        places
    }

    /// The control files that a command could change, with these places of subfolders.
    pub(super) fn places_for_commands(&self, nested: Vec<NestedPlace>) -> Places {
        let writable = self.confinement.as_ref().map(|it| &it.write[..]);
        let mut places = self.places_within_reach(writable);
        places.add_nested(nested.iter().cloned());
        self.add_scripts_of_subfolders(nested, &mut places);
        places.absent_submodules = self.index_summary().inner_trees.clone();
        places
            .absent_submodules
            .retain(|tree| !is_checked_out(tree));
        places
    }

    /// Adds the scripts that these settings name, and those that git tracks.
    fn add_scripts_of_subfolders(&self, settings: Vec<NestedPlace>, places: &mut Places) {
        let mut settings: BTreeSet<_> = settings.into_iter().collect();
        settings.extend(self.index_summary().nested_settings.iter().cloned());
        self.add_nested_scripts(&settings, places);
    }

    /// The control files, less those of subfolders, for one who writes the project and the
    /// `writable` folders. `None` stands for everywhere.
    fn places_within_reach(&self, writable: Option<&[Utf8PathBuf]>) -> Places {
        let is_within_reach = |place: &Utf8PathBuf| {
            overlap(place, self.sandbox.base())
                || writable.is_none_or(|all| all.iter().any(|folder| overlap(place, folder)))
        };
        let mut places = self.git_places();
        let tool_files = self.finder().tool_files();
        places
            .all
            .extend(tool_files.into_iter().filter(is_within_reach));
        // All of the host's count, since a folder of agents at home may hold a link into the project.
        places.all.extend(self.guarded.folders.iter().cloned());
        places
            .all
            .extend(self.scripts_of_hooks().into_iter().filter(is_within_reach));
        places
    }

    fn scripts_of_hooks(&self) -> Vec<Utf8PathBuf> {
        let hooks = self.guarded.hooks.iter().flat_map(|list| list.0());
        hooks
            .flat_map(|hook| HookFiles::of(&hook, self.project(), &self.environment).scripts)
            .collect()
    }

    /// The control files of the project's repositories.
    pub(super) fn git_places(&self) -> Places {
        self.finder().git_files(&self.repositories())
    }

    /// Every repository in which `git status` at the project's top would run git.
    pub(super) fn repositories(&self) -> Vec<Layout> {
        let mut repositories = layout::with_submodules(self.sandbox.base());
        for tree in &self.index_summary().inner_trees {
            if is_checked_out(tree) {
                repositories.push(layout::as_git_finds_it(tree));
            }
        }
        repositories
    }

    fn index_summary(&self) -> Arc<IndexSummary> {
        self.guarded
            .index
            .summary(self.sandbox.base(), || self.git())
    }
}

fn is_checked_out(tree: &Utf8Path) -> bool {
    tree.join(".git").exists()
}
