//! Learns secrets, and replaces them.

use std::{
    borrow::Cow,
    fmt,
    ops::Range,
    sync::{Arc, PoisonError, RwLock},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::Utf8Path;
use depute_text::HIDDEN_BY_A_RULE;

use crate::{
    addresses::{named_secrets, passwords_in, secrets_in_value},
    assignments::assignments_in,
    files::is_env_file,
    key_blocks::bodies_in,
    known::Known,
    names::{label, marks_a_secret, marks_no_secret, marks_weakly},
    values::{
        is_plain_words, is_shaped_like_a_key, is_stand_in, is_switch, percent_decoded, random_parts,
    },
};

const OPENING: &str = "[hidden: ";
const PASSWORD: &str = "password";
const PRIVATE_KEY: &str = "private key";

/// Replaces secrets by masks such as `[hidden: GITHUB_TOKEN]`. It can go on learning while threads share it.
#[derive(Default)]
pub struct Masker(RwLock<Known>);

/// It leaves out what it knows.
impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

impl Masker {
    fn learn(&self, lesson: impl FnOnce(&mut Known)) {
        lesson(&mut self.0.write().unwrap_or_else(PoisonError::into_inner));
    }

    /// Learns a value that is secret whatever it looks like. `name` is for its mask.
    pub fn learn_secret(&self, name: &str, value: &str) {
        let (value, label) = (value.trim(), label(name));
        let lines = value
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with("-----"));
        // The credential in a header, and the password within that.
        let credential = value
            .rsplit_once(' ')
            .filter(|(scheme, _)| is_scheme(scheme))
            .map(|(_, it)| it);
        let login =
            credential.and_then(|it| String::from_utf8(BASE64_STANDARD.decode(it).ok()?).ok());
        let password = login
            .as_deref()
            .and_then(|login| Some(login.split_once(':')?.1));
        self.learn(|known| {
            known.add_named(name, credential.unwrap_or(value), &label);
            lines
                .filter(|_| value.contains('\n'))
                .chain(password)
                .for_each(|part| known.add(part, &label));
        });
    }

    /// Learns what is secret in a variable: all of it if its name or its shape says so, and any password in an address.
    /// Says whether there was any.
    pub fn learn_variable(&self, name: &str, value: &str) -> bool {
        let value = value.trim();
        let is_a_file = || value.starts_with('/') && Utf8Path::new(value).exists();
        let is_secret = (marks_a_secret(name) && !is_switch(value) && !is_a_file())
            || is_shaped_like_a_key(value);
        let label = label(name);
        let mut parts = Vec::from_iter(
            passwords_in(value)
                .into_iter()
                .chain(bodies_in(value))
                .map(|it| &value[it]),
        );
        parts.extend(secrets_in_value(value));
        if is_secret && marks_weakly(name) && is_plain_words(value) {
            self.learn(|known| known.add_after_name(name, value, &label));
        } else if is_secret {
            self.learn_secret(name, value);
        }
        self.learn(|known| {
            for part in &parts {
                known.add(part, &label);
                known.add(&percent_decoded(part), &label);
            }
        });
        is_secret || !parts.is_empty()
    }

    /// The same for a setting in a file that people keep secrets in. There, whatever looks like a generated key is one.
    pub fn learn_setting(&self, name: &str, value: &str) {
        if is_stand_in(value)
            || self.learn_variable(name, value)
            || marks_no_secret(name)
            || value.starts_with('/')
        {
            return;
        }
        let is_one_key =
            !value.contains([' ', '.', ':', ',']) && random_parts(value).next().is_some();
        let parts = if is_one_key {
            vec![value]
        } else {
            random_parts(without_host(value)).collect()
        };
        self.learn(|known| {
            parts
                .into_iter()
                .for_each(|part| known.add(part, &label(name)))
        });
    }

    /// Learns the secrets in the text of a `.env` file, and leaves its harmless values alone.
    pub fn learn_env_file(&self, text: &str) {
        for (name, value) in assignments_in(text) {
            self.learn_setting(name, &value);
        }
    }

    /// Learns the secrets in the text of a file of git's configuration or credentials.
    pub fn learn_git_file(&self, text: &str) {
        for line in text.lines() {
            let passwords = passwords_in(line).into_iter().map(|place| &line[place]);
            passwords
                .flat_map(|it| it.split(':'))
                .for_each(|it| self.learn_secret("GIT_CREDENTIAL", it));
        }
        for (name, value) in assignments_in(text) {
            self.learn_git_setting(name, &value);
        }
    }

    /// Learns what is secret in one setting of git's.
    pub fn learn_git_setting(&self, name: &str, value: &str) {
        let key = name.rsplit('.').next().unwrap_or_default();
        match value
            .split_once(':')
            .filter(|_| key.eq_ignore_ascii_case("extraheader"))
        {
            Some((header, value)) => self.learn_setting(header.trim(), value.trim()),
            None if is_stand_in(value) => {}
            None => _ = self.learn_variable(key, value),
        }
    }

    /// Learns the values that have a secret's name in settings that are written in JSON, as those of MCP servers are.
    pub fn learn_json_file(&self, text: &str) {
        named_secrets(text).for_each(|(name, value)| self.learn_setting(name, value));
    }

    /// Learns each line of the private keys in a text, so that one is masked even apart from its header.
    pub fn learn_private_keys(&self, text: &str) {
        self.learn(|known| {
            bodies_in(text)
                .into_iter()
                .for_each(|line| known.add_line(&text[line], PRIVATE_KEY))
        });
    }

    /// Learns the secrets on both sides of any diff of a `.env` file in `text`. An earlier key may still work.
    pub fn learn_from_diffs(&self, text: &str) {
        let mut is_inside = false;
        for line in text.lines() {
            match line
                .strip_prefix("--- ")
                .or(line.strip_prefix("+++ "))
                .map(str::trim)
            {
                Some("/dev/null") => {}
                Some(path) => is_inside = is_env_file(path.trim_matches('"').as_ref()),
                None if line.starts_with("diff --git") => is_inside = false,
                None if is_inside => self.learn_env_file(line),
                None => {}
            }
        }
    }

    /// The same for what git prints of an earlier version, where `text` has a call and then its result: all that follows a
    /// `REVISION:.env`, or the rest of a line that `git grep` has marked so.
    pub fn learn_from_revisions(&self, text: &str) {
        let mut rest = text;
        for (number, line) in text.split_inclusive('\n').enumerate() {
            rest = &rest[line.len()..];
            let mut parts = line.split(':').skip(1).peekable();
            while let Some(part) = parts.next() {
                let name = part.split([' ', '"', ';', '\n']).next().unwrap_or_default();
                if !is_env_file(name.as_ref()) {
                    continue;
                }
                match parts.peek() {
                    Some(_) if name == part => {
                        self.learn_env_file(&Vec::from_iter(parts.by_ref()).join(":"))
                    }
                    // The call is the first line.
                    _ if number == 0 => self.learn_env_file(rest),
                    _ => {}
                }
            }
        }
    }

    /// `text`, with a mask for each secret.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut places = self
            .0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .find(text);
        let labelled = |places: Vec<Range<usize>>, label| {
            places.into_iter().map(move |it| (it, Arc::from(label)))
        };
        places.extend(
            labelled(passwords_in(text), PASSWORD).chain(labelled(bodies_in(text), PRIVATE_KEY)),
        );
        if places.is_empty() {
            return text.into();
        }
        // The longest of those that start together names the mask, which covers all that overlap.
        places.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
        let mut masked = String::new();
        let mut done = 0;
        for (place, label) in places {
            if place.start >= done {
                masked.extend([&text[done..place.start], OPENING, &label, "]"]);
            }
            done = done.max(place.end);
        }
        (masked + &text[done..]).into()
    }

    /// The same in place.
    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }
}

/// The first mask in `text`. Written to a file, it would take the place of the value there.
pub fn mask_in(text: &str) -> Option<&str> {
    let at_opening = |(start, _)| {
        let rest: &str = &text[start + OPENING.len()..];
        let name = &rest[..rest.bytes().take(70).position(|byte| byte == b']')?];
        let is_label = name == PASSWORD || name == PRIVATE_KEY || name == label(name);
        is_label.then(|| &text[start..=start + OPENING.len() + name.len()])
    };
    text.match_indices(OPENING)
        .find_map(at_opening)
        .or_else(|| text.contains(HIDDEN_BY_A_RULE).then_some(HIDDEN_BY_A_RULE))
}

fn is_scheme(word: &str) -> bool {
    ["basic", "bearer", "token"]
        .iter()
        .any(|scheme| word.eq_ignore_ascii_case(scheme))
}

/// A host's name may look random, and is no key.
fn without_host(value: &str) -> &str {
    match value.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        None if value.contains('.') && !value.contains(' ') && value == value.to_lowercase() => "",
        None => value,
    }
}
