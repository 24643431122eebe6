//! What timing and the choice of model have decided in a run. A replay needs it to take the same course.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ModelSpec;

/// Even the smallest window gets results of this size.
const MIN_RESULT_BYTES: usize = 1000;

/// What an agent's tool results may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResultBounds {
    /// The length of a page, past which a result is cut.
    pub max_bytes: usize,
    /// Whether they may hold images.
    pub images: bool,
}

impl ResultBounds {
    /// The most that any result may hold.
    pub const MAX_BYTES: usize = 32_000;

    /// The bounds that suit a model. A result may take an eighth of its window, at four bytes a token.
    pub fn of(model: &ModelSpec) -> Self {
        let bytes = model.context_window as usize / 2;
        Self {
            max_bytes: bytes.clamp(MIN_RESULT_BYTES, Self::MAX_BYTES),
            images: model.images,
        }
    }
}

impl Default for ResultBounds {
    fn default() -> Self {
        Self {
            max_bytes: Self::MAX_BYTES,
            images: true,
        }
    }
}

/// How one agent of a replay is held to the course that it once took.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    /// The bounds of its results, if they weren't the usual ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds: Option<ResultBounds>,
    /// The background children and commands, by their numbers, of whose end it was told after so many replies.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub notices: BTreeMap<usize, Vec<String>>,
}
