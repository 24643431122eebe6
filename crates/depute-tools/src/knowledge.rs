//! How much of a file an agent has seen.

use std::{io, ops::Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::Utf8Path;
use depute_types::ToolContext;
use sha2::{Digest, Sha256};

pub(crate) fn digest(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha256::digest(bytes))
}

/// The context keeps it, and the record, as the digest followed by ` FROM-TO` for each part that is unseen.
pub(crate) struct Knowledge {
    pub(crate) digest: String,
    /// In bytes of the file's text.
    unseen: Vec<Range<usize>>,
}

impl Knowledge {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        let range = |word: &str| {
            word.split_once('-')
                .and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?))
        };
        Some(Self {
            digest: words.next()?.into(),
            unseen: words.map(range).collect::<Option<_>>()?,
        })
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.unseen.is_empty()
    }

    /// Notes that the agent is shown this `part` of a text of this `length`. Parts of one version add up.
    pub(crate) fn add(
        path: &Utf8Path,
        digest: String,
        (part, length): (Range<usize>, usize),
        context: &ToolContext,
    ) -> io::Result<()> {
        let earlier = context
            .seen(path)
            .as_deref()
            .and_then(Self::parse)
            .filter(|earlier| earlier.digest == digest);
        let unseen =
            earlier.map_or_else(|| Vec::from_iter(Some(0..length)), |earlier| earlier.unseen);
        let rest = unseen.into_iter().flat_map(|it| {
            [
                it.start..it.end.min(part.start),
                it.start.max(part.end)..it.end,
            ]
        });
        let rest = rest
            .filter(|it| !it.is_empty())
            .map(|it| format!(" {}-{}", it.start, it.end));
        context.note_shown(path, digest + &String::from_iter(rest))
    }
}
