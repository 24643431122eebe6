//! One version of a file, as pieces of another.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use depute_diff::{common_ends, compare};
use gix_imara_diff::{Hunk, InternedInput};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Delta(Vec<Piece>);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    /// From and to.
    Kept([usize; 2]),
    /// In Base64.
    New(String),
}

/// Lines, or the fields of minified data.
fn parts(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| matches!(byte, b'\n' | b','))
}

impl Delta {
    /// `None` if the two have so little in common that a copy serves as well.
    pub(crate) fn between(from: &[u8], to: &[u8]) -> Option<Self> {
        let [start, end] = common_ends(from, to);
        let mut input = InternedInput::default();
        input.update_before(parts(&from[start..from.len() - end]));
        input.update_after(parts(&to[start..to.len() - end]));
        let old_length = |parts: Range<u32>| -> usize {
            parts
                .map(|part| input.interner[input.before[part as usize]].len())
                .sum()
        };
        let (mut pieces, mut size) = (Vec::new(), 0);
        // Where the piece that is being kept begins, and how far the parts have been measured.
        let (mut kept_from, mut position, mut part) = (0, start, 0);
        for Hunk { before, after } in compare(&input).hunks() {
            position += old_length(part..before.start);
            pieces.push(Piece::Kept([kept_from, position]));
            let added = after.flat_map(|part| input.interner[input.after[part as usize]]);
            let added = Vec::from_iter(added.copied());
            size += 40 + added.len();
            pieces.push(Piece::New(BASE64_STANDARD.encode(added)));
            part = before.end;
            position += old_length(before);
            kept_from = position;
        }
        pieces.push(Piece::Kept([kept_from, from.len()]));
        (size < to.len() / 2).then_some(Self(pieces))
    }

    /// `None` if it wasn't made for `from`.
    pub(crate) fn apply(&self, from: &[u8]) -> Option<Vec<u8>> {
        let mut to = Vec::with_capacity(from.len());
        for piece in &self.0 {
            match piece {
                Piece::Kept([start, end]) => to.extend(from.get(*start..*end)?),
                Piece::New(text) => BASE64_STANDARD.decode_vec(text, &mut to).ok()?,
            }
        }
        Some(to)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_delta_gives_back_the_exact_bytes(edges in ["[ab,\n]{0,12}"; 4], middle in "[ab,\n]{2000}") {
            let [a, b, c, d] = edges;
            let (from, to) = (format!("{a}{middle}{b}"), format!("{c}{middle}{d}"));
            let delta = Delta::between(from.as_bytes(), to.as_bytes()).unwrap();
            prop_assert_eq!(delta.apply(from.as_bytes()).unwrap(), to.as_bytes());
        }
    }
}
