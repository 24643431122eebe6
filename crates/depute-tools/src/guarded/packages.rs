//! Recognises work on a subfolder as a whole: moving, copying, removing or unpacking it. Such work
//! takes the subfolder's control files along. Commands and merges are judged alike.

use std::{fs, time::SystemTime};

use camino::Utf8Path;
use depute_sandbox::real_path;
use depute_snapshot::Rebuilt;
use depute_types::Content;
use ignore::gitignore::Gitignore;

use super::{
    file_times::{change_time, is_born_since},
    places::{Finder, NestedPlace},
    programs::Origin,
    scripts,
};

/// The project before and after a command or a merge.
pub(super) trait Transition {
    /// Whether the user had a control file with this content, whose path ends in `name`.
    fn user_had(&self, name: &Utf8Path, content: &Content) -> bool;

    /// Whether a file is at this absolute path afterwards.
    fn leaves_file_at(&self, path: &Utf8Path) -> bool;

    /// What is at this absolute path afterwards, if it can be read.
    fn content_after(&self, path: &Utf8Path) -> Option<Content>;
}

/// Judges the changes to one subfolder's control files.
pub(super) struct Package<'a> {
    pub(super) finder: Finder<'a>,
    pub(super) place: &'a NestedPlace,
    pub(super) transition: &'a dyn Transition,
    /// Ignore rules that changed from this moment on may be an agent's, and don't count.
    pub(super) agents_began: SystemTime,
}

impl Package<'_> {
    /// Whether a new file is one that the user had under the same name in another folder, and so is
    /// each script that it runs. Moving a package or adding a working tree makes such files.
    pub(super) fn is_copy(&self, path: &Utf8Path, content: &Content) -> bool {
        let Ok(name) = path.strip_prefix(&self.place.subfolder) else {
            return false;
        };
        if !self.transition.user_had(name, content) {
            return false;
        }
        if !self.place.has_commands() {
            return true;
        }
        let origin = Origin::new(&self.place.subfolder, self.finder.home());
        scripts::run_by_content(path, &content.bytes, &origin)
            .iter()
            .map(|script| real_path(script))
            .filter(|script| script.starts_with(self.finder.project))
            .all(|script| self.is_users_or_absent(&script))
    }

    fn is_users_or_absent(&self, script: &Utf8Path) -> bool {
        if !self.transition.leaves_file_at(script) {
            return true;
        }
        match (script.file_name(), self.transition.content_after(script)) {
            (Some(name), Some(content)) => self.transition.user_had(name.as_ref(), &content),
            _ => false,
        }
    }

    /// Whether nothing is left of the subfolder but what is installed, built or ignored there.
    pub(super) fn is_removed(&self) -> bool {
        let rules = self.ignore_rules();
        let mut pending = vec![self.place.subfolder.clone()];
        while let Some(folder) = pending.pop() {
            let Ok(entries) = folder.read_dir_utf8() else {
                if folder.is_dir() {
                    return false;
                }
                continue;
            };
            for entry in entries {
                let Ok(entry) = entry else { return false };
                let path = entry.path();
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                let is_ignored = rules
                    .iter()
                    .any(|file| file.matched(path, is_folder).is_ignore());
                if is_ignored || Rebuilt::is_at(path.as_ref()) {
                    continue;
                }
                if is_folder {
                    pending.push(path.into());
                } else if self.transition.leaves_file_at(path) {
                    return false;
                }
            }
        }
        true
    }

    /// Whether the subfolder was made from `moment` on, in a place that git ignores, as an unpacked
    /// dependency is. A working tree doesn't count, since people start their tools in one.
    pub(super) fn is_unpacked_since(&self, moment: SystemTime) -> bool {
        let subfolder = &self.place.subfolder;
        let is_in_working_tree = subfolder
            .ancestors()
            .take_while(|folder| *folder != self.finder.project)
            .any(|folder| fs::symlink_metadata(folder.join(".git")).is_ok());
        if is_in_working_tree || !is_born_since(subfolder, moment) {
            return false;
        }
        self.ignore_rules()
            .iter()
            .map(|file| file.matched_path_or_any_parents(subfolder, true))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }

    /// The user's `.gitignore` files above the subfolder, nearest first.
    fn ignore_rules(&self) -> Vec<Gitignore> {
        let folders_above = self.place.subfolder.ancestors().skip(1);
        folders_above
            .take_while(|folder| folder.starts_with(self.finder.project))
            .map(|folder| folder.join(".gitignore"))
            .filter(|file| file.is_file())
            .filter(|file| change_time(file.as_ref()).is_some_and(|time| time < self.agents_began))
            .map(|file| Gitignore::new(file).0)
            .collect()
    }
}
