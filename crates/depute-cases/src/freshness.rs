//! Tells whether an earlier result of a case still holds, without running it.

use std::{collections::BTreeMap, fs};

use depute_host::Project;

use crate::{case::Case, inputs, recording::Recording};

const CASE_KEY: &str = "the case";

/// A digest of each thing that goes into one case's prompts, and of the case's own file, at one moment.
///
/// It leaves out the files that the agent reads with its tools. Only a replay finds a change to those.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub(crate) fn of(case: &Case, project: &Project) -> Self {
        let mut keys = inputs::keys_before_run(case);
        if let Ok(Some(recording)) = Recording::load(&case.recording_path()) {
            keys.extend(recording.inputs.into_keys());
        }
        let mut digests = inputs::digests(&keys, case, project);
        let own_file = fs::read(&case.path).unwrap_or_default();
        digests.insert(CASE_KEY.into(), inputs::digest(&own_file));
        Self(digests)
    }

    /// Adds the inputs that only `later` knows of, as when a run has made a new recording.
    pub fn complete_from(&mut self, later: Self) {
        for (key, digest) in later.0 {
            self.0.entry(key).or_insert(digest);
        }
    }

    /// Names each input that differs from an `earlier` fingerprint's, such as `agent reviewer`.
    pub fn changes_since(&self, earlier: &Self) -> Vec<&str> {
        let changed = self
            .0
            .iter()
            .filter(|(key, digest)| earlier.0.get(*key) != Some(digest));
        changed.map(|(key, _)| key.as_str()).collect()
    }
}
