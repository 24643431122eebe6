//! Keeps keys, and whatever differs from run to run, out of a recording.

use std::sync::LazyLock;

use camino::Utf8Path;
use depute_host::Project;
use depute_secrets::KEY_PREFIXES;
use depute_types::RunId;
use regex::{Captures, Regex};

const KEY: &str = "{{depute:key}}";
pub(crate) const HOME: &str = "{{depute:home}}";
/// A shorter key would be found all over.
const MIN_KEY_BYTES: usize = 8;
/// How much must follow a service's prefix in a key.
const MIN_KEY_TAIL_BYTES: usize = 16;

/// A word that starts as a well-known service's keys do. The group is what follows the prefix.
static PREFIXED_WORD: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let prefixes: Vec<String> = KEY_PREFIXES
        .iter()
        .map(|prefix| regex::escape(prefix))
        .collect();
    let prefixes = prefixes.join("|");
    Regex::new(&format!(
        r"\b(?:{prefixes})([\w-]{{{MIN_KEY_TAIL_BYTES},}})"
    ))
    .ok()
});

/// The values that differ from run to run, each with its placeholder in a recording.
pub(crate) struct Placeholders([(String, &'static str); 3]);

impl Placeholders {
    pub(crate) fn new(project: &Utf8Path, home: &Utf8Path, run: &RunId) -> Self {
        Self([
            (project.to_string(), "{{depute:project}}"),
            (home.to_string(), HOME),
            (run.to_string(), "{{depute:run}}"),
        ])
    }

    /// Replaces each value with its placeholder. Keys are redacted too, and can't be restored.
    pub(crate) fn insert(&self, text: &str, project: &Project) -> String {
        let mut text = redact_keys(text, project);
        for (value, placeholder) in &self.0 {
            // A home folder of `/` would match in every path.
            if value.len() > 1 {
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

/// Redacts the host's keys, the project's secrets, and anything that looks like a key.
pub(crate) fn redact_keys(text: &str, project: &Project) -> String {
    let mut text = text.to_owned();
    for key in project
        .host()
        .keys()
        .filter(|key| key.len() >= MIN_KEY_BYTES)
    {
        text = text.replace(key, KEY);
    }
    project.secrets().refresh();
    let mut text = project.secrets().mask(&text).into_owned();
    // A replayed call that held a mask would be refused.
    while let Some(mask) = depute_secrets::mask_in(&text).map(str::to_owned) {
        text = text.replace(&mask, KEY);
    }
    redact_by_shape(text)
}

fn redact_by_shape(text: String) -> String {
    let Some(regex) = &*PREFIXED_WORD else {
        return text;
    };
    let redact = |word: &Captures<'_>| {
        let replacement = if is_identifier(&word[1]) {
            &word[0]
        } else {
            KEY
        };
        replacement.to_owned()
    };
    regex.replace_all(&text, redact).into_owned()
}

/// Whether `text` is short words in lower case, as in `npm_config_user_agent`, and so no key.
fn is_identifier(text: &str) -> bool {
    !text.contains(char::is_uppercase)
        && text
            .split(['_', '-'])
            .all(|word| word.len() < MIN_KEY_TAIL_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_of_any_known_service_is_redacted() {
        for prefix in KEY_PREFIXES {
            for tail in [
                "DECOY0DECOY0DECO",
                "decoy0decoy0decoy0",
                "Decoy-0_Decoy-0_Decoy",
            ] {
                let text = format!("key=\"{prefix}{tail}\".");
                assert_eq!(redact_by_shape(text), format!("key=\"{KEY}\"."));
            }
        }
    }

    #[test]
    fn a_name_that_only_starts_like_a_key_is_kept() {
        for name in [
            "npm_config_python3_executable",
            "hf_hub_download",
            "task-0123456789abcdef0123",
        ] {
            assert_eq!(redact_by_shape(name.to_owned()), name);
        }
    }
}
