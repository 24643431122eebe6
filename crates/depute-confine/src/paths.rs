//! Questions about paths and sets of paths.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

/// Whether `path` is one of `places`, or lies beneath one.
pub(crate) fn is_in(places: &BTreeSet<Utf8PathBuf>, path: &Utf8Path) -> bool {
    path.ancestors().any(|folder| places.contains(folder))
}

/// Those of `places` that lie beneath no other.
pub(crate) fn outermost(places: &BTreeSet<Utf8PathBuf>) -> impl Iterator<Item = &Utf8PathBuf> {
    places
        .iter()
        .filter(|path| path.parent().is_none_or(|parent| !is_in(places, parent)))
}

/// The links that are followed on the way to `path`, each named within its real folder.
pub(crate) fn links_to(path: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
    path.ancestors()
        .filter(|ancestor| ancestor.is_symlink())
        .filter_map(|link| Some(real_path(link.parent()?).join(link.file_name()?)))
}

/// A file or folder that exists.
pub(crate) struct Found {
    /// The path by which it was reached, with any links.
    pub(crate) named: Utf8PathBuf,
    pub(crate) real: Utf8PathBuf,
}

/// Splits the absolute `path` into the largest parts that hold nothing `excluded`.
///
/// A folder that holds an excluded path is replaced by its other entries. `home` is left out
/// too, but unlike an excluded path it doesn't rule out a `path` beneath it.
pub(crate) fn split_around(
    path: &Utf8Path,
    excluded: &[Utf8PathBuf],
    home: Option<&Utf8Path>,
) -> Vec<Found> {
    if !path.is_absolute() {
        return Vec::new();
    }
    let Ok(real) = path.canonicalize_utf8() else {
        return Vec::new();
    };
    if home == Some(&real) || excluded.iter().any(|other| real.starts_with(other)) {
        return Vec::new();
    }
    let must_split = home.is_some_and(|home| home.starts_with(&real))
        || excluded.iter().any(|other| other.starts_with(&real));
    if !must_split {
        return vec![Found {
            named: path.into(),
            real,
        }];
    }
    let Ok(entries) = path.read_dir_utf8() else {
        return Vec::new();
    };
    entries
        .flatten()
        // A link to a folder may lead upward, and the search would never end.
        .filter(|entry| !entry.path().is_symlink() || entry.path().is_file())
        .flat_map(|entry| split_around(entry.path(), excluded, home))
        .collect()
}
