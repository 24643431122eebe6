//! Learns secrets, and replaces them.

use std::{borrow::Cow, cmp::Reverse, collections::BTreeSet, fmt};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::Utf8Path;
use parking_lot::RwLock;

use crate::{
    addresses::passwords_in,
    assignments::assignments_in,
    file_names::{Format, format_of, is_env_file, may_name_env_file},
    key_blocks::private_key_lines,
    known::{KnownSecrets, Occurrence},
    logins::{netrc_credentials, pgpass_passwords, registry_credentials},
    masks::{MASK_START, PASSWORD_LABEL, PRIVATE_KEY_LABEL, TOKEN_LABEL, label_for},
    names::{is_harmless_name, is_secret_name, is_unambiguous_secret_name},
    settings_files::{is_password, is_secret, settings_in},
    structured_values::{named_secrets, secrets_in_value},
    tokens::tokens_in,
    values::{
        is_known_key_format, is_placeholder, is_plain_words, is_switch, percent_decode,
        random_parts,
    },
};

/// Replaces secrets by masks such as `[hidden: GITHUB_TOKEN]`. It can learn more while threads share it.
#[derive(Default)]
pub struct Masker {
    known: RwLock<KnownSecrets>,
}

/// Leaves out the secrets.
impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

impl Masker {
    /// Learns a value that is secret whatever it looks like. Its mask is labelled with `name`.
    pub fn learn_secret(&self, name: &str, value: &str) {
        let value = value.trim();
        let label = label_for(name);
        let credential = header_credential(value);

        let mut known = self.known.write();
        known.add_named(name, credential.unwrap_or(value), &label);
        if value.contains('\n') {
            for line in value.lines().map(str::trim) {
                if !line.starts_with("-----") {
                    known.add(line, &label);
                }
            }
        }
        if let Some(password) = credential.and_then(basic_auth_password) {
            known.add(&password, &label);
        }
    }

    /// Learns what is secret in a variable: all of it if its name or its shape says so, and any
    /// password in an address. Returns whether anything was secret.
    pub fn learn_variable(&self, name: &str, value: &str) -> bool {
        let value = value.trim();
        let label = label_for(name);

        let is_a_file = || value.starts_with('/') && Utf8Path::new(value).exists();
        let is_all_secret = (is_secret_name(name) && !is_switch(value) && !is_a_file())
            || is_known_key_format(value);
        if is_all_secret {
            if is_plain_words(value) && !is_unambiguous_secret_name(name) {
                // `SORT_KEY=customer_id` must not hide every `customer_id`.
                self.known.write().add_after_name(name, value, &label);
            } else {
                self.learn_secret(name, value);
            }
        }

        let ranges = passwords_in(value)
            .into_iter()
            .chain(private_key_lines(value));
        let secret_parts: Vec<&str> = ranges
            .map(|range| &value[range])
            .chain(secrets_in_value(value))
            .collect();
        let mut known = self.known.write();
        for part in &secret_parts {
            known.add(part, &label);
            known.add(&percent_decode(part), &label);
        }
        is_all_secret || !secret_parts.is_empty()
    }

    /// Learns what is secret in a setting from a file that people keep secrets in.
    ///
    /// That is what is secret [in a variable](Self::learn_variable), or else whatever looks like a
    /// generated key.
    pub fn learn_setting(&self, name: &str, value: &str) {
        if is_placeholder(value) {
            return;
        }
        let had_a_secret = self.learn_variable(name, value);
        if had_a_secret || is_harmless_name(name) || value.starts_with('/') {
            return;
        }
        let label = label_for(name);
        let mut known = self.known.write();
        let is_one_key =
            !value.contains([' ', '.', ':', ',']) && random_parts(value).next().is_some();
        if is_one_key {
            known.add(value, &label);
        } else {
            for part in random_parts(without_host(value)) {
                known.add(part, &label);
            }
        }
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
            for range in passwords_in(line) {
                // A login whose user is a token is found whole, as `token:password`.
                for secret in line[range].split(':') {
                    self.learn_secret("GIT_CREDENTIAL", secret);
                }
            }
        }
        for (name, value) in assignments_in(text) {
            self.learn_git_setting(name, &value);
        }
    }

    /// Learns what is secret in one setting of git's.
    pub fn learn_git_setting(&self, name: &str, value: &str) {
        let key = name.rsplit('.').next().unwrap_or_default();
        if key.eq_ignore_ascii_case("extraheader")
            && let Some((header, header_value)) = value.split_once(':')
        {
            self.learn_setting(header.trim(), header_value.trim());
        } else if !is_placeholder(value) {
            self.learn_variable(key, value);
        }
    }

    /// Learns the secrets in the text of a file.
    pub(crate) fn learn_file(&self, format: Format, text: &str) {
        match format {
            Format::Env => self.learn_env_file(text),
            Format::Settings => self.learn_settings_file(text),
            Format::Configuration => self.learn_configuration_file(text),
            Format::PrivateKey => self.learn_key_file(text),
            Format::Pgpass => self.learn_pgpass_file(text),
            Format::Json => self.learn_json_file(text),
            Format::Registry => self.learn_registry_file(text),
            Format::Netrc => self.learn_netrc_file(text),
            Format::Git => self.learn_git_file(text),
        }
    }

    /// Learns the values that have a secret's name in a JSON file, such as an MCP server's settings.
    fn learn_json_file(&self, text: &str) {
        for (name, value) in named_secrets(text) {
            self.learn_setting(name, value);
        }
    }

    /// Learns the credentials in the text of an `.npmrc` or a `.pypirc`.
    fn learn_registry_file(&self, text: &str) {
        for (name, value) in registry_credentials(text) {
            self.learn_credential(name, &value);
            // npm keeps `user:password` in Base64 under this name.
            if name == "_auth"
                && let Some(password) = basic_auth_password(&value)
            {
                self.learn_credential("password", &password);
            }
        }
    }

    /// Learns the credentials in the text of a `.netrc`.
    fn learn_netrc_file(&self, text: &str) {
        for (name, value) in netrc_credentials(text) {
            self.learn_credential(name, value);
        }
    }

    /// Learns the passwords in the text of a `.pgpass`.
    fn learn_pgpass_file(&self, text: &str) {
        for password in pgpass_passwords(text) {
            self.learn_credential("password", password);
            self.learn_credential(
                "password",
                &password.replace("\\:", ":").replace("\\\\", "\\"),
            );
        }
    }

    fn learn_settings_file(&self, text: &str) {
        for (name, value) in settings_in(text) {
            if is_secret(name, value) {
                self.learn_secret(name, value);
            } else if is_password(name, value) {
                self.known
                    .write()
                    .add_after_name(name, value, &label_for(name));
            }
        }
    }

    /// A plain password here, such as `postgres`, is one for development, and agents must be able to edit around it.
    fn learn_configuration_file(&self, text: &str) {
        for (name, value) in settings_in(text) {
            if is_secret(name, value) {
                self.learn_secret(name, value);
            }
        }
    }

    /// Learns the private keys in a file, or all of its text if that is one generated word, as in Rails' `master.key`.
    fn learn_key_file(&self, text: &str) {
        self.learn_private_keys(text);
        let word = text.trim();
        if !word.contains(char::is_whitespace) && random_parts(word).next().is_some() {
            self.learn_credential(PRIVATE_KEY_LABEL, word);
        }
    }

    fn learn_credential(&self, name: &str, value: &str) {
        if !is_placeholder(value) {
            self.learn_secret(name, value);
        }
    }

    /// Learns each line of the private keys in `text`, so that a line is masked even apart from its header.
    pub fn learn_private_keys(&self, text: &str) {
        let mut known = self.known.write();
        for range in private_key_lines(text) {
            known.add_key_line(&text[range], PRIVATE_KEY_LABEL);
        }
    }

    /// Learns the secrets on both sides of any diff of a file such as `.env` in `text`. An earlier key may still work.
    pub fn learn_from_diffs(&self, text: &str) {
        // Output that was cut may have only the second line of a header.
        if !text.contains("--- ") && !text.contains("+++ ") {
            return;
        }
        let mut format = None;
        for line in text.lines() {
            let header_path = line.strip_prefix("--- ").or(line.strip_prefix("+++ "));
            if let Some(path) = header_path.map(str::trim) {
                if path != "/dev/null" {
                    format = format_of(path.trim_matches('"').as_ref());
                }
            } else if ends_diff(line, format) {
                format = None;
            } else if let Some(format) = format
                // One line of a certificate can't be told from one of a key. A whole key is masked by its markers.
                && format != Format::PrivateKey
            {
                self.learn_file(format, line.strip_prefix(['+', '-']).unwrap_or(line));
            }
        }
    }

    /// Learns the secrets that git prints from an earlier version of a file such as `.env`.
    ///
    /// The first line of `text` is a tool call, and the rest is its result. If the call names
    /// `REVISION:.env`, the whole result is such a file. `git grep` instead prints lines of the
    /// form `REVISION:.env:NAME=value`.
    pub fn learn_from_revisions(&self, text: &str) {
        let (call, result) = text.split_once('\n').unwrap_or((text, ""));
        let named_formats: BTreeSet<Format> = paths_after_colons(call)
            .filter_map(|(path, _)| format_of(path))
            .collect();
        for format in named_formats {
            self.learn_file(format, result);
        }
        if !may_name_env_file(text) {
            return;
        }
        for line in text.lines() {
            let mut env_files = paths_after_colons(line).filter(|(path, _)| is_env_file(path));
            if let Some(grep_match) = env_files.find_map(|(_, rest)| rest.strip_prefix(':')) {
                self.learn_env_file(grep_match);
            }
        }
    }

    /// Returns `text` with a mask in place of each secret.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let known = self.known.read();
        let mut occurrences = known.find(text);
        for range in passwords_in(text) {
            occurrences.push(Occurrence {
                range,
                label: PASSWORD_LABEL,
            });
        }
        for range in private_key_lines(text) {
            occurrences.push(Occurrence {
                range,
                label: PRIVATE_KEY_LABEL,
            });
        }
        for range in tokens_in(text) {
            occurrences.push(Occurrence {
                range,
                label: TOKEN_LABEL,
            });
        }
        if occurrences.is_empty() {
            return text.into();
        }

        // One mask covers all that overlap. The longest of those that start first gives it its label.
        occurrences.sort_by_key(|Occurrence { range, .. }| (range.start, Reverse(range.end)));
        let mut masked = String::new();
        let mut handled_until = 0;
        for Occurrence { range, label } in occurrences {
            if range.start >= handled_until {
                masked.extend([&text[handled_until..range.start], MASK_START, label, "]"]);
            }
            handled_until = handled_until.max(range.end);
        }
        masked.push_str(&text[handled_until..]);
        masked.into()
    }

    /// Replaces each secret in `text` by its mask.
    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }
}

/// Whether `line` comes after the diff of a file with this `format`.
fn ends_diff(line: &str, format: Option<Format>) -> bool {
    if matches!(format, Some(Format::Settings | Format::Configuration)) {
        // These formats would find assignments in any code that follows.
        !line.is_empty() && !line.starts_with(['+', '-', ' ', '@', '\\'])
    } else {
        // The lines of `git diff --word-diff` have no sign before them.
        line.starts_with("diff --git")
    }
}

/// The credential in a header's value such as `Bearer abc`.
fn header_credential(value: &str) -> Option<&str> {
    let (scheme, credential) = value.rsplit_once(' ')?;
    let is_known_scheme = ["basic", "bearer", "token"]
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known));
    is_known_scheme.then_some(credential)
}

/// The password in a credential that is `user:password` in Base64.
fn basic_auth_password(credential: &str) -> Option<String> {
    let login = String::from_utf8(BASE64_STANDARD.decode(credential).ok()?).ok()?;
    let (_user, password) = login.split_once(':')?;
    Some(password.to_owned())
}

/// `value` without any host name, which may look random but is no key.
fn without_host(value: &str) -> &str {
    if let Some((_scheme, rest)) = value.split_once("://") {
        return rest.split_once('/').map_or("", |(_host, path)| path);
    }
    let is_bare_host = value.contains('.') && !value.contains(' ') && value == value.to_lowercase();
    if is_bare_host { "" } else { value }
}

/// Each word of `line` that follows a colon, as the path in `HEAD:.env` does, with the rest of the line.
fn paths_after_colons(line: &str) -> impl Iterator<Item = (&Utf8Path, &str)> {
    line.match_indices(':').map(|(colon, _)| {
        let after = &line[colon + 1..];
        let end = after.find([':', ' ', '"', ';']).unwrap_or(after.len());
        let (path, rest) = after.split_at(end);
        (Utf8Path::new(path), rest)
    })
}
