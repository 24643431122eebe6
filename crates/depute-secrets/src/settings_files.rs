//! Finds the secrets in files such as `secrets.yaml` and `prod.tfvars`.
//!
//! Such a file may as well be a template, or only name secrets that are kept elsewhere. Masking those names would hide
//! ordinary code, so a value counts only if both it and its name suggest a secret.

use crate::{
    assignments::is_name_char,
    names::{is_harmless_name, is_password_name, is_secret_name},
    values::{is_distinctive, is_known_key_format, is_placeholder, is_plain_words, random_parts},
};

/// Without a limit, a long line of many separators would take quadratic time.
const MAX_VALUE_BYTES: usize = 1024;
const UUID_BYTES: usize = 36;
/// A value that starts with one of these is a table, a list, an expression or a reference.
const SYNTAX: [char; 10] = ['{', '[', '(', '|', '>', '=', '$', '*', '&', '!'];

/// Each secret in YAML, TOML, JSON or Terraform's syntax that stands on one line with its name.
pub(crate) fn secrets_in_settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .flat_map(named_values)
        .filter(|(name, value)| is_secret(name, value))
}

/// Each `name: value` and `name = value` in a line. Either may be quoted.
fn named_values(line: &str) -> impl Iterator<Item = (&str, &str)> {
    line.match_indices([':', '=']).filter_map(|(position, _)| {
        let before = line[..position].trim_end().trim_end_matches(['"', '\'']);
        let name = before.rsplit(|c| !is_name_char(c)).next()?;
        let after = line[position + 1..].trim_start();
        let start_of_value = &after[..after.floor_char_boundary(MAX_VALUE_BYTES)];
        Some((name, leading_value(start_of_value)?))
    })
}

fn leading_value(text: &str) -> Option<&str> {
    match text.chars().next()? {
        quote @ ('"' | '\'') => text[1..].split(quote).next(),
        first if SYNTAX.contains(&first) => None,
        _ => text.split([' ', '\t', ',', '}']).next(),
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    if !is_secret_name(name) || is_harmless_name(name) {
        return false;
    }
    if is_placeholder(value) || value.contains([' ', '{']) {
        return false;
    }
    let is_uuid =
        value.len() == UUID_BYTES && value.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let is_generated =
        is_uuid || is_known_key_format(value) || random_parts(value).next().is_some();
    let is_password = is_password_name(name) && is_distinctive(value) && !is_plain_words(value);
    is_generated || is_password
}
