//! The secrets that have been learned, and the search for them.

use std::{collections::HashSet, ops::Range, sync::OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::{
    values::{is_distinctive, is_key_char, looks_random},
    wrapped::wrapped_blocks,
};

/// A long secret is looked for by fragments of this size, so that a part of it is found too.
const FRAGMENT_BYTES: usize = 12;
/// The distance between the starts of two fragments.
const FRAGMENT_STRIDE: usize = 4;
/// A part of a secret is masked from this size on, if it looks random.
const MIN_RANDOM_PART_BYTES: usize = 15;
/// A part of a secret is masked from this size on, if it is all one word.
const MIN_WORD_PART_BYTES: usize = 24;
/// Of a longer value, such as a certificate, only so much is learned.
const MAX_VALUE_BYTES: usize = 16 << 10;

/// One text to look for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Needle {
    /// A secret, as it is or encoded, which is masked wherever it stands.
    Anywhere(String),
    /// A short or plain secret, which is masked only where it is assigned to its name.
    AfterName { name: String, value: String },
}

/// A place in a text that shows a secret.
pub(crate) struct Occurrence<'a> {
    pub(crate) range: Range<usize>,
    /// The label of its mask.
    pub(crate) label: &'a str,
}

#[derive(Debug, Default)]
pub(crate) struct KnownSecrets {
    /// Each needle, with the label of its mask.
    needles: Vec<(Needle, String)>,
    seen: HashSet<Needle>,
    /// Built by the first search after a change.
    index: OnceLock<Option<Index>>,
}

#[derive(Debug)]
struct Index {
    searcher: AhoCorasick,
    /// What each of the searcher's patterns is.
    fragments: Vec<Fragment>,
}

#[derive(Debug, Clone, Copy)]
struct Fragment {
    /// The index of the needle that it is cut from.
    needle: usize,
    /// Where it starts in that needle.
    offset: usize,
}

impl KnownSecrets {
    /// Learns a secret that has this name, however short or plain it is.
    pub(crate) fn add_named(&mut self, name: &str, value: &str, label: &str) {
        if is_distinctive(value) {
            self.add(value, label);
        } else {
            self.add_after_name(name, value, label);
        }
    }

    /// Learns a secret that is masked only where it is assigned to its name.
    pub(crate) fn add_after_name(&mut self, name: &str, value: &str, label: &str) {
        if !name.is_empty() && !value.is_empty() {
            let needle = Needle::AfterName {
                name: name.into(),
                value: value.into(),
            };
            self.insert(needle, label);
        }
    }

    /// Learns a secret with its encodings, if it is distinctive enough to be masked anywhere.
    pub(crate) fn add(&mut self, value: &str, label: &str) {
        let value = &value[..value.floor_char_boundary(MAX_VALUE_BYTES)];
        if !is_distinctive(value) {
            return;
        }
        let is_new = self.insert(Needle::Anywhere(value.into()), label);
        if !is_new {
            return;
        }
        let in_url = form_urlencoded::byte_serialize(value.as_bytes()).collect();
        let in_json = value.replace('\\', "\\\\").replace('"', "\\\"");
        for encoded in [in_url, in_json].into_iter().chain(base64_forms(value)) {
            self.insert(Needle::Anywhere(encoded), label);
        }
    }

    /// Learns one line of a private key, without encodings, since it is encoded already.
    pub(crate) fn add_key_line(&mut self, line: &str, label: &str) {
        if is_distinctive(line) {
            self.insert(Needle::Anywhere(line.into()), label);
        }
    }

    /// Returns whether the needle is new.
    fn insert(&mut self, needle: Needle, label: &str) -> bool {
        let is_new = self.seen.insert(needle.clone());
        if is_new {
            self.needles.push((needle, label.into()));
            self.index = OnceLock::new();
        }
        is_new
    }

    fn build_index(&self) -> Option<Index> {
        if self.needles.is_empty() {
            return None;
        }
        let mut patterns = Vec::new();
        let mut fragments = Vec::new();
        for (index, (needle, _)) in self.needles.iter().enumerate() {
            let (text, length) = match needle {
                Needle::Anywhere(secret) => (secret.as_bytes(), FRAGMENT_BYTES.min(secret.len())),
                Needle::AfterName { name, .. } => (name.as_bytes(), name.len()),
            };
            for offset in (0..=text.len() - length).step_by(FRAGMENT_STRIDE) {
                patterns.push(&text[offset..offset + length]);
                fragments.push(Fragment {
                    needle: index,
                    offset,
                });
            }
        }
        // This kind is the quickest to build, which counts for more here than the speed of the search.
        let searcher = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(patterns)
            .ok()?;
        Some(Index {
            searcher,
            fragments,
        })
    }

    /// Each place in `text` that gives a secret away. The places may overlap.
    pub(crate) fn find(&self, text: &str) -> Vec<Occurrence<'_>> {
        let mut occurrences = self.find_unbroken(text);
        for block in wrapped_blocks(text) {
            for Occurrence { range, label } in self.find_unbroken(&block.joined) {
                let ranges = block.ranges_in_text(range).into_iter();
                occurrences.extend(ranges.map(|range| Occurrence { range, label }));
            }
        }
        occurrences
    }

    /// The places that show a secret, or a long part of one, with nothing in between.
    fn find_unbroken(&self, text: &str) -> Vec<Occurrence<'_>> {
        let Some(index) = self.index.get_or_init(|| self.build_index()) else {
            return Vec::new();
        };
        let mut occurrences = Vec::new();
        // Each fragment of a whole secret would otherwise find all of it again.
        let mut found_whole = HashSet::new();
        for hit in index.searcher.find_overlapping_iter(text) {
            let fragment = index.fragments[hit.pattern()];
            let needle_and_start = (fragment.needle, hit.start().wrapping_sub(fragment.offset));
            if found_whole.contains(&needle_and_start) {
                continue;
            }
            let (needle, label) = &self.needles[fragment.needle];
            let range = match needle {
                Needle::Anywhere(secret) => {
                    revealing_part(text, hit.start(), secret, fragment.offset)
                }
                Needle::AfterName { value, .. } => assigned_value(text, hit.end(), value),
            };
            let Some(range) = range else {
                continue;
            };
            if matches!(needle, Needle::Anywhere(secret) if secret.len() == range.len()) {
                found_whole.insert(needle_and_start);
            }
            occurrences.push(Occurrence { range, label });
        }
        occurrences
    }
}

/// How `value` appears within a longer Base64 text, at each of the three offsets in a group.
///
/// The characters that also depend on the neighbouring bytes are left out.
fn base64_forms(value: &str) -> [String; 3] {
    [0, 1, 2].map(|offset: usize| {
        let padded = [&[0; 2][..offset], value.as_bytes()].concat();
        let start = (offset * 8).div_ceil(6);
        let end = padded.len() * 8 / 6;
        BASE64_STANDARD_NO_PAD.encode(padded)[start..end].to_owned()
    })
}

/// Extends a hit as far as `text` agrees with `secret`, and returns that range if it gives enough away.
///
/// The byte `at` of the text corresponds to the byte `offset` of the secret.
fn revealing_part(text: &str, at: usize, secret: &str, offset: usize) -> Option<Range<usize>> {
    let (text_before, text_after) = text.as_bytes().split_at(at);
    let (secret_before, secret_after) = secret.as_bytes().split_at(offset);
    let before = common_length(text_before.iter().rev(), secret_before.iter().rev());
    let after = common_length(text_after.iter(), secret_after.iter());
    let range = text.ceil_char_boundary(at - before)..text.floor_char_boundary(at + after);
    let part = text.get(range.clone())?;
    // The start of an address or of a sentence reveals nothing, so one word of it must.
    let reveals = part == secret || part.split([' ', '.', ':']).any(is_revealing_word);
    reveals.then_some(range)
}

fn common_length<'a>(
    one: impl Iterator<Item = &'a u8>,
    other: impl Iterator<Item = &'a u8>,
) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).count()
}

fn is_revealing_word(word: &str) -> bool {
    (word.len() >= MIN_RANDOM_PART_BYTES && looks_random(word))
        || (word.len() >= MIN_WORD_PART_BYTES && word.chars().all(is_key_char))
}

/// The range of `value`, if it is what is assigned to the name that ends at `name_end`.
fn assigned_value(text: &str, name_end: usize, value: &str) -> Option<Range<usize>> {
    let is_filler = |c: char| " \t\"'`\\".contains(c);
    let after_name = &text[name_end..];
    let after_filler = after_name.trim_start_matches(is_filler);
    let assigned = match after_filler.strip_prefix(['=', ':']) {
        Some(rest) => rest.trim_start_matches(is_filler),
        // A `.netrc` has only a space between the two.
        None if after_name.starts_with([' ', '\t']) => after_filler,
        None => return None,
    };
    let after_value = assigned.strip_prefix(value)?;
    if after_value.starts_with(char::is_alphanumeric) {
        return None;
    }
    let start = text.len() - assigned.len();
    Some(start..start + value.len())
}
