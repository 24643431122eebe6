//! Tells the commands that are running, in any process, which writes were Depute's own. Their guard would otherwise put
//! those back. Shared by Depute's crates, and no part of the API.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    time::{SystemTime, UNIX_EPOCH},
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Sandbox, ScratchFolder, real_path};

/// Control files are small, and only they matter.
const MAX_BYTES: u64 = 8 << 20;
const EXTENSION: &str = "written";

/// A folder that no command can reach. It has an [`Inbox`] for each process that is running commands.
#[derive(Debug, Clone)]
pub struct OwnWrites(Utf8PathBuf);

/// Some writes in progress. No inbox is read until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct Writing<'a> {
    folder: &'a Utf8Path,
    _turn: Option<File>,
}

/// Receives a note of each write for as long as it lives.
#[derive(Debug)]
pub struct Inbox(ScratchFolder);

/// A real path, and the [content](crate::Entry::content) that a write left there.
pub type Written = (Utf8PathBuf, Option<(Vec<u8>, u32)>);

impl OwnWrites {
    /// The folder is made by the first inbox.
    pub fn new(folder: impl Into<Utf8PathBuf>) -> Self {
        Self(folder.into())
    }

    /// Comes before the writes.
    pub fn begin(&self) -> Writing<'_> {
        Writing {
            folder: &self.0,
            _turn: turn(&self.0, File::lock_shared),
        }
    }

    /// Opens an inbox.
    pub fn listen(&self) -> io::Result<Inbox> {
        ScratchFolder::remove_abandoned(&self.0);
        ScratchFolder::new(&self.0).map(Inbox)
    }
}

/// Some file systems have no locks, and the notes still count there.
fn turn(folder: &Utf8Path, lock: fn(&File) -> io::Result<()>) -> Option<File> {
    File::open(folder)
        .ok()
        .filter(|folder| lock(folder).is_ok())
}

fn entries(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    folder
        .read_dir_utf8()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.into_path())
        .collect()
}

impl Writing<'_> {
    /// Comes after this absolute path was written or removed. Without its note, a write would be put back and kept, so
    /// a failure here loses nothing.
    pub fn note(&self, path: &Utf8Path) {
        let inboxes = entries(self.folder);
        let Some((folder, name)) = path
            .parent()
            .zip(path.file_name())
            .filter(|_| !inboxes.is_empty())
        else {
            return;
        };
        // A write through a link changes the file that it leads to.
        let places = BTreeSet::from([real_path(folder).join(name), real_path(path)]);
        for note in places.iter().filter_map(|place| note_of(place)) {
            let moment = SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_nanos();
            for inbox in &inboxes {
                let _ = fs::write(
                    inbox.join(format!("{moment:030}-{}.{EXTENSION}", std::process::id())),
                    &note,
                );
            }
        }
    }
}

/// The path, the mode unless there is no file, and the bytes, with a zero byte between them.
fn note_of(real: &Utf8Path) -> Option<Vec<u8>> {
    let entry = Sandbox::new("/")
        .ok()?
        .entry(real.strip_prefix("/").ok()?)
        .ok()?;
    let (bytes, mode) = entry.content(MAX_BYTES).ok()?.unzip();
    let mode = mode.map(|mode| mode.to_string()).unwrap_or_default();
    Some(
        [
            real.as_str().as_bytes(),
            mode.as_bytes(),
            &bytes.unwrap_or_default(),
        ]
        .join(&0),
    )
}

fn parse(note: &[u8]) -> Option<Written> {
    let mut parts = note.splitn(3, |&byte| byte == 0);
    let path = str::from_utf8(parts.next()?).ok()?;
    let mode = str::from_utf8(parts.next()?).ok()?.parse().ok();
    let bytes = parts.next()?;
    Some((path.into(), mode.map(|mode| (bytes.to_vec(), mode))))
}

impl Inbox {
    /// Takes over the inbox at `path`, if its process has died.
    pub fn claim(path: &Utf8Path) -> Option<Self> {
        ScratchFolder::claim(path).map(Self)
    }

    /// Its folder.
    pub fn path(&self) -> &Utf8Path {
        self.0.path()
    }

    /// The writes since this was last called, in order. No further write begins while the file that comes with them is open.
    pub fn take(&self) -> (Vec<Written>, Option<File>) {
        let turn = self
            .0
            .path()
            .parent()
            .and_then(|folder| turn(folder, File::lock));
        let mut notes = entries(self.0.path());
        notes.retain(|note| note.extension() == Some(EXTENSION));
        notes.sort();
        let mut written = Vec::new();
        for note in notes {
            written.extend(fs::read(&note).ok().and_then(|bytes| parse(&bytes)));
            let _ = fs::remove_file(note);
        }
        (written, turn)
    }
}
