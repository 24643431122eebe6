//! Describes one version of a file in terms of another.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use depute_diff::{common_ends, compare};
use gix_imara_diff::InternedInput;
use serde::{Deserialize, Serialize};

/// Roughly the bytes of JSON that a hunk takes, apart from its new text.
const HUNK_OVERHEAD_BYTES: usize = 40;

/// The pieces that, one after another, make up the new version.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Delta(Vec<Piece>);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    /// The old version's bytes from the first offset up to the second.
    Kept([usize; 2]),
    /// New bytes, in Base64.
    New(String),
}

impl Delta {
    /// Returns `None` if the versions have so little in common that a whole copy serves as well.
    pub(crate) fn between(old: &[u8], new: &[u8]) -> Option<Self> {
        let [prefix, suffix] = common_ends(old, new);
        let mut input = InternedInput::default();
        input.update_before(tokenize(&old[prefix..old.len() - suffix]));
        input.update_after(tokenize(&new[prefix..new.len() - suffix]));
        let old_length = |tokens: Range<u32>| -> usize {
            tokens
                .map(|index| input.interner[input.before[index as usize]].len())
                .sum()
        };
        let new_bytes = |tokens: Range<u32>| -> Vec<u8> {
            tokens
                .flat_map(|index| input.interner[input.after[index as usize]])
                .copied()
                .collect()
        };

        let mut pieces = Vec::new();
        let mut size = 0;
        // The offset in `old` at which the next kept piece begins.
        let mut kept_start = 0;
        // The first old token after the last hunk, and its offset in `old`.
        let mut token = 0;
        let mut offset = prefix;
        for hunk in compare(&input).hunks() {
            offset += old_length(token..hunk.before.start);
            pieces.push(Piece::Kept([kept_start, offset]));

            let added = new_bytes(hunk.after);
            size += HUNK_OVERHEAD_BYTES + added.len();
            pieces.push(Piece::New(BASE64_STANDARD.encode(added)));

            token = hunk.before.end;
            offset += old_length(hunk.before);
            kept_start = offset;
        }
        pieces.push(Piece::Kept([kept_start, old.len()]));
        (size < new.len() / 2).then_some(Self(pieces))
    }

    /// Returns the new version, or `None` if the delta doesn't fit `old`.
    pub(crate) fn apply(&self, old: &[u8]) -> Option<Vec<u8>> {
        let mut new = Vec::with_capacity(old.len());
        for piece in &self.0 {
            match piece {
                Piece::Kept([start, end]) => new.extend(old.get(*start..*end)?),
                Piece::New(text) => BASE64_STANDARD.decode_vec(text, &mut new).ok()?,
            }
        }
        Some(new)
    }
}

/// Splits bytes into lines, and at commas, so that minified data has tokens too.
fn tokenize(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| matches!(byte, b'\n' | b','))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_delta_gives_back_the_exact_bytes(ends in ["[ab,\n]{0,12}"; 4], middle in "[ab,\n]{2000}") {
            let [old_start, old_end, new_start, new_end] = ends;
            let old = format!("{old_start}{middle}{old_end}");
            let new = format!("{new_start}{middle}{new_end}");
            let delta = Delta::between(old.as_bytes(), new.as_bytes()).unwrap();
            prop_assert_eq!(delta.apply(old.as_bytes()).unwrap(), new.as_bytes());
        }
    }
}
