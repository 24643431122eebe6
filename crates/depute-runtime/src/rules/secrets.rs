//! Texts that no tool result may carry to a model or into the record.

use std::{cmp::Reverse, fs};

use camino::{Utf8Path, Utf8PathBuf};

/// A name with one of these as a word marks its value as secret.
const MARKS: &[&str] =
    &["KEY", "PASS", "PAT", "AUTHORIZATION", "COOKIE", "CREDENTIAL", "CREDENTIALS", "CREDS", "DSN", "JWT"];
/// So does a word that ends in one of these, as `PGPASSWORD` does.
const ENDINGS: &[&str] = &["TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY"];
/// And so does a name that ends in one of these.
const LAST: &[&str] = &["_PWD", "_AUTH", "_WEBHOOK", "_WEBHOOK_URL"];
/// A name whose last word is one of these holds where a secret is, or something about it.
const NOT_ITSELF: &str = "FILE PATH DIR SOCK URL URI ENDPOINT HOST DOMAIN NAME TYPE USER USERNAME ENABLED METHOD MODE \
    PROVIDER ISSUER ALGORITHM LIMIT LENGTH TTL EXPIRY";
/// A shorter value, or a plain word, would be found all over, so it is masked only after its name.
const MIN_BYTES: usize = 8;
const MIN_WORD_BYTES: usize = 12;
const MIN_KEY_BYTES: usize = 16;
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
    let is_about_one =
        words.contains(&"PUBLIC") || NOT_ITSELF.split_whitespace().any(|word| words.last() == Some(&word));
    (words.iter().any(is_mark) && !is_about_one) || LAST.iter().any(|last| name.ends_with(last))
}

/// The `user:password@` of an address.
fn login_in(address: &str) -> Option<&str> {
    let authority = address.split_once("://")?.1.split('/').next()?;
    authority.rfind('@').map(|at| &authority[..=at]).filter(|login| login.contains(':'))
}

fn is_telling(text: &str) -> bool {
    text.len() >= if text.bytes().all(|byte| byte.is_ascii_lowercase()) { MIN_WORD_BYTES } else { MIN_BYTES }
}

impl Secrets {
    /// Adds the variable if its name marks it as secret, and else any password in its address.
    pub(crate) fn add_variable(&mut self, name: &str, value: &str) {
        let (value, mask) = (value.trim(), format!("[hidden: {name}]"));
        login_in(value).into_iter().for_each(|login| self.add(&format!("//{login}"), &format!("//{mask}@")));
        if value.is_empty()
            || !marks_a_secret(name)
            || (value.starts_with('/') && Utf8Path::new(value).exists())
        {
            return;
        }
        self.add(&format!("{name}={value}"), &format!("{name}={mask}"));
        let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        lines.chain([value]).filter(|text| is_telling(text)).for_each(|text| self.add(text, &mask));
    }

    /// What small files of settings and keys hold: each setting of a variable, each value with a secret's name, and each line
    /// that is one long word, or is all that its file holds.
    pub(super) fn in_files<'a>(files: impl Iterator<Item = &'a Utf8PathBuf>) -> Self {
        let small =
            files.filter(|file| file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES));
        let mut texts = Vec::new();
        for content in small.take(MAX_FILES).filter_map(|file| fs::read_to_string(file).ok()) {
            for line in content.lines().map(|line| line.trim().trim_start_matches("export ")) {
                let is_name = |name: &str| {
                    name.trim().bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_')
                };
                let is_word = line.len() >= MIN_KEY_BYTES
                    && line.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/=-_".contains(&it));
                let is_whole = is_word
                    || line == content.trim()
                    || line.split_once('=').is_some_and(|(name, _)| is_name(name));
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
    pub(crate) fn mask_in(&self, text: &str, with_files: bool) -> Option<&str> {
        let masks = self.0.iter().filter_map(|(_, mask)| mask.get(mask.find('[')?..=mask.rfind(']')?));
        masks.chain(with_files.then_some(OF_A_FILE)).find(|mask| text.contains(mask))
    }
}
