//! How a suite is to be run.

use std::num::NonZeroU32;

use depute_types::Cancel;

/// Where a case's replies come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// The case's recording.
    #[default]
    Replay,
    /// The case's recording, unless that is missing or stale. The case then runs live, and is saved if it passes.
    Record,
    /// A model. Nothing is saved.
    Live,
}

/// How to run a suite.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Where the replies come from.
    pub mode: Mode,
    /// Each live case runs on each of these, in place of its agent's own model.
    pub models: Vec<String>,
    /// How many times each case runs in [`Mode::Live`], if not once.
    pub trials: Option<NonZeroU32>,
    /// The judge's model, in place of the session's.
    pub judge_model: Option<String>,
    /// Whether every agent is kept from writing and commands.
    pub read_only: bool,
    /// Stops the suite.
    pub cancel: Cancel,
}
