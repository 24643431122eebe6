//! Which control files a command can't write at all, so that nothing of them need be saved.

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Layout;
use depute_sandbox::real_path;

use super::{
    places::{Places, overlap},
    survey::Survey,
};
use crate::workspace::Workspace;

impl Workspace {
    /// The places of a survey that no confined command can write.
    pub(super) fn beyond_commands(&self, survey: &Survey) -> Vec<Utf8PathBuf> {
        let project = self.sandbox.base();
        let mut writable = depute_git::layout::written_elsewhere(project);
        writable.push(project.into());
        if let Some(confinement) = &self.confinement {
            writable.extend(confinement.write.iter().map(|folder| real_path(folder)));
        }
        survey
            .utf8_places()
            .filter(|place| !writable.iter().any(|folder| overlap(place, folder)))
            .map(Into::into)
            .collect()
    }
}

/// The places that can be closed without stopping git halfway. A checkout may write anything in a
/// working tree, and `git push -u` writes the configuration.
pub(super) fn closable(project: &Utf8Path, places: &Places, survey: &Survey) -> Vec<Utf8PathBuf> {
    let working_tree = Layout::of(project).ok().map(|layout| layout.top);
    let is_written_by_git = |place: &Utf8Path| {
        if places
            .git_folders
            .iter()
            .any(|folder| place.starts_with(folder))
        {
            places.is_git_configuration(place) || places.is_operation_file(place)
        } else {
            working_tree
                .as_ref()
                .is_some_and(|top| place.starts_with(top))
        }
    };
    let mut closable: Vec<Utf8PathBuf> = survey
        .utf8_places()
        .filter(|place| !is_written_by_git(place) && !project.starts_with(place) && place.exists())
        // A mount would keep a subfolder from being moved or removed.
        .filter(|place| places.nested.iter().all(|nested| nested.path() != *place))
        .map(Into::into)
        .collect();
    let marker = project.join(".git");
    if marker.is_file() && !marker.is_symlink() {
        closable.push(marker);
    }
    closable
}
