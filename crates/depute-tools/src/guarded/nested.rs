//! The control files of subfolders, such as `web/.claude/settings.json`. They count once a tool is started there.

use std::collections::{BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::Content;
use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};

use super::{
    baseline::Baseline,
    places::{self, Places},
};
use crate::workspace::Workspace;

/// One control file, or folder of them, in a subfolder of the project.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Place {
    subfolder: Utf8PathBuf,
    /// Its path within `subfolder`, such as `.claude/agents`.
    name: Utf8PathBuf,
}

impl Place {
    pub(super) fn path(&self) -> Utf8PathBuf {
        self.subfolder.join(&self.name)
    }

    pub(super) fn is_in_any(&self, folders: &[Utf8PathBuf]) -> bool {
        folders
            .iter()
            .any(|folder| self.subfolder.starts_with(folder))
    }
}

impl Workspace {
    /// The control files that any folder can have, by their paths within it.
    fn nested_names(&self) -> Vec<&Utf8Path> {
        let project = self.sandbox.base();
        let of_the_host = self
            .guarded
            .folders
            .iter()
            .filter_map(|folder| folder.strip_prefix(project).ok());
        // A visible name, such as that of a plugin's `agents`, means nothing in another folder.
        let hidden = of_the_host.filter(|name| name.as_str().starts_with('.'));
        places::of_other_tools()
            .map(Utf8Path::new)
            .chain(hidden)
            .collect()
    }

    /// The places that these paths, relative to the project, lie in or lead to.
    pub(super) fn nested_places_along<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a Utf8Path>,
    ) -> Vec<Place> {
        let names = self.nested_names();
        let mut places = BTreeSet::new();
        for path in paths.into_iter().flat_map(Utf8Path::ancestors) {
            let Some((subfolder, last)) = path.parent().zip(path.file_name()) else {
                continue;
            };
            if subfolder == "" || subfolder.iter().any(|part| part == "node_modules") {
                continue;
            }
            for name in names
                .iter()
                .filter(|name| first_part(name).eq_ignore_ascii_case(last))
            {
                places.insert(Place {
                    subfolder: self.sandbox.base().join(subfolder),
                    name: name.into(),
                });
            }
        }
        places.into_iter().collect()
    }

    /// Those that exist as a command begins.
    pub(super) fn nested_places(&self) -> Vec<Place> {
        let Some(watch) = &self.watch else {
            return Vec::new();
        };
        let first_parts: HashSet<&str> = self.nested_names().into_iter().map(first_part).collect();
        let paths = watch.paths_named(&first_parts);
        self.nested_places_along(paths.iter().map(Utf8PathBuf::as_path))
    }

    /// Those in which the running commands have made a file.
    pub(super) fn new_nested_places(&self) -> Vec<Place> {
        let Some(watch) = &self.watch else {
            return Vec::new();
        };
        let paths = watch.new_files();
        self.nested_places_along(paths.iter().map(Utf8PathBuf::as_path))
    }

    /// Those that a walk of the project finds, for when no snapshot knows them.
    pub(super) fn nested_places_on_disk(&self) -> Vec<Place> {
        let project = self.sandbox.base();
        let walk = WalkBuilder::new(project)
            .standard_filters(false)
            .filter_entry(|entry| {
                entry.file_name() != ".git" && !depute_snapshot::Rebuilt::is_at(entry.path())
            })
            .build();
        let paths: Vec<Utf8PathBuf> = walk
            .flatten()
            .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok())
            .collect();
        self.nested_places_along(
            paths
                .iter()
                .filter_map(|path| path.strip_prefix(project).ok()),
        )
    }
}

fn first_part(name: &Utf8Path) -> &str {
    name.iter().next().unwrap_or_default()
}

fn place_of<'a>(places: &'a Places, path: &Utf8Path) -> Option<&'a Place> {
    places
        .nested
        .iter()
        .find(|place| path.starts_with(place.path()))
}

/// Whether this new file in a subfolder is one that the user had under the same name in another folder. Moving a package
/// or adding a working tree makes such files.
pub(super) fn is_copy(
    baseline: &Baseline,
    places: &Places,
    path: &Utf8Path,
    content: &Content,
) -> bool {
    let Some(name) =
        place_of(places, path).and_then(|place| path.strip_prefix(&place.subfolder).ok())
    else {
        return false;
    };
    let is_new = baseline.versions.expected(path.as_ref()) == Some(None);
    let mut namesakes = baseline
        .versions
        .paths()
        .filter(|other| other.ends_with(name));
    is_new && namesakes.any(|other| baseline.versions.had(other, content))
}

/// Whether the whole subfolder that this control file steered is gone.
pub(super) fn is_removed_with_its_folder(places: &Places, path: &Utf8Path) -> bool {
    place_of(places, path).is_some_and(|place| !place.subfolder.exists())
}
