//! Finds what `HEAD` names in a repository that keeps its refs in tables, without running git.
//!
//! A table starts with a block of refs in the order of their names, so `HEAD` comes before all of
//! `refs/`. The format is in git's `Documentation/technical/reftable.adoc`.

use camino::Utf8Path;

use crate::small_file;

/// The kinds of value that a record can have.
const DELETED: usize = 0;
const OBJECT: usize = 1;
const PEELED_TAG: usize = 2;
const SYMBOLIC: usize = 3;

/// What one table says of `HEAD`.
enum Head {
    /// It names the ref with this full name.
    Symbolic(String),
    Detached,
}

/// The full name of the ref that `HEAD` names, in the git folder of one working tree.
pub(crate) fn head(git_folder: &Utf8Path) -> Option<String> {
    let folder = git_folder.join("reftable");
    let tables = small_file::text(&folder.join("tables.list"))?;
    // The latest table is listed last, and has only what changed.
    let head = tables
        .lines()
        .rev()
        .filter(|name| !name.contains('/'))
        .find_map(|name| head_in(&small_file::bytes(&folder.join(name))?))?;
    match head {
        Head::Symbolic(name) => Some(name),
        Head::Detached => None,
    }
}

fn head_in(table: &[u8]) -> Option<Head> {
    let mut reader = Reader(table.strip_prefix(b"REFT")?);
    let version = reader.take(1)?;
    // The size of a block, and the first and last number of an update.
    reader.take(3 + 8 + 8)?;
    let is_sha256 = version == [2] && reader.take(4)? == b"s256";
    let object_bytes = if is_sha256 { 32 } else { 20 };
    if reader.take(1)? != b"r" {
        return None;
    }
    // The length of the block.
    reader.take(3)?;

    let mut name = Vec::new();
    while name.as_slice() < b"HEAD".as_slice() {
        // A name shares its start with the one before.
        name.truncate(reader.number()?);
        let length_and_kind = reader.number()?;
        name.extend(reader.take(length_and_kind >> 3)?);
        // The number of the update.
        reader.number()?;
        let kind = length_and_kind & 0b111;
        let value_bytes = match kind {
            DELETED => 0,
            OBJECT => object_bytes,
            PEELED_TAG => 2 * object_bytes,
            SYMBOLIC => reader.number()?,
            _ => return None,
        };
        let value = reader.take(value_bytes)?;
        if name == b"HEAD" && kind == SYMBOLIC {
            return Some(Head::Symbolic(String::from_utf8_lossy(value).into_owned()));
        }
    }
    (name == b"HEAD").then_some(Head::Detached)
}

/// The bytes that have yet to be read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(count)?;
        self.0 = rest;
        Some(taken)
    }

    /// Reads a number of seven bits a byte. A byte whose top bit is set has another after it.
    fn number(&mut self) -> Option<usize> {
        let mut number = 0_usize;
        loop {
            let byte = *self.take(1)?.first()?;
            number |= usize::from(byte & 0x7f);
            if byte & 0x80 == 0 {
                return Some(number);
            }
            number = number.checked_add(1)?.checked_mul(0x80)?;
        }
    }
}
