//! Keeps whatever differs from run to run out of a recording.

use camino::Utf8Path;
use depute_host::Project;
use depute_types::RunId;

use crate::keys;

pub(crate) const HOME: &str = "{{depute:home}}";
pub(crate) const SKILLS: &str = "{{depute:skills}}";

/// The values that differ from run to run, each with its placeholder in a recording.
pub(crate) struct Placeholders([(String, &'static str); 4]);

impl Placeholders {
    /// Those of a run in the folder `root`, on the host of `project`.
    pub(crate) fn new(root: &Utf8Path, project: &Project, run: &RunId) -> Self {
        let host = project.host();
        Self([
            (root.to_string(), "{{depute:project}}"),
            (host.bundled_skills().to_string(), SKILLS),
            (host.environment().home().to_string(), HOME),
            (run.to_string(), "{{depute:run}}"),
        ])
    }

    /// Replaces each value with its placeholder, and hides the keys.
    pub(crate) fn insert(&self, text: &str, project: &Project) -> String {
        self.mark_paths(&keys::hide(text, project), true)
    }

    /// Replaces each value with its placeholder. A file that names a home folder names it on every machine, so that is
    /// replaced only `with_home`.
    pub(crate) fn mark_paths(&self, text: &str, with_home: bool) -> String {
        let mut text = text.to_owned();
        for (value, placeholder) in &self.0 {
            // A home folder of `/` would match in every path.
            if value.len() > 1 && (with_home || *placeholder != HOME) {
                text = text.replace(value, placeholder);
            }
        }
        text
    }

    /// Replaces each placeholder with its value.
    pub(crate) fn expand(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (value, placeholder) in &self.0 {
            text = text.replace(placeholder, value);
        }
        text
    }
}
