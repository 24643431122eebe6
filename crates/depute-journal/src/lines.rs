//! Reads a record line by line.

use std::{
    fs::File,
    io::{BufRead, BufReader},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;

use crate::{
    JournalError,
    error::at,
    format::{FORMAT, Header, LOG},
};

/// Reads the JSON lines of a record. It drops a last line that a kill has left incomplete.
pub(crate) struct Lines {
    reader: BufReader<File>,
    path: Utf8PathBuf,
    /// The number of the line that was read last, counting from one.
    line_number: usize,
    /// The offset at which the last complete line that was read ends.
    pub(crate) length: u64,
}

impl Lines {
    fn new(folder: &Utf8Path) -> Result<Self, JournalError> {
        let path = folder.join(LOG);
        Ok(Self {
            reader: BufReader::new(File::open(&path).map_err(at(&path))?),
            path,
            line_number: 0,
            length: 0,
        })
    }

    /// Opens the record in a run's `folder`, and returns its header and the lines after that.
    pub(crate) fn open(folder: &Utf8Path) -> Result<(Header, Self), JournalError> {
        let mut lines = Self::new(folder)?;
        let Some(json) = lines.next::<serde_json::Value>()? else {
            let id = folder.file_name().unwrap_or_default();
            return Err(JournalError::Unknown(id.into()));
        };
        // The format is checked first, because a newer header may not parse.
        lines.expect_format(json["format"].as_u64().unwrap_or_default())?;
        let header = serde_json::from_value(json).map_err(|_| lines.damaged())?;
        Ok((header, lines))
    }

    /// Parses the next line, or returns `None` at the end.
    pub(crate) fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, JournalError> {
        let mut line = Vec::new();
        self.reader
            .read_until(b'\n', &mut line)
            .map_err(at(&self.path))?;
        self.line_number += 1;
        if !line.ends_with(b"\n") {
            return Ok(None);
        }
        if let Ok(value) = serde_json::from_slice(&line) {
            self.length += line.len() as u64;
            return Ok(Some(value));
        }
        let is_last_line = self.reader.fill_buf().map_err(at(&self.path))?.is_empty();
        if is_last_line {
            Ok(None)
        } else {
            Err(self.damaged())
        }
    }

    /// Fails if `format` is newer than this release can read.
    pub(crate) fn expect_format(&self, format: u64) -> Result<(), JournalError> {
        if format > FORMAT {
            return Err(JournalError::Newer(self.path.clone(), format));
        }
        Ok(())
    }

    /// The error for the line that was read last.
    pub(crate) fn damaged(&self) -> JournalError {
        JournalError::Damaged(self.path.clone(), self.line_number)
    }
}

/// Reads the header of the record in a run's `folder`.
///
/// It accepts a newer format too. If such runs weren't listed, `last` would silently mean an older one.
pub(crate) fn header(folder: &Utf8Path) -> Result<Header, JournalError> {
    let mut lines = Lines::new(folder)?;
    lines.next()?.ok_or_else(|| lines.damaged())
}
