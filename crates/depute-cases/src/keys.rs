//! Hides the keys in a recording, in such a way that a replay gets back those that aren't secret after all.

use std::{borrow::Cow, collections::HashMap, fs, sync::LazyLock};

use camino::Utf8Path;
use depute_host::Project;
use depute_secrets::KEY_PREFIXES;
use regex::{Captures, Regex};
use sha2::{Digest, Sha256};

/// Stands for a secret that Depute knows.
const SECRET: &str = "{{depute:key}}";
/// How the mark for a word that only looks like a key begins. A short digest of the word follows.
pub(crate) const MARK_START: &str = "{{depute:key ";
/// A shorter key would be found all over.
const MIN_KEY_BYTES: usize = 8;
/// How much must follow a service's prefix in a key.
const MIN_KEY_TAIL_BYTES: usize = 16;
const MAX_SEARCHED_BYTES: u64 = 4 << 20;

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

/// Hides anything that looks like a key, the host's keys, and the project's secrets.
pub(crate) fn hide(text: &str, project: &Project) -> String {
    project.secrets().refresh();
    hide_secrets(&hide_by_shape(text), project)
}

/// Hides the host's keys, and the secrets that the project knew of at its last refresh.
pub(crate) fn hide_secrets(text: &str, project: &Project) -> String {
    let mut text = text.to_owned();
    for key in project
        .host()
        .keys()
        .filter(|key| key.len() >= MIN_KEY_BYTES)
    {
        text = text.replace(key, SECRET);
    }
    let mut masked = project.secrets().mask(&text).into_owned();
    // A replayed call that held a mask would be refused, which is right only if the model wrote that mask.
    if depute_secrets::mask_in(&text).is_none() {
        while let Some(mask) = depute_secrets::mask_in(&masked).map(str::to_owned) {
            masked = masked.replace(&mask, SECRET);
        }
    }
    masked
}

fn hide_by_shape(text: &str) -> Cow<'_, str> {
    let Some(regex) = &*PREFIXED_WORD else {
        return text.into();
    };
    regex.replace_all(text, |word: &Captures<'_>| match is_identifier(&word[1]) {
        true => word[0].to_owned(),
        false => mark_of(&word[0]),
    })
}

/// The digest is far too short to give a key away, and long enough to pick it from the words of a project.
fn mark_of(word: &str) -> String {
    format!(
        "{MARK_START}{}}}}}",
        depute_text::hex(&Sha256::digest(word)[..4])
    )
}

/// Whether `text` is short words in lower case, as in `npm_config_user_agent`, and so no key.
fn is_identifier(text: &str) -> bool {
    !text.contains(char::is_uppercase)
        && text
            .split(['_', '-'])
            .all(|word| word.len() < MIN_KEY_TAIL_BYTES)
}

/// The words that look like keys, and that a replay has met, by their marks.
#[derive(Default)]
pub(crate) struct KnownWords(HashMap<String, String>);

impl KnownWords {
    pub(crate) fn add_those_in(&mut self, text: &str) {
        for word in PREFIXED_WORD.iter().flat_map(|regex| regex.find_iter(text)) {
            self.0.insert(mark_of(word.as_str()), word.as_str().into());
        }
    }

    pub(crate) fn add_those_in_file(&mut self, path: &Utf8Path) {
        let is_small = path
            .symlink_metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= MAX_SEARCHED_BYTES);
        if is_small && let Ok(bytes) = fs::read(path) {
            self.add_those_in(&String::from_utf8_lossy(&bytes));
        }
    }

    /// Puts each known word in the place of its mark.
    pub(crate) fn restore(&self, mut text: String) -> String {
        if text.contains(MARK_START) {
            for (mark, word) in &self.0 {
                text = text.replace(mark, word);
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_of_any_known_service_is_hidden_and_comes_back_only_where_it_is_met() {
        for prefix in KEY_PREFIXES {
            for tail in [
                "DECOY0DECOY0DECO",
                "decoy0decoy0decoy0",
                "Decoy-0_Decoy-0_Decoy",
            ] {
                let text = format!("key=\"{prefix}{tail}\".");
                let hidden = hide_by_shape(&text).into_owned();
                assert!(!hidden.contains(tail), "{hidden}");

                let mut words = KnownWords::default();
                assert_eq!(words.restore(hidden.clone()), hidden);
                words.add_those_in(&text);
                assert_eq!(words.restore(hidden), text);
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
            assert_eq!(hide_by_shape(name), name);
        }
    }
}
