//! The versions of withheld files that git holds.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use depute_git::{Git, Layout};
use depute_types::Screen;

/// The contents that the repository has ever had, by their paths.
#[derive(Debug, Default)]
pub(crate) struct PastFiles {
    /// The commits up to which they are known.
    tips: Vec<String>,
    objects: BTreeMap<String, BTreeSet<String>>,
}

impl PastFiles {
    /// Every version that the project's repository has of a withheld file, one after the other.
    pub(super) fn withheld(
        &mut self,
        git: &Git,
        project: &Utf8Path,
        screen: &dyn Screen,
    ) -> Option<Vec<u8>> {
        let Layout { top, own, .. } = Layout::of(project).ok()?;
        let folder = git.folder(own);
        let tips = folder.tips();
        for (object, path) in folder.contents_since(&tips, &self.tips).ok()? {
            self.objects.entry(path).or_default().insert(object);
        }
        self.tips = tips;
        let withheld = self
            .objects
            .iter()
            .filter(|(path, _)| screen.withholds_name(&top.join(path)));
        let objects = Vec::from_iter(
            withheld
                .flat_map(|(_, objects)| objects)
                .map(String::as_str),
        );
        (!objects.is_empty()).then(|| folder.read_blobs(&objects).ok())?
    }
}
