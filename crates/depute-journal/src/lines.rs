//! Reads a record line by line.

use std::{
    fs::File,
    io::{BufRead, BufReader},
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    JournalError,
    error::at,
    format::{FORMAT, Header, LOG},
};

/// A record's whole lines. One without its line end was torn, and is dropped.
pub(crate) struct Lines {
    reader: BufReader<File>,
    path: Utf8PathBuf,
    number: usize,
    /// Where the last whole line ends.
    pub(crate) length: u64,
}

impl Lines {
    fn new(folder: &Utf8Path) -> Result<Self, JournalError> {
        let path = folder.join(LOG);
        Ok(Self {
            reader: BufReader::new(File::open(&path).map_err(at(&path))?),
            path,
            number: 0,
            length: 0,
        })
    }

    pub(crate) fn open(folder: &Utf8Path) -> Result<(Header, Self), JournalError> {
        let mut lines = Self::new(folder)?;
        let unknown = || JournalError::Unknown(folder.file_name().unwrap_or_default().into());
        let header: serde_json::Value = lines.next()?.ok_or_else(unknown)?;
        lines.expect_format(header["format"].as_u64().unwrap_or_default())?;
        Ok((
            serde_json::from_value(header).map_err(|_| lines.damaged())?,
            lines,
        ))
    }

    pub(crate) fn next<T: serde::de::DeserializeOwned>(
        &mut self,
    ) -> Result<Option<T>, JournalError> {
        let mut line = Vec::new();
        self.reader
            .read_until(b'\n', &mut line)
            .map_err(at(&self.path))?;
        self.number += 1;
        match serde_json::from_slice(&line) {
            Ok(value) if line.ends_with(b"\n") => {
                self.length += line.len() as u64;
                Ok(Some(value))
            }
            _ if !line.ends_with(b"\n")
                || self.reader.fill_buf().map_err(at(&self.path))?.is_empty() =>
            {
                Ok(None)
            }
            _ => Err(self.damaged()),
        }
    }

    pub(crate) fn expect_format(&self, format: u64) -> Result<(), JournalError> {
        if format > FORMAT {
            Err(JournalError::Newer(self.path.clone(), format))
        } else {
            Ok(())
        }
    }

    pub(crate) fn damaged(&self) -> JournalError {
        JournalError::Damaged(self.path.clone(), self.number)
    }
}

pub(crate) fn header(folder: &Utf8Path) -> Result<Header, JournalError> {
    // Even a newer format's, or `last` would quietly mean an older run.
    let mut lines = Lines::new(folder)?;
    lines.next()?.ok_or_else(|| lines.damaged())
}
