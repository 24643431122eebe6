//! What a process may reach.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

/// What a process may reach. The default is nothing. Links are followed when a path is added, and a path that
/// doesn't exist then is passed over.
#[derive(Debug, Clone, Default)]
pub struct Reach {
    pub(crate) read: BTreeSet<Utf8PathBuf>,
    pub(crate) write: BTreeSet<Utf8PathBuf>,
    pub(crate) protected: BTreeSet<Utf8PathBuf>,
    pub(crate) hidden: BTreeSet<Utf8PathBuf>,
    /// Each link by which a path was named, and where it leads.
    pub(crate) links: BTreeMap<Utf8PathBuf, Utf8PathBuf>,
    pub(crate) network: bool,
    pub(crate) terminals: bool,
    pub(crate) tmp: Option<Utf8PathBuf>,
    pub(crate) covers: Option<Utf8PathBuf>,
    /// Programs expect it to exist, even if nothing in it can be read.
    pub(crate) home: Option<Utf8PathBuf>,
    /// Each real folder that is shown elsewhere, and where.
    pub(crate) moved: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    pub(crate) loans: Vec<Loan>,
    private: Vec<Utf8PathBuf>,
}

/// A folder that is shown in the place of another.
#[derive(Debug, Clone)]
pub(crate) struct Loan {
    pub(crate) folder: Utf8PathBuf,
    /// The real folder that it covers.
    pub(crate) covered: Utf8PathBuf,
    pub(crate) access: Access,
}

/// What becomes of writes to a [lent](Reach::lend) folder.
#[doc(hidden)]
#[derive(Debug, Clone)]
pub enum Access {
    /// They fail.
    ReadOnly,
    /// They land in the folder.
    Writable,
    /// They land in a layer within this folder, which the process must not reach. See [`can_layer`](crate::Confiner::can_layer).
    Layered(Utf8PathBuf),
}

impl Access {
    /// The folder in a layer that has the files which were written.
    pub const UPPER: &str = "upper";
}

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

/// The links that are followed on the way to `path`, each by its own real place.
pub(crate) fn links_to(path: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
    let links = path.ancestors().filter(|it| it.is_symlink());
    links.filter_map(|link| Some(real_path(link.parent()?).join(link.file_name()?)))
}

impl Reach {
    /// Nothing, and whatever is allowed later leaves out these paths, even if they don't exist yet.
    pub fn apart_from(private: impl IntoIterator<Item = impl AsRef<Utf8Path>>) -> Self {
        Self {
            private: private
                .into_iter()
                .map(|path| real_path(path.as_ref()))
                .collect(),
            ..Self::default()
        }
    }

    /// Lets it read and run what is at or beneath an absolute path.
    pub fn allow_reading(&mut self, path: impl AsRef<Utf8Path>) {
        self.allow_reading_beside(None, path.as_ref());
    }

    /// The same, but never for `home` as a whole.
    pub(crate) fn allow_reading_beside(&mut self, home: Option<&Utf8Path>, path: &Utf8Path) {
        let parts = self.parts(path, home);
        self.read.extend(parts);
    }

    /// Lets it also write there, and connect to Unix sockets there.
    pub fn allow_writing(&mut self, path: impl AsRef<Utf8Path>) {
        let parts = self.parts(path.as_ref(), None);
        self.write.extend(parts);
    }

    /// Lets it use the machine's network: TCP, UDP and abstract Unix sockets.
    pub fn allow_network(&mut self) {
        self.network = true;
    }

    /// Lets it open pseudo-terminals where it has [none of its own](crate::Abilities::own_terminals). It can then read and
    /// write the user's other terminals too.
    pub fn allow_terminals(&mut self) {
        self.terminals = true;
    }

    /// With [mounts](crate::Abilities::mounts), has this folder stand in for `/tmp`.
    pub fn tmp(&mut self, folder: impl AsRef<Utf8Path>) {
        self.tmp = Some(real_path(folder.as_ref()));
    }

    /// With [mounts](crate::Abilities::mounts), lets a hidden file keep its size and time, so that git can see that it hasn't changed. What
    /// stands in for it is made in this folder, which the process must not reach.
    pub fn covers(&mut self, folder: impl AsRef<Utf8Path>) {
        self.covers = Some(real_path(folder.as_ref()));
    }

    /// Keeps it from changing or moving something in a folder that it may write, where the back end
    /// [can](crate::Abilities::closes_parts).
    pub fn protect(&mut self, path: impl AsRef<Utf8Path>) {
        self.protected.extend(path.as_ref().canonicalize_utf8());
    }

    /// Keeps it from reading something in a folder that it may read, unless that is
    /// [exposed](crate::Confiner::exposes).
    pub fn hide(&mut self, path: impl AsRef<Utf8Path>) {
        self.hidden.extend(path.as_ref().canonicalize_utf8());
    }

    /// With [mounts](crate::Abilities::mounts), has what it may reach in a real folder appear at another path, and not at its own.
    #[doc(hidden)]
    pub fn show_at(&mut self, folder: &Utf8Path, place: &Utf8Path) {
        self.moved.push((folder.into(), place.into()));
    }

    /// With [mounts](crate::Abilities::mounts), shows a real folder in the place of the real folder `covered`. What is hidden in it stays so.
    #[doc(hidden)]
    pub fn lend(&mut self, folder: &Utf8Path, covered: &Utf8Path, access: Access) {
        self.loans.push(Loan {
            folder: folder.into(),
            covered: covered.into(),
            access,
        });
    }

    /// The one of `moved` that holds this real path.
    pub(crate) fn move_of(&self, path: &Utf8Path) -> Option<&(Utf8PathBuf, Utf8PathBuf)> {
        self.moved
            .iter()
            .find(|(folder, _)| path.starts_with(folder))
    }

    /// Where this real path appears.
    pub(crate) fn place(&self, path: &Utf8Path) -> Utf8PathBuf {
        let moved = self
            .move_of(path)
            .and_then(|(folder, place)| Some((place, path.strip_prefix(folder).ok()?)));
        moved.map_or_else(
            || path.into(),
            |(place, rest)| place.components().chain(rest.components()).collect(),
        )
    }

    /// The same paths to read, nothing to write, and no network.
    #[must_use]
    pub fn only_reading(mut self) -> Self {
        self.read.append(&mut self.write);
        Self {
            network: false,
            terminals: false,
            tmp: None,
            loans: Vec::new(),
            ..self
        }
    }

    /// Whether it may read this real path.
    pub fn reads(&self, path: &Utf8Path) -> bool {
        (is_in(&self.read, path) || is_in(&self.write, path)) && !is_in(&self.hidden, path)
    }

    /// Whether it may write this real path.
    pub fn writes(&self, path: &Utf8Path) -> bool {
        is_in(&self.write, path) && !is_in(&self.protected, path) && !is_in(&self.hidden, path)
    }

    /// Whether it may move this real path, which it can't if that holds something protected or hidden.
    pub fn moves(&self, path: &Utf8Path) -> bool {
        self.writes(path)
            && !self
                .protected
                .iter()
                .chain(&self.hidden)
                .any(|it| it.starts_with(path))
    }

    /// Whether this real path is protected.
    pub fn protects(&self, path: &Utf8Path) -> bool {
        is_in(&self.protected, path)
    }

    /// Whether this real path is hidden.
    pub fn hides(&self, path: &Utf8Path) -> bool {
        is_in(&self.hidden, path)
    }

    /// Whether this real path is one that nothing can allow.
    pub fn is_private(&self, path: &Utf8Path) -> bool {
        self.private.iter().any(|private| path.starts_with(private))
    }

    /// Whether it may use the network.
    pub fn has_network(&self) -> bool {
        self.network
    }

    /// Whether it was allowed the user's terminals.
    pub fn has_terminals(&self) -> bool {
        self.terminals
    }

    /// Whether it could change what is at `path`, or where that leads.
    pub(crate) fn steers(&self, path: &Utf8Path) -> bool {
        let mut pending = vec![path.to_owned()];
        // Linux follows no more links than this.
        for _ in 0..40 {
            let Some(path) = pending.pop() else {
                return false;
            };
            for place in links_to(&path).chain([real_path(&path)]) {
                if is_in(&self.write, &place) {
                    return true;
                }
                pending.extend(
                    place
                        .read_link_utf8()
                        .map(|target| place.with_file_name("").join(target)),
                );
            }
        }
        true
    }

    fn parts(&mut self, path: &Utf8Path, home: Option<&Utf8Path>) -> Vec<Utf8PathBuf> {
        let mut parts = Vec::new();
        less(path, &self.private, home, &mut |named, real| {
            self.links
                .extend(links_to(named).map(|link| (link.clone(), real_path(&link))));
            parts.push(real);
        });
        parts
    }
}

/// Finds `path` without what is `private` in it, and without `home` as a whole: a folder that holds such a thing gives
/// way to its other entries. Each is given as it was named, and by its real path.
pub(crate) fn less(
    path: &Utf8Path,
    private: &[Utf8PathBuf],
    home: Option<&Utf8Path>,
    found: &mut dyn FnMut(&Utf8Path, Utf8PathBuf),
) {
    let Some(real) = path
        .is_absolute()
        .then(|| path.canonicalize_utf8().ok())
        .flatten()
    else {
        return;
    };
    if Some(&*real) == home || private.iter().any(|it| real.starts_with(it)) {
        return;
    }
    if !private
        .iter()
        .map(Utf8PathBuf::as_path)
        .chain(home)
        .any(|it| it.starts_with(&real))
    {
        return found(path, real);
    }
    for entry in path.read_dir_utf8().into_iter().flatten().flatten() {
        // A link that leads upward would never end.
        if !entry.path().is_symlink() || entry.path().is_file() {
            less(entry.path(), private, home, found);
        }
    }
}
