//! Says which writes, merges and commands need a person because of control files.

use std::{cell::LazyCell, collections::HashMap, path::Path, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;
use depute_types::{Content, Edit};

use super::{
    baseline::read_regular,
    packages::{Package, Transition},
    places::Places,
    planted::Planted,
    survey::Survey,
    tree::{Detail, Incomplete},
};
use crate::workspace::Workspace;

const OBJECTION: &str = "it writes a control file, which makes programs run or steers agents";

/// Whether `path` is in `folder`. Letter case is ignored, as macOS ignores it.
pub(crate) fn is_within(path: &Utf8Path, folder: impl AsRef<Path>) -> bool {
    let path = path.as_str().to_lowercase();
    let folder = folder.as_ref().to_string_lossy().to_lowercase();
    Path::new(&path).starts_with(folder)
}

impl Workspace {
    /// Why a person must approve a write at this real path: it is a control file, or that can't be
    /// ruled out.
    pub(crate) fn control_file_reason(&self, path: &Utf8Path) -> Option<String> {
        let places = self.places_for_writes(&[path.into()]);
        objection_to_write(&self.survey(&places, Detail::Links), path)
    }

    /// For each of a merge's edits, why a person must approve it.
    pub(crate) fn objections_to_merge(&self, edits: &[Edit]) -> Vec<Option<String>> {
        let project = self.sandbox.base();
        let paths: Vec<_> = edits.iter().map(|edit| project.join(&edit.path)).collect();
        let places = self.places_for_writes(&paths);
        let survey = self.survey(&places, Detail::Links);
        let mut spellings = places.all.clone();
        spellings.extend(places.all.iter().map(|place| real_path(place)));
        let list_users_files = || self.control_files_on_disk();
        let merge = Merge {
            edits: paths.iter().map(Utf8PathBuf::as_path).zip(edits).collect(),
            planted: Planted::load(self.guarded.planted.as_deref()),
            places: &places,
            users_files: LazyCell::new(&list_users_files),
        };

        let objection = |(path, edit): (&Utf8PathBuf, &Edit)| {
            // An entry may be a link, which above a control file would stand in for it.
            let objection = if spellings.iter().any(|place| is_within(place, path)) {
                Some(OBJECTION.into())
            } else {
                objection_to_write(&survey, path)
            };
            objection.filter(|_| !self.goes_with_its_package(&merge, path, edit))
        };
        paths.iter().zip(edits).map(objection).collect()
    }

    /// Every control file that exists, by a walk of the project.
    fn control_files_on_disk(&self) -> Vec<Utf8PathBuf> {
        let places = self.places_for_commands(self.nested_places_on_disk());
        let survey = self.survey(&places, Detail::Stamps);
        let files = survey.files().into_values().flatten();
        files.filter_map(|path| path.try_into().ok()).collect()
    }

    /// Whether an edit only takes a control file along with the subfolder that it belongs to.
    fn goes_with_its_package(&self, merge: &Merge<'_>, path: &Utf8Path, edit: &Edit) -> bool {
        let Some(place) = merge.places.nested_place_of(path) else {
            return false;
        };
        let package = Package {
            finder: self.finder(),
            place,
            transition: merge,
            agents_began: SystemTime::now(),
        };
        match (&edit.old, &edit.new) {
            (None, Some(content)) => package.is_copy(path, content),
            (Some(_), None) => package.is_removed(),
            _ => false,
        }
    }

    /// Whether this absolute path is among the hooks or configuration of the project's repositories.
    pub(crate) fn steers_git(&self, path: &Utf8Path) -> bool {
        let places = self.git_places();
        places
            .all
            .iter()
            .any(|place| path.starts_with(real_path(place)))
    }

    /// Why a command's changes to control files could go unnoticed.
    pub(crate) fn why_unchecked(&self) -> Option<Incomplete> {
        // In a copy, the merge is what is guarded.
        if self.original.is_some() {
            return None;
        }
        let places = self.places_for_commands(Vec::new());
        self.survey(&places, Detail::Stamps).fault().cloned()
    }
}

fn objection_to_write(survey: &Survey, path: &Utf8Path) -> Option<String> {
    if survey.places().any(|place| is_within(path, place)) {
        return Some(OBJECTION.into());
    }
    let fault = survey.fault()?;
    Some(format!(
        "it may write what a control file links to, since {fault}"
    ))
}

/// A merge that has yet to happen.
struct Merge<'a> {
    /// By their absolute paths.
    edits: HashMap<&'a Utf8Path, &'a Edit>,
    planted: Planted,
    places: &'a Places,
    /// The control files that the project has now. Few merges need them.
    users_files: LazyCell<Vec<Utf8PathBuf>, &'a dyn Fn() -> Vec<Utf8PathBuf>>,
}

impl Transition for Merge<'_> {
    fn user_had(&self, name: &Utf8Path, content: &Content) -> bool {
        let has_it = |path: &Utf8Path| {
            path.ends_with(name)
                && !self.planted.is_unpacked(path)
                && read_regular(path).is_ok_and(|found| found == *content)
        };
        self.users_files.iter().any(|path| has_it(path.as_path()))
    }

    fn leaves_file_at(&self, path: &Utf8Path) -> bool {
        match self.edits.get(path) {
            Some(edit) => edit.new.is_some(),
            None => path.symlink_metadata().is_ok(),
        }
    }

    fn content_after(&self, path: &Utf8Path) -> Option<Content> {
        match self.edits.get(path) {
            Some(edit) => edit.new.clone(),
            None => read_regular(path).ok(),
        }
    }
}
