//! Tracks how much of a file an agent has read, so that it never overwrites what it hasn't seen.

use std::{collections::HashMap, fmt, io, ops::Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{RunId, ToolContext};
use sha2::{Digest, Sha256};

/// The SHA-256 of a file's content, in Base64. It identifies one version of the file.
pub(crate) fn digest(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha256::digest(bytes))
}

/// Which parts of one version of a file an agent has read.
///
/// Its only text form is the [stored](Self::to_stored) one, which no other module looks into.
#[derive(Debug, PartialEq, Eq)]
struct ReadCoverage {
    digest: String,
    /// Byte ranges of the file's decoded text.
    unread: Vec<Range<usize>>,
}

impl ReadCoverage {
    /// The coverage of an agent that knows all of the version with this digest.
    fn complete(digest: String) -> Self {
        Self {
            digest,
            unread: Vec::new(),
        }
    }

    /// The coverage of an agent that has read none of a text of `length` bytes.
    fn empty(digest: String, length: usize) -> Self {
        let whole_text = 0..length;
        Self {
            digest,
            unread: vec![whole_text],
        }
    }

    /// The form that the [`ToolContext`] and the run's record keep: the digest, followed by ` START-END` for each
    /// unread range. Older records must keep opening, so it can't change.
    fn to_stored(&self) -> String {
        let mut words = vec![self.digest.clone()];
        for range in &self.unread {
            words.push(format!("{}-{}", range.start, range.end));
        }
        words.join(" ")
    }

    fn from_stored(stored: &str) -> Option<Self> {
        let parse_range = |word: &str| {
            let (start, end) = word.split_once('-')?;
            Some(start.parse().ok()?..end.parse().ok()?)
        };
        let mut words = stored.split(' ');
        Some(Self {
            digest: words.next()?.into(),
            unread: words.map(parse_range).collect::<Option<_>>()?,
        })
    }

    fn mark_read(&mut self, read: &Range<usize>) {
        let mut remaining = Vec::new();
        for unread in &self.unread {
            let before = unread.start..unread.end.min(read.start);
            let after = unread.start.max(read.end)..unread.end;
            remaining.extend([before, after]);
        }
        remaining.retain(|range| !range.is_empty());
        self.unread = remaining;
    }
}

/// Notes that the agent is shown the `shown` range of a file's text, which is `length` bytes long.
///
/// The ranges of one version add up. Reading another version starts afresh.
pub(crate) fn note_read(
    path: &Utf8Path,
    content: &[u8],
    shown: &Range<usize>,
    length: usize,
    context: &ToolContext,
) -> io::Result<()> {
    let digest = digest(content);
    let earlier = context
        .seen(path)
        .as_deref()
        .and_then(ReadCoverage::from_stored);
    let mut coverage = match earlier {
        Some(earlier) if earlier.digest == digest => earlier,
        _ => ReadCoverage::empty(digest, length),
    };
    coverage.mark_read(shown);
    context.note_shown(path, coverage.to_stored())
}

/// Notes that the agent knows all of the version of a file that has this digest, as after writing it.
pub(crate) fn note_fully_known(
    path: &Utf8Path,
    digest: String,
    context: &ToolContext,
) -> io::Result<()> {
    context.note_seen(path, ReadCoverage::complete(digest).to_stored())
}

/// The latest write of a file tool to each file of one folder, by the file's path in the project.
pub(crate) type LastWrites = HashMap<Utf8PathBuf, LastWrite>;

/// The latest write of a file tool to some file.
#[derive(Debug)]
pub(crate) struct LastWrite {
    author: Author,
    /// The digest of what was written.
    digest: String,
}

impl LastWrite {
    pub(crate) fn new(context: &ToolContext, digest: String) -> Self {
        let author = Author {
            agent: context.agent.clone(),
            run: context.run.clone(),
        };
        Self { author, digest }
    }
}

/// The agent that wrote a file.
#[derive(Debug, Clone)]
pub(crate) struct Author {
    agent: String,
    run: RunId,
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the agent `{}` ({})", self.agent, self.run)
    }
}

/// Why an agent doesn't know all that a file now holds. The messages are for that agent.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StaleReason {
    #[error("it exists, and you haven't read it")]
    NeverRead,
    #[error("{0} wrote it, and you haven't read it")]
    WrittenByAgent(Author),
    #[error("you haven't read all of it as it is now")]
    PartlyRead,
    #[error("{0} changed it since you read it")]
    ChangedByAgent(Author),
    #[error("a command or a person changed it since you read it")]
    ChangedByOther,
}

/// Why the agent doesn't know all of the file's present `content`, or `None` if it does.
pub(crate) fn stale_reason(
    path: &Utf8Path,
    content: &[u8],
    last_write: Option<&LastWrite>,
    context: &ToolContext,
) -> Option<StaleReason> {
    let digest = digest(content);
    // If the digests differ, somebody has changed the file after that write.
    let last_write = last_write.filter(|write| write.digest == digest);
    let author = last_write.map(|write| write.author.clone());

    let Some(coverage) = context
        .known(path)
        .as_deref()
        .and_then(ReadCoverage::from_stored)
    else {
        return Some(author.map_or(StaleReason::NeverRead, StaleReason::WrittenByAgent));
    };
    if !coverage.unread.is_empty() {
        return Some(StaleReason::PartlyRead);
    }
    if coverage.digest != digest {
        return Some(author.map_or(StaleReason::ChangedByOther, StaleReason::ChangedByAgent));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::ReadCoverage;

    #[test]
    fn coverage_is_stored_as_the_digest_and_the_unread_ranges() {
        let mut coverage = ReadCoverage::empty("abc=".into(), 30);
        coverage.mark_read(&(10..20));
        assert_eq!(coverage.to_stored(), "abc= 0-10 20-30");
        assert_eq!(ReadCoverage::from_stored("abc= 0-10 20-30"), Some(coverage));
    }

    #[test]
    fn a_bare_digest_is_complete_coverage() {
        assert_eq!(
            ReadCoverage::from_stored("abc="),
            Some(ReadCoverage::complete("abc=".into()))
        );
    }
}
