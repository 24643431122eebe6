//! Reads many blobs, in bounded memory.

use std::collections::HashSet;

use crate::{error::Error, folder::GitFolder};

/// Blobs are fetched in batches of about this size.
const BATCH_BYTES: u64 = 16 << 20;

struct Blob<'a> {
    object: &'a str,
    size: u64,
}

impl GitFolder {
    /// Calls `visit` once with the name and the content of each of these blobs that exists, in order.
    ///
    /// A blob that would bring the total beyond `max_bytes` is skipped. Returns whether none was.
    pub fn for_each_blob(
        &self,
        objects: &[&str],
        max_bytes: u64,
        mut visit: impl FnMut(&str, &[u8]),
    ) -> Result<bool, Error> {
        let command = self.command(&["cat-file", "--batch-check=%(objectname) %(objectsize)"]);
        let listing = self.output(command, objects.join("\n").as_bytes())?;
        let listing = String::from_utf8_lossy(&listing);

        let mut seen = HashSet::new();
        let mut bytes_left = max_bytes;
        let mut is_complete = true;
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        for blob in listing.lines().filter_map(parse_blob) {
            if !seen.insert(blob.object) {
                continue;
            }
            if blob.size > bytes_left {
                is_complete = false;
                continue;
            }
            bytes_left -= blob.size;
            batch_bytes += blob.size;
            batch.push(blob);
            if batch_bytes >= BATCH_BYTES {
                self.read_batch(&batch, &mut visit)?;
                batch.clear();
                batch_bytes = 0;
            }
        }
        if !batch.is_empty() {
            self.read_batch(&batch, &mut visit)?;
        }
        Ok(is_complete)
    }

    fn read_batch(
        &self,
        blobs: &[Blob<'_>],
        visit: &mut impl FnMut(&str, &[u8]),
    ) -> Result<(), Error> {
        let objects: Vec<&str> = blobs.iter().map(|blob| blob.object).collect();
        let command = self.command(&["cat-file", "--batch=%(objectname)"]);
        let output = self.output(command, objects.join("\n").as_bytes())?;
        // Each blob is a line with its name, then its content, then a line break.
        let mut position = 0;
        for blob in blobs {
            let start = position + blob.object.len() + 1;
            let end = start + blob.size as usize;
            let Some(content) = output.get(start..end) else {
                return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
            };
            visit(blob.object, content);
            position = end + 1;
        }
        Ok(())
    }
}

/// Parses a line `OBJECT SIZE`. The line of a missing object has no size.
fn parse_blob(line: &str) -> Option<Blob<'_>> {
    let (object, size) = line.split_once(' ')?;
    let size = size.parse().ok()?;
    Some(Blob { object, size })
}
