//! Tells other processes which writes were Depute's own.
//!
//! After a command, a guard reverts any change to a control file. Depute itself may have changed
//! one meanwhile, perhaps in another process. So each guard has an inbox, and each writer leaves a
//! note in every inbox.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    time::{SystemTime, UNIX_EPOCH},
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Sandbox, ScratchFolder, real_path};

/// A larger file gets no note. Only control files matter, and they are small.
const MAX_FILE_BYTES: u64 = 8 << 20;
const NOTE_EXTENSION: &str = "written";

/// Lets processes announce their writes to those that are watching a command for changes.
///
/// It is a folder with an [`Inbox`] for each watching process. Keep it out of every command's reach.
#[derive(Debug, Clone)]
pub struct OwnWrites {
    folder: Utf8PathBuf,
}

/// Some writes in progress. No [`Inbox`] is read until this is dropped.
#[derive(Debug)]
#[must_use]
pub struct Writing<'a> {
    folder: &'a Utf8Path,
    _shared_lock: Option<File>,
}

/// Receives a note of each announced write, for as long as it lives.
#[derive(Debug)]
pub struct Inbox {
    folder: ScratchFolder,
}

/// A real path, and the [content](crate::Entry::content) that a write left there.
pub type Written = (Utf8PathBuf, Option<(Vec<u8>, u32)>);

impl OwnWrites {
    /// Uses `folder`, which is made when the first inbox is opened.
    pub fn new(folder: impl Into<Utf8PathBuf>) -> Self {
        Self {
            folder: folder.into(),
        }
    }

    /// Begins some writes. Call [`Writing::note`] after each.
    pub fn begin(&self) -> Writing<'_> {
        Writing {
            folder: &self.folder,
            _shared_lock: lock_folder(&self.folder, File::lock_shared),
        }
    }

    /// Opens an inbox, and removes those of processes that have died.
    pub fn listen(&self) -> io::Result<Inbox> {
        ScratchFolder::remove_abandoned(&self.folder);
        let folder = ScratchFolder::new(&self.folder)?;
        Ok(Inbox { folder })
    }
}

impl Writing<'_> {
    /// Tells every inbox that the absolute `path` was just written or removed.
    ///
    /// Failures are ignored. A write without a note is reverted but saved, so nothing is lost.
    pub fn note(&self, path: &Utf8Path) {
        let inboxes = list(self.folder);
        if inboxes.is_empty() {
            return;
        }
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return;
        };
        // If `path` is a link, the write either replaced it or changed the file that it leads to.
        let changed = BTreeSet::from([real_path(folder).join(name), real_path(path)]);
        for note in changed.iter().filter_map(|real| encode_note(real)) {
            let note_name = new_note_name();
            for inbox in &inboxes {
                let _ = fs::write(inbox.join(&note_name), &note);
            }
        }
    }
}

impl Inbox {
    /// Takes over the inbox at `path`, if its process has died.
    pub fn claim(path: &Utf8Path) -> Option<Self> {
        let folder = ScratchFolder::claim(path)?;
        Some(Self { folder })
    }

    /// The inbox's folder.
    pub fn path(&self) -> &Utf8Path {
        self.folder.path()
    }

    /// Empties the inbox, and returns its writes in order.
    ///
    /// They come with a lock. No further write begins while that file is open.
    pub fn take(&self) -> (Vec<Written>, Option<File>) {
        let lock = self
            .path()
            .parent()
            .and_then(|all_inboxes| lock_folder(all_inboxes, File::lock));
        let mut notes = list(self.path());
        notes.retain(|note| note.extension() == Some(NOTE_EXTENSION));
        notes.sort();

        let mut writes = Vec::new();
        for note in notes {
            if let Ok(bytes) = fs::read(&note)
                && let Some(written) = decode_note(&bytes)
            {
                writes.push(written);
            }
            let _ = fs::remove_file(note);
        }
        (writes, lock)
    }
}

/// Failing to lock is no error: some file systems have no locks, and the notes still count there.
fn lock_folder(folder: &Utf8Path, lock: fn(&File) -> io::Result<()>) -> Option<File> {
    let handle = File::open(folder).ok()?;
    lock(&handle).ok()?;
    Some(handle)
}

fn list(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(entries) = folder.read_dir_utf8() else {
        return Vec::new();
    };
    entries.flatten().map(|entry| entry.into_path()).collect()
}

/// A file name that sorts after those of earlier notes.
fn new_note_name() -> String {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    format!(
        "{:030}-{}.{NOTE_EXTENSION}",
        now.as_nanos(),
        std::process::id()
    )
}

/// A note holds the path, the mode and the bytes, separated by zero bytes. A removal has no mode.
fn encode_note(real: &Utf8Path) -> Option<Vec<u8>> {
    let everything = Sandbox::new("/").ok()?;
    let entry = everything.entry(real.strip_prefix("/").ok()?).ok()?;
    let (bytes, mode) = match entry.content(MAX_FILE_BYTES).ok()? {
        Some((bytes, mode)) => (bytes, mode.to_string()),
        None => (Vec::new(), String::new()),
    };
    Some([real.as_str().as_bytes(), mode.as_bytes(), &bytes].join(&0))
}

fn decode_note(note: &[u8]) -> Option<Written> {
    let mut fields = note.splitn(3, |&byte| byte == 0);
    let path = str::from_utf8(fields.next()?).ok()?;
    let mode = str::from_utf8(fields.next()?).ok()?.parse().ok();
    let bytes = fields.next()?;
    Some((path.into(), mode.map(|mode| (bytes.to_vec(), mode))))
}
