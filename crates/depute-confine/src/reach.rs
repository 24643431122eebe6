//! What a process may reach.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::{
    Loopback,
    paths::{is_in, links_to, split_around},
};

/// Linux follows no more links than this in one path.
const MAX_LINKS: usize = 40;

/// The files, network and terminals that a process may use. The default is nothing.
///
/// Links are followed when a path is added, and a path that doesn't exist then is ignored.
#[derive(Debug, Clone, Default)]
pub struct Reach {
    pub(crate) read: BTreeSet<Utf8PathBuf>,
    pub(crate) write: BTreeSet<Utf8PathBuf>,
    pub(crate) protected: BTreeSet<Utf8PathBuf>,
    pub(crate) hidden: BTreeSet<Utf8PathBuf>,
    pub(crate) pinned: BTreeSet<Utf8PathBuf>,
    /// Each link by which a path was named, and where it leads.
    pub(crate) links: BTreeMap<Utf8PathBuf, Utf8PathBuf>,
    pub(crate) network: bool,
    pub(crate) loopback: Option<Arc<Loopback>>,
    pub(crate) terminals: bool,
    /// The folder that is mounted on `/tmp`.
    pub(crate) tmp: Option<Utf8PathBuf>,
    /// The folder in which placeholders for hidden files are made.
    pub(crate) placeholders: Option<Utf8PathBuf>,
    /// The home folder. Programs expect it to exist, even if nothing in it can be read.
    pub(crate) home: Option<Utf8PathBuf>,
    relocations: Vec<Relocation>,
    pub(crate) substitutions: Vec<Substitution>,
    /// The paths that nothing can allow.
    private: Vec<Utf8PathBuf>,
    /// The folders that other processes of the same agents may write.
    distrusted: BTreeSet<Utf8PathBuf>,
}

/// A real folder that the process sees at another path.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Relocation {
    folder: Utf8PathBuf,
    seen_at: Utf8PathBuf,
}

/// A real folder that the process sees in the place of another.
#[derive(Debug, Clone)]
pub(crate) struct Substitution {
    pub(crate) folder: Utf8PathBuf,
    pub(crate) replaced: Utf8PathBuf,
    pub(crate) access: Access,
}

/// What becomes of writes to a folder that is [mounted over](Reach::lend) another.
#[derive(Debug, Clone)]
pub enum Access {
    /// Writes fail.
    ReadOnly,
    /// Writes change the folder.
    Writable,
    /// Writes go to an overlay's layer, which is kept in the folder that is given. The process
    /// must not reach that one. See [`can_layer`](crate::Confiner::can_layer).
    Layered(Utf8PathBuf),
    /// Writes go to a layer in memory, which ends with the process.
    Discarded,
}

impl Access {
    /// The subfolder of a layer that has the files which were written.
    pub const UPPER: &str = "upper";
}

impl Reach {
    /// An empty reach that will leave out the `private` paths whatever is allowed later, even if
    /// they don't exist yet.
    pub fn apart_from(private: impl IntoIterator<Item = impl AsRef<Utf8Path>>) -> Self {
        Self {
            private: private
                .into_iter()
                .map(|path| real_path(path.as_ref()))
                .collect(),
            ..Self::default()
        }
    }

    /// Lets the process read and run what is at or beneath an absolute path.
    pub fn allow_reading(&mut self, path: impl AsRef<Utf8Path>) {
        self.allow_reading_except_home(path.as_ref(), None);
    }

    /// Lets the process read `path`, but never all of `home`.
    pub(crate) fn allow_reading_except_home(&mut self, path: &Utf8Path, home: Option<&Utf8Path>) {
        let parts = self.resolve(path, home);
        self.read.extend(parts);
    }

    /// Lets the process read and write beneath an absolute path, and connect to Unix sockets there.
    pub fn allow_writing(&mut self, path: impl AsRef<Utf8Path>) {
        let parts = self.resolve(path.as_ref(), None);
        self.write.extend(parts);
    }

    /// Returns the real paths of those parts of `path` that may be allowed, and remembers the links to them.
    fn resolve(&mut self, path: &Utf8Path, home: Option<&Utf8Path>) -> Vec<Utf8PathBuf> {
        let mut real_paths = Vec::new();
        for part in split_around(path, &self.private, home) {
            for link in links_to(&part.named) {
                let target = real_path(&link);
                self.links.insert(link, target);
            }
            real_paths.push(part.real);
        }
        real_paths
    }

    /// Notes that agents can write this real folder, so that no program and no link there is taken at its word.
    pub fn distrust(&mut self, folder: impl Into<Utf8PathBuf>) {
        self.distrusted.insert(folder.into());
    }

    /// Lets the process use the machine's network: TCP, UDP and abstract Unix sockets.
    pub fn allow_network(&mut self) {
        self.network = true;
    }

    /// Without the machine's network, gives the process this loopback in place of one of its own.
    pub fn share_loopback(&mut self, loopback: Arc<Loopback>) {
        self.loopback = Some(loopback);
    }

    /// Lets the process read beneath a folder, although that lies in a [private](Self::apart_from) one.
    pub fn allow_reading_private(&mut self, folder: impl AsRef<Utf8Path>) {
        if let Ok(real) = folder.as_ref().canonicalize_utf8() {
            self.read.insert(real);
        }
    }

    /// Lets the process open pseudo-terminals where it has [none of its own](crate::Abilities::own_terminals).
    /// It can then read and write the user's other terminals too.
    pub fn allow_terminals(&mut self) {
        self.terminals = true;
    }

    /// With [mounts](crate::Abilities::mounts), makes `folder` the process's `/tmp`.
    pub fn tmp(&mut self, folder: impl AsRef<Utf8Path>) {
        self.tmp = Some(real_path(folder.as_ref()));
    }

    /// With [mounts](crate::Abilities::mounts), covers each hidden file with a placeholder of the
    /// same size and time, so that git sees no change. The placeholders are made in `folder`, which
    /// the process must not reach.
    pub fn covers(&mut self, folder: impl AsRef<Utf8Path>) {
        self.placeholders = Some(real_path(folder.as_ref()));
    }

    /// Keeps the process from changing or moving something in a folder that it may write, where the
    /// back end [can](crate::Abilities::closes_parts).
    pub fn protect(&mut self, path: impl AsRef<Utf8Path>) {
        if let Ok(real) = path.as_ref().canonicalize_utf8() {
            self.protected.insert(real);
        }
    }

    /// With [mounts](crate::Abilities::mounts), keeps the process from moving or removing this real folder itself.
    pub fn pin(&mut self, folder: impl Into<Utf8PathBuf>) {
        self.pinned.insert(folder.into());
    }

    /// Keeps the process from reading something in a folder that it may read, unless the back end
    /// [exposes](crate::Confiner::exposes) it.
    pub fn hide(&mut self, path: impl AsRef<Utf8Path>) {
        if let Ok(real) = path.as_ref().canonicalize_utf8() {
            self.hidden.insert(real);
        }
    }

    /// With [mounts](crate::Abilities::mounts), shows whatever is allowed in the real `folder` at
    /// `place`, and not at its own path.
    pub fn show_at(&mut self, folder: &Utf8Path, place: &Utf8Path) {
        self.relocations.push(Relocation {
            folder: folder.into(),
            seen_at: place.into(),
        });
    }

    /// With [mounts](crate::Abilities::mounts), mounts the real `folder` over the real folder
    /// `replaced`. What is hidden in `folder` stays hidden.
    pub fn lend(&mut self, folder: &Utf8Path, replaced: &Utf8Path, access: Access) {
        self.substitutions.push(Substitution {
            folder: folder.into(),
            replaced: replaced.into(),
            access,
        });
    }

    /// The relocation that applies to this real path.
    pub(crate) fn relocation_of(&self, path: &Utf8Path) -> Option<&Relocation> {
        self.relocations
            .iter()
            .find(|relocation| path.starts_with(&relocation.folder))
    }

    /// The path at which the process sees this real path.
    pub(crate) fn path_inside(&self, path: &Utf8Path) -> Utf8PathBuf {
        if let Some(Relocation { folder, seen_at }) = self.relocation_of(path)
            && let Ok(rest) = path.strip_prefix(folder)
        {
            // `join` would add a trailing slash when `rest` is empty.
            return seen_at.components().chain(rest.components()).collect();
        }
        path.into()
    }

    /// A reach that can read the same paths, but can't write or use the network.
    #[must_use]
    pub fn only_reading(mut self) -> Self {
        self.read.append(&mut self.write);
        Self {
            network: false,
            loopback: None,
            terminals: false,
            tmp: None,
            substitutions: Vec::new(),
            ..self
        }
    }

    /// Whether the process may read this real path.
    pub fn reads(&self, path: &Utf8Path) -> bool {
        (is_in(&self.read, path) || is_in(&self.write, path)) && !self.hides(path)
    }

    /// Whether the process may write this real path.
    pub fn writes(&self, path: &Utf8Path) -> bool {
        is_in(&self.write, path) && !self.protects(path) && !self.hides(path)
    }

    /// Whether the process may move this real path. It can't move a folder that holds something
    /// protected or hidden.
    pub fn moves(&self, path: &Utf8Path) -> bool {
        self.writes(path)
            && !self
                .protected_or_hidden()
                .any(|closed| closed.starts_with(path))
    }

    pub(crate) fn protected_or_hidden(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.protected.iter().chain(&self.hidden)
    }

    /// Whether this real path is protected.
    pub(crate) fn protects(&self, path: &Utf8Path) -> bool {
        is_in(&self.protected, path)
    }

    /// Whether this real path is hidden.
    pub fn hides(&self, path: &Utf8Path) -> bool {
        is_in(&self.hidden, path)
    }

    /// Whether this real path is one that [nothing can allow](Self::apart_from).
    pub fn is_private(&self, path: &Utf8Path) -> bool {
        self.private.iter().any(|private| path.starts_with(private))
    }

    /// Whether the process may use the network.
    pub fn has_network(&self) -> bool {
        self.network
    }

    /// Whether the process may use the user's terminals.
    pub fn has_terminals(&self) -> bool {
        self.terminals
    }

    /// Whether the process could change what is at `path`, or any link on the way there.
    pub(crate) fn can_tamper_with(&self, path: &Utf8Path) -> bool {
        let mut pending = vec![path.to_owned()];
        for _ in 0..MAX_LINKS {
            let Some(path) = pending.pop() else {
                return false;
            };
            for step in links_to(&path).chain([real_path(&path)]) {
                if is_in(&self.write, &step) || is_in(&self.distrusted, &step) {
                    return true;
                }
                if let Ok(target) = step.read_link_utf8() {
                    pending.push(step.with_file_name("").join(target));
                }
            }
        }
        true
    }
}
