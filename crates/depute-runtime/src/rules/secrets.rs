//! Texts that no tool result may carry to a model or into the record.

use std::{cmp::Reverse, fs};

use camino::{Utf8Path, Utf8PathBuf};

/// A name with one of these as a word marks its value as secret.
const MARKS: &[&str] = &[
    "KEY",
    "PASS",
    "PAT",
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
    "CREDENTIAL",
    "CREDENTIALS",
    "CREDS",
    "DSN",
    "JWT",
];
/// So does a word that ends in one of these, as `PGPASSWORD` does.
const ENDINGS: &[&str] =
    &["TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "WEBHOOK"];
/// Such a name holds where a secret is, or something about it.
const NOT_ITSELF: &[&str] =
    &["FILE", "PATH", "DIR", "SOCK", "NAME", "TYPE", "USER", "USERNAME", "ENABLED", "HOST", "METHOD"];
/// A shorter value, or a plain word, would be found all over, so it is masked only after its name.
const MIN_BYTES: usize = 8;
const MIN_WORD_BYTES: usize = 12;
const MAX_FILES: usize = 64;
const MAX_FILE_BYTES: u64 = 16 << 10;
const OF_A_FILE: &str = "[hidden by a rule]";

/// Each text and what stands in its place, the longest first.
#[derive(Debug, Default)]
pub(crate) struct Secrets(Vec<(String, String)>);

fn marks_a_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = Vec::from_iter(name.split(['_', '-', '.']));
    let is_mark = |word: &&str| MARKS.contains(word) || ENDINGS.iter().any(|ending| word.ends_with(ending));
    (words.iter().any(is_mark) || name.ends_with("_PWD"))
        && words.last().is_some_and(|last| !NOT_ITSELF.contains(last))
}

fn is_telling(text: &str) -> bool {
    text.len() >= if text.bytes().all(|byte| byte.is_ascii_lowercase()) { MIN_WORD_BYTES } else { MIN_BYTES }
}

impl Secrets {
    /// Adds the variable, if its name marks it as secret.
    pub(crate) fn add_variable(&mut self, name: &str, value: &str) {
        let value = value.trim();
        if value.is_empty()
            || !marks_a_secret(name)
            || (value.starts_with('/') && Utf8Path::new(value).exists())
        {
            return;
        }
        let mask = format!("[hidden: {name}]");
        self.add(&format!("{name}={value}"), &format!("{name}={mask}"));
        let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        lines.chain([value]).filter(|text| is_telling(text)).for_each(|text| self.add(text, &mask));
    }

    /// What small files of settings and keys hold: each line that is one word, and each value with a secret's name.
    pub(super) fn in_files<'a>(files: impl Iterator<Item = &'a Utf8PathBuf>) -> Self {
        let small =
            files.filter(|file| file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES));
        let mut texts = Vec::new();
        for content in small.take(MAX_FILES).filter_map(|file| fs::read_to_string(file).ok()) {
            for line in content.lines().map(|line| line.trim().trim_start_matches("export ")) {
                let is_whole = !line.contains(' ') || line == content.trim();
                let bare = |text: &str| text.trim_matches([' ', '"', '\'', ',']).to_owned();
                let value = line
                    .split_once(['=', ':'])
                    .filter(|(name, _)| marks_a_secret(&bare(name)))
                    .map(|(_, it)| bare(it));
                texts.extend(
                    is_whole
                        .then(|| line.to_owned())
                        .into_iter()
                        .chain(value)
                        .filter(|text| is_telling(text)),
                );
            }
        }
        texts.sort_by_key(|text| Reverse(text.len()));
        Self(texts.into_iter().map(|text| (text, OF_A_FILE.into())).collect())
    }

    fn add(&mut self, text: &str, mask: &str) {
        let place = self.0.partition_point(|(other, _)| other.len() >= text.len());
        self.0.insert(place, (text.into(), mask.into()));
    }

    pub(crate) fn mask(&self, text: &mut String) {
        for (secret, mask) in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, mask);
            }
        }
    }

    /// A mask that `text` holds. Written to a file, it would take the place of the value there.
    pub(crate) fn mask_in(&self, text: &str) -> Option<&str> {
        let masks = self.0.iter().filter_map(|(_, mask)| mask.get(mask.find('[')?..));
        masks.into_iter().find(|mask| text.contains(mask))
    }
}
