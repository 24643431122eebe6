//! One version of a file, as pieces of another.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use similar::{
    DiffTag,
    algorithms::{Capture, Replace, myers},
};

/// After this the search settles for a longer delta.
const SEARCH_TIME: Duration = Duration::from_secs(1);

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

/// How many bytes the two share at their starts, and how many of the rest at their ends.
pub(crate) fn common_ends(a: &[u8], b: &[u8]) -> [usize; 2] {
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    [start, a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| a == b).count()]
}

/// Lines, or the fields of minified data.
fn parts(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| matches!(byte, b'\n' | b',')).collect()
}

impl Delta {
    /// `None` if the two have so little in common that a copy serves as well.
    pub(crate) fn between(from: &[u8], to: &[u8]) -> Option<Self> {
        let [start, end] = common_ends(from, to);
        let (old, new) = (parts(&from[start..from.len() - end]), parts(&to[start..to.len() - end]));
        let (mut pieces, mut position, mut size) = (vec![Piece::Kept([0, start])], start, 0);
        // The call that takes a choice of algorithm would compile them all.
        let (mut steps, deadline) = (Replace::new(Capture::new()), Some(Instant::now() + SEARCH_TIME));
        let Ok(()) =
            myers::diff_deadline(&mut steps, &old[..], 0..old.len(), &new[..], 0..new.len(), deadline);
        for step in steps.into_inner().into_ops() {
            let passed: usize = old[step.old_range()].iter().map(|part| part.len()).sum();
            let added =
                if step.tag() == DiffTag::Equal { None } else { Some(new[step.new_range()].concat()) };
            size += 20 + added.as_ref().map_or(0, Vec::len);
            let kept = Piece::Kept([position, position + passed]);
            pieces.push(added.map_or(kept, |bytes| Piece::New(BASE64_STANDARD.encode(bytes))));
            position += passed;
        }
        pieces.push(Piece::Kept([from.len() - end, from.len()]));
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
