//! The folders beside the project that agents may work in.
//!
//! Each has a workspace of its own, which guards its control files and watches what commands change there. The record and
//! the model know its files by their absolute paths.

use std::sync::Arc;

use camino::Utf8Path;
use depute_snapshot::Watch;

use crate::workspace::Workspace;

impl Workspace {
    /// Lets the file tools and commands read and write `folder` as they do the project. An isolated agent only reads it.
    ///
    /// The folder gets the settings that this workspace has now, so call this last.
    pub fn add_folder(mut self, folder: &Utf8Path) -> Result<Self, depute_sandbox::Error> {
        let added = self.workspace_of_added(folder)?;
        let folder = added.sandbox.base();
        for confinement in [&mut self.confinement, &mut self.hook_confinement]
            .into_iter()
            .flatten()
        {
            confinement.read.push(folder.into());
            confinement.distrusted.push(folder.into());
        }
        self.sandbox = self.sandbox.allow(folder);
        self.added.push(Arc::new(added));
        Ok(self)
    }

    /// A workspace for `folder`, with the settings of this one.
    pub(crate) fn workspace_of_added(
        &self,
        folder: &Utf8Path,
    ) -> Result<Self, depute_sandbox::Error> {
        let project = self.sandbox.base();
        // The folder may hold the project, which has a guard and a watch already.
        let files = self.sandbox.at(folder)?.deny(project);
        let own_folder = files.base().join(".bricks");
        let guarded = self
            .guarded
            .folders
            .iter()
            .filter(|place| !place.starts_with(project));

        let mut added = Self::new(files)
            .environment(self.environment.clone())
            .guard(guarded.cloned().chain([own_folder]))
            .share_own_writes(self.guarded.own_writes().clone());
        added.confinement.clone_from(&self.confinement);
        added.why_unconfined.clone_from(&self.why_unconfined);
        added.guarded.added_to = Some(project.into());
        added.guarded.planted.clone_from(&self.guarded.planted);
        added.guarded.baselines.clone_from(&self.guarded.baselines);
        added.watch = self.watch.as_ref().map(|watch| {
            Watch::of_added_folder(added.sandbox.clone(), added.git(), watch.snapshots().into())
        });
        Ok(added)
    }

    /// The workspace of the added folder that holds this real path, unless the path is the project's.
    pub(crate) fn added_holding(&self, path: &Utf8Path) -> Option<&Arc<Workspace>> {
        let mut added = self.added.iter();
        added
            .find(|added| path.starts_with(added.sandbox.base()))
            .filter(|_| !path.starts_with(self.sandbox.base()))
    }

    /// The workspace whose control files and watch are about this real path.
    pub(crate) fn owner_of(&self, path: &Utf8Path) -> &Workspace {
        self.added_holding(path).map_or(self, |added| added)
    }

    /// The path by which the record knows the file at `location`, if agents can write there.
    pub(crate) fn recorded_path<'a>(
        &self,
        location: &'a depute_sandbox::Location,
    ) -> Option<&'a Utf8Path> {
        let in_added = || self.added_holding(location.path()).map(|_| location.path());
        location.in_base().or_else(in_added)
    }
}
