//! The secrets that have been learned, and the search for them.

use std::{
    collections::HashSet,
    ops::Range,
    sync::{Arc, OnceLock},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::values::{is_in_keys, is_mixed, is_telling};

/// A long secret is looked for by pieces of this size, one every few bytes, so that a part of it is found too.
const PIECE_BYTES: usize = 12;
const STRIDE_BYTES: usize = 4;
/// A part is masked from this size on if it looks random, and from the larger one if it is all one word.
const MIN_RANDOM_PART_BYTES: usize = 15;
const MIN_PART_BYTES: usize = 24;
/// Of a longer value, such as a certificate, only so much is learned.
const MAX_VALUE_BYTES: usize = 16 << 10;

/// One text to look for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Form {
    /// A secret, as it is or encoded.
    Anywhere(String),
    /// One that is too short or too plain for that.
    AfterName { name: String, value: String },
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Known {
    /// Each with the label of its mask.
    forms: Vec<(Form, Arc<str>)>,
    seen: HashSet<Form>,
    /// Built when it is first needed.
    index: OnceLock<Option<Index>>,
}

#[derive(Debug, Clone)]
struct Index {
    searcher: AhoCorasick,
    /// For each pattern, the number of its form, and where in that it starts.
    origins: Vec<(usize, usize)>,
}

impl Known {
    /// Learns a secret that has this name.
    pub(crate) fn add_named(&mut self, name: &str, value: &str, label: &str) {
        if is_telling(value) {
            self.add(value, label)
        } else {
            self.add_after_name(name, value, label)
        }
    }

    /// Learns one that is masked only where it is assigned to its name.
    pub(crate) fn add_after_name(&mut self, name: &str, value: &str, label: &str) {
        if !name.is_empty() && !value.is_empty() {
            self.insert(
                Form::AfterName {
                    name: name.into(),
                    value: value.into(),
                },
                label,
            );
        }
    }

    /// Learns a secret with its encodings, if it is telling enough to be masked anywhere.
    pub(crate) fn add(&mut self, value: &str, label: &str) {
        let value = &value[..value.floor_char_boundary(MAX_VALUE_BYTES)];
        if !is_telling(value) || !self.insert(Form::Anywhere(value.into()), label) {
            return;
        }
        let in_url = form_urlencoded::byte_serialize(value.as_bytes()).collect();
        let in_json = value.replace('\\', "\\\\").replace('"', "\\\"");
        for encoded in [in_url, in_json].into_iter().chain(in_base64(value)) {
            self.insert(Form::Anywhere(encoded), label);
        }
    }

    /// Learns one line of a private key, which is encoded already.
    pub(crate) fn add_line(&mut self, line: &str, label: &str) {
        if is_telling(line) {
            self.insert(Form::Anywhere(line.into()), label);
        }
    }

    fn insert(&mut self, form: Form, label: &str) -> bool {
        let is_new = self.seen.insert(form.clone());
        if is_new {
            self.forms.push((form, label.into()));
            self.index = OnceLock::new();
        }
        is_new
    }

    fn build_index(&self) -> Option<Index> {
        let mut patterns = Vec::new();
        let mut origins = Vec::new();
        for (number, (form, _)) in self.forms.iter().enumerate() {
            let (text, piece) = match form {
                Form::Anywhere(text) => (text.as_bytes(), PIECE_BYTES.min(text.len())),
                Form::AfterName { name, .. } => (name.as_bytes(), name.len()),
            };
            for start in (0..=text.len() - piece).step_by(STRIDE_BYTES) {
                patterns.push(&text[start..start + piece]);
                origins.push((number, start));
            }
        }
        // This kind is the quickest to build, which counts for more here than the speed of the search.
        let searcher = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(patterns)
            .ok()?;
        Some(Index { searcher, origins })
    }

    /// Each place in `text` that gives a secret away, with its label. They may overlap.
    pub(crate) fn find(&self, text: &str) -> Vec<(Range<usize>, Arc<str>)> {
        let index = (!self.forms.is_empty()).then(|| self.index.get_or_init(|| self.build_index()));
        let Some(Index { searcher, origins }) = index.and_then(Option::as_ref) else {
            return Vec::new();
        };
        let mut places = Vec::new();
        // Each piece of one occurrence would find all of it again.
        let mut covered = HashSet::new();
        for piece in searcher.find_overlapping_iter(text) {
            let (number, offset) = origins[piece.pattern()];
            let (form, label) = &self.forms[number];
            let occurrence = (number, piece.start().wrapping_sub(offset));
            if covered.contains(&occurrence) {
                continue;
            }
            let place = match form {
                Form::Anywhere(secret) => part_around(text, piece.start(), secret, offset),
                Form::AfterName { value, .. } => value_after(text, piece.end(), value),
            };
            if place.as_ref().is_some_and(
                |place| matches!(form, Form::Anywhere(all) if all.len() == place.len()),
            ) {
                covered.insert(occurrence);
            }
            places.extend(place.map(|place| (place, label.clone())));
        }
        places
    }
}

/// What it becomes at each of the three places in a group of Base64, less the characters that depend on its neighbours.
fn in_base64(value: &str) -> impl Iterator<Item = String> {
    (0..3_usize).map(move |shift| {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..shift], value.as_bytes()].concat());
        let (start, end) = ((shift * 8).div_ceil(6), (shift + value.len()) * 8 / 6);
        encoded[start..end].to_owned()
    })
}

/// As much of `secret` as stands around `at`, where its byte `offset` is, if that is enough to tell.
fn part_around(text: &str, at: usize, secret: &str, offset: usize) -> Option<Range<usize>> {
    let (text_before, text_after) = text.as_bytes().split_at(at);
    let (secret_before, secret_after) = secret.as_bytes().split_at(offset);
    let before = text_before
        .iter()
        .rev()
        .zip(secret_before.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let after = text_after
        .iter()
        .zip(secret_after)
        .take_while(|(a, b)| a == b)
        .count();
    let place = text.ceil_char_boundary(at - before)..text.floor_char_boundary(at + after);
    let part = text.get(place.clone())?;
    // The start of an address or of a sentence tells nothing.
    let tells = |word: &str| {
        word.len() >= MIN_PART_BYTES || (word.len() >= MIN_RANDOM_PART_BYTES && is_mixed(word))
    };
    (part == secret
        || part
            .split([' ', '.', ':'])
            .any(|word| tells(word) && (is_mixed(word) || word.chars().all(is_in_keys))))
    .then_some(place)
}

/// The place of `value`, if it is what is assigned to the name that ends at `at`.
fn value_after(text: &str, at: usize, value: &str) -> Option<Range<usize>> {
    let is_filler = |c: char| " \t\"'`\\".contains(c);
    let rest = text[at..]
        .trim_start_matches(is_filler)
        .strip_prefix(['=', ':'])?
        .trim_start_matches(is_filler);
    let is_whole = !rest.strip_prefix(value)?.starts_with(char::is_alphanumeric);
    let start = text.len() - rest.len();
    is_whole.then(|| start..start + value.len())
}
