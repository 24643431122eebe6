//! Makes the copies of one project, and merges into it.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::{DirBuilderExt, symlink},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Sandbox, real_path};
use depute_types::{Cancel, Content, Edit, Isolation, Recorder, RunId};

use crate::{
    Error, WorkingCopy,
    copy::{self, LIMITS, MANIFEST, Manifest, TREE},
    error::at,
    facts::{Facts, side_by_side},
    ignored::{Ignored, Lender},
    merge,
    snapshot::Snapshot,
};

const MESSAGE: &str = "The working tree, when this copy was made";

/// The private copies of one project, each in a folder that has its agent's id as its name.
#[derive(Debug, Clone)]
pub struct Copies {
    project: Sandbox,
    folder: Utf8PathBuf,
    environment: Vec<(OsString, OsString)>,
}

/// How a copy is to differ from the usual one.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Recipe<'a> {
    /// Changes from an earlier copy, with which it starts. They are among its own.
    pub work: &'a [Edit],
    /// The real files and folders that it goes without.
    pub withheld: &'a [Utf8PathBuf],
    /// Further real folders of the project, whose ignored files it can read as it can the dependencies.
    pub lent: &'a [Utf8PathBuf],
    /// Stops the making.
    pub cancel: Cancel,
}

impl Copies {
    /// Those of the base of `project`, less its denied folders. Git gets `PATH`, `HOME` and `XDG_CONFIG_HOME` from
    /// `environment`.
    pub fn new(
        project: Sandbox,
        folder: impl Into<Utf8PathBuf>,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Self {
        Self { project, folder: folder.into(), environment: environment.into_iter().collect() }
    }

    /// A new copy of the working tree as it is now, in place of any that this agent has.
    pub fn make(&self, agent: &RunId, recipe: &Recipe<'_>) -> Result<WorkingCopy, Error> {
        let mut copy = self.named(agent)?;
        self.remove(agent)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&copy.folder).map_err(at(&copy.folder))?;
        self.fill(&mut copy, recipe).inspect_err(|_| drop(self.remove(agent)))?;
        Ok(copy)
    }

    /// This agent's copy, if a whole one is still there.
    pub fn reopen(&self, agent: &RunId) -> Result<Option<WorkingCopy>, Error> {
        let mut copy = self.named(agent)?;
        let manifest =
            fs::read(copy.folder.join(MANIFEST)).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let Some(manifest) = manifest else { return Ok(None) };
        copy.manifest = manifest;
        // The project may have moved.
        let link = copy.way_to_project();
        let _ = fs::remove_file(&link);
        symlink(self.project.base(), &link).map_err(at(&link))?;
        Ok(Some(copy))
    }

    /// Removes whatever there is of this agent's copy.
    pub fn remove(&self, agent: &RunId) -> Result<(), Error> {
        copy::remove(&self.named(agent)?.folder)
    }

    /// Removes the copy of each agent that `is_over`, whichever project it is of.
    pub fn prune(folder: &Utf8Path, is_over: impl Fn(&RunId) -> bool) -> Result<(), Error> {
        let copies = folder.read_dir_utf8().into_iter().flatten().flatten();
        copies.filter(|it| is_over(&RunId::new(it.file_name()))).try_for_each(|it| copy::remove(it.path()))
    }

    /// Merges these agents' changes into the project three ways, all or none, and gives what came of each. With `markers`,
    /// a conflict is written out and stops nothing. The edits are recorded before they are made, and the outcome after.
    pub fn merge(
        &self,
        changes: &[(&RunId, &[Edit])],
        markers: bool,
        recorder: Option<&dyn Recorder>,
    ) -> Result<Vec<Isolation>, Error> {
        let _turn = self.turn(File::lock)?;
        merge::merge(&self.project, changes, markers, recorder)
    }

    /// Keeps merges, in any process, from each other and from snapshots.
    fn turn(&self, lock: fn(&File) -> io::Result<()>) -> Result<File, Error> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        let folder = made.and_then(|()| File::open(&self.folder)).map_err(at(&self.folder))?;
        // Some file systems have no locks, and each write checks its file all the same.
        let _ = lock(&folder);
        Ok(folder)
    }

    fn named(&self, agent: &RunId) -> Result<WorkingCopy, Error> {
        let folder = real_path(&self.folder).join(agent.as_str());
        if folder.file_name() != Some(agent.as_str()) {
            return Err(at(&folder)(io::Error::other("an agent's id must be a plain name")));
        }
        let (project, environment) = (self.project.base().into(), self.environment.clone());
        Ok(WorkingCopy { folder, project, environment, manifest: Manifest::default() })
    }

    fn inside<'a>(&self, paths: impl IntoIterator<Item = &'a Utf8PathBuf>) -> BTreeSet<Utf8PathBuf> {
        paths
            .into_iter()
            .filter_map(|path| Some(path.strip_prefix(self.project.base()).ok()?.into()))
            .collect()
    }

    fn fill(&self, copy: &mut WorkingCopy, recipe: &Recipe<'_>) -> Result<(), Error> {
        let (link, fault) = (copy.way_to_project(), at(&self.folder));
        symlink(self.project.base(), &link).map_err(fault)?;
        let (mut store, cancel) = (copy.store()?, recipe.cancel.clone());
        store.is_stopped = Arc::new(move || cancel.is_cancelled());
        let of_project = store.clone();
        (copy.manifest.objects, copy.manifest.prefix) =
            (Snapshot::prepare(&store, &link)?, store.prefix().into());
        let left_out = self
            .inside(recipe.withheld.iter().chain(self.project.denied()).chain([&real_path(&self.folder)]));

        let turn = self.turn(File::lock_shared)?;
        let mut snapshot = Snapshot::new(store, left_out, LIMITS)?;
        drop(turn);
        // Once the files are fresh, git reads them all again to write its index, so the tree is written now.
        snapshot.store.write_tree()?;
        let root = copy.root();
        fs::create_dir_all(&root).map_err(fault)?;
        snapshot.store.turn_to(&copy.folder.join(TREE), &copy.manifest.prefix);
        let (tree, large) = (Sandbox::new(&root)?, std::mem::take(&mut snapshot.memory.beyond));
        large.iter().for_each(|path| _ = snapshot.memory.files.remove(path.as_str()));
        let (ignored, rewritten) = side_by_side(
            || Ignored::of(&self.project, &of_project, &copy.folder.join("patterns")),
            || self.check_out(&mut snapshot, &tree),
        );
        let (mut rewritten, Ignored { mut included, dependencies, empty_folders }) = (rewritten?, ignored?);

        // Work that is taken up again starts from the versions that it changed, so that no later change is taken for its own.
        set_all(&tree, recipe.work, |edit| &edit.old)?;
        rewritten.extend(recipe.work.iter().map(|edit| edit.path.clone()));
        snapshot.take_paths(&rewritten)?;
        copy.manifest.uncommitted = snapshot.store.make_repository(MESSAGE)?;
        included
            .retain(|path| !snapshot.is_left_out(path) && !rewritten.contains(path) && !large.contains(path));
        included.retain(|path| Facts::of(&link.join(path)).is_some());
        included.iter().try_for_each(|path| self.copy_file(&tree, path))?;
        snapshot.take_paths(&included)?;
        set_all(&tree, recipe.work, |edit| &edit.new)?;
        recipe.work.iter().try_for_each(|edit| copy.note_written(&edit.path)).map_err(fault)?;

        // What is written through a link would land in the project, so none is made until the files are there.
        let is_direct = |base: &Utf8Path, path: &Utf8Path| real_path(&base.join(path)) == base.join(path);
        let is_open = |path: &Utf8PathBuf| {
            is_direct(&root, path) && is_direct(self.project.base(), path) && !snapshot.is_left_out(path)
        };
        let further =
            self.inside(recipe.lent).into_iter().filter(|folder| *folder != "" && link.join(folder).is_dir());
        let folders = Vec::from_iter(dependencies.into_iter().chain(further).filter(is_open));
        let large =
            Vec::from_iter(large.into_iter().filter(|path| is_open(path) && !root.join(path).exists()));
        empty_folders.iter().filter(|it| is_open(it)).for_each(|it| drop(fs::create_dir_all(root.join(it))));
        let mut lender = Lender {
            project: &link,
            copy: &root,
            links: &mut snapshot.memory.left_out,
            packages: Vec::new(),
        };
        large.iter().try_for_each(|path| lender.lend(path)).map_err(fault)?;
        folders.iter().try_for_each(|folder| lender.lend_folder(folder)).map_err(fault)?;
        (copy.manifest.lent, copy.manifest.included) =
            ([folders, large, lender.packages].concat(), included.into_iter().collect());
        snapshot.memory.settled_before = 0;
        copy.save(&snapshot.memory).map_err(fault)
    }

    /// Writes the snapshot's files. Gives those that git didn't make exactly, and that were copied after it.
    fn check_out(&self, snapshot: &mut Snapshot, tree: &Sandbox) -> Result<BTreeSet<Utf8PathBuf>, Error> {
        snapshot.store.run(&["checkout-index", "--all", "--index"], &[])?;
        let (paths, known): (Vec<_>, Vec<_>) =
            snapshot.memory.files.iter_mut().map(|(path, facts)| (Utf8Path::new(path), facts)).unzip();
        let mut inexact = BTreeSet::new();
        for ((&path, theirs), ours) in paths.iter().zip(known).zip(Facts::of_all(tree.base(), &paths)) {
            match ours {
                Some(ours) if (ours.size, ours.mode) == (theirs.size, theirs.mode) => *theirs = ours,
                _ => drop(inexact.insert(path.to_owned())),
            }
        }
        inexact.iter().try_for_each(|path| self.copy_file(tree, path))?;
        Ok(inexact)
    }

    fn copy_file(&self, tree: &Sandbox, path: &Utf8Path) -> Result<(), Error> {
        let place = tree.base().join(path);
        let (Some(folder), Some(facts)) = (place.parent(), Facts::of(&self.project.base().join(path))) else {
            return Ok(());
        };
        if real_path(folder) != folder {
            return Ok(());
        }
        let _ = fs::remove_file(&place);
        fs::create_dir_all(folder).map_err(at(folder))?;
        match facts.mode {
            Content::LINK => {
                self.project.base().join(path).read_link().and_then(|target| symlink(target, &place))
            }
            _ => {
                let mut source = self.project.locate(path)?.open()?;
                File::create_new(&place).and_then(|mut file| {
                    io::copy(&mut source, &mut file)?;
                    file.set_permissions(source.metadata()?.permissions())
                })
            }
        }
        .map_err(at(&place))
    }
}

/// Makes each path what one side of its edit has. Removals come first, to make way.
fn set_all(tree: &Sandbox, edits: &[Edit], side: fn(&Edit) -> &Option<Content>) -> Result<(), Error> {
    for edit in edits.iter().filter(|edit| side(edit).is_none()) {
        let _ = tree.entry(&edit.path)?.set(None);
        tree.remove_folders_above(&edit.path, edit.path.iter().count() - 1);
    }
    let mut present = edits.iter().filter_map(|edit| Some((&edit.path, side(edit).as_ref()?)));
    Ok(present.try_for_each(|(path, it)| tree.entry(path)?.set(Some((&it.bytes, Some(it.mode)))))?)
}
