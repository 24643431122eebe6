//! The file of a background command's output.
//!
//! Secrets are masked before they are written. The file outlasts a process that is killed, and a later one may no
//! longer know the secrets in it.

use std::{
    fs::File,
    io::{self, Write},
};

use camino::Utf8Path;

/// At this size the file starts again, so that a chatty server can't fill the disk.
const MAX_LOG_BYTES: usize = 16 << 20;
/// How much recent output is masked together, since a secret may arrive in pieces or span lines.
const RECENT_BYTES: usize = 16 << 10;
const DROPPED_NOTE: &[u8] = b"[Earlier output was dropped, since it passed 16 MiB.]\n";

/// Gives the form in which some output may be stored.
pub(crate) type Mask<'a> = &'a dyn Fn(&[u8]) -> Vec<u8>;

pub(crate) struct Log {
    file: File,
    /// The recent output, as the command wrote it.
    recent: Vec<u8>,
    /// The masked form of `recent`, with which the file ends.
    written: Vec<u8>,
    /// Where `written` begins in the file.
    offset: usize,
}

impl Log {
    /// Opens the file at `path`, and empties it.
    pub(crate) fn open(path: &Utf8Path) -> io::Result<Self> {
        let file = File::options().append(true).open(path)?;
        file.set_len(0)?;
        Ok(Self {
            file,
            recent: Vec::new(),
            written: Vec::new(),
            offset: 0,
        })
    }

    /// Writes the file at `path` again, with `output` masked a part at a time.
    pub(crate) fn rewrite(path: &Utf8Path, output: &[u8], mask: Mask<'_>) -> io::Result<()> {
        let mut log = Self::open(path)?;
        for part in output.chunks(RECENT_BYTES) {
            log.append(part, mask)?;
        }
        Ok(())
    }

    pub(crate) fn append(&mut self, bytes: &[u8], mask: Mask<'_>) -> io::Result<()> {
        // Recent output is forgotten between lines where possible, so that no secret is cut in two.
        let last_newline = bytes.iter().rposition(|&byte| byte == b'\n');
        let (lines, unfinished_line) = bytes.split_at(last_newline.map_or(0, |index| index + 1));
        let result = self.write_masked(lines, mask);
        if self.recent.len() > RECENT_BYTES {
            self.forget_recent();
        }
        result.and(self.write_masked(unfinished_line, mask))
    }

    fn write_masked(&mut self, bytes: &[u8], mask: Mask<'_>) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.recent.extend_from_slice(bytes);
        let masked = mask(&self.recent);
        // The new bytes may complete a secret whose start is already in the file.
        if !masked.starts_with(&self.written) {
            self.file.set_len(self.offset as u64)?;
            self.written.clear();
        }
        self.file.write_all(&masked[self.written.len()..])?;
        self.written = masked;
        Ok(())
    }

    /// Makes what is in the file final, or starts the file again if it is too large.
    fn forget_recent(&mut self) {
        self.offset += self.written.len();
        self.recent.clear();
        self.written.clear();
        if self.offset > MAX_LOG_BYTES && self.file.set_len(0).is_ok() {
            let _ = self.file.write_all(DROPPED_NOTE);
            self.offset = DROPPED_NOTE.len();
        }
    }
}
