//! Lists the versions of withheld files in git's history.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use depute_git::GitFolder;
use depute_types::AccessFilter;

use super::version::Version;

/// Every version of a file that the project's repository holds. It is brought up to date on each use.
#[derive(Debug, Default)]
pub(super) struct HistoryIndex {
    /// The commits up to which the history is listed.
    tips: Vec<String>,
    /// The objects of each path from the top.
    objects: BTreeMap<String, BTreeSet<String>>,
}

impl HistoryIndex {
    /// The versions of the files that `rules` withhold, in the repository whose working tree starts at `top`.
    pub(super) fn withheld(
        &mut self,
        folder: &GitFolder,
        top: &Utf8Path,
        rules: &dyn AccessFilter,
    ) -> Vec<Version> {
        let tips = folder.tips();
        if let Ok(contents) = folder.contents_since(&tips, &self.tips) {
            for (object, path) in contents {
                self.objects.entry(path).or_default().insert(object);
            }
            self.tips = tips;
        }

        let mut versions = Vec::new();
        for (path, objects) in &self.objects {
            let path = top.join(path);
            if rules.withholds_name(&path) {
                let version = |object: &String| Version::in_git(path.clone(), object, top);
                versions.extend(objects.iter().map(version));
            }
        }
        versions
    }
}
