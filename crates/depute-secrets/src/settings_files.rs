//! Finds the secrets in files such as `secrets.yaml`, `prod.tfvars` and `compose.yaml`.
//!
//! Such a file may as well be a template, or only name secrets that are kept elsewhere. Masking those names would hide
//! ordinary code, so a value is judged by both its name and its looks.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{
    addresses::passwords_in,
    names::{is_harmless_name, is_password_name, is_secret_name},
    settings_syntax::names_and_values,
    structured_values::without_auth_scheme,
    values::{is_distinctive, is_placeholder, is_switch, looks_random, random_parts},
};

/// How a path, the name of a cloud's resource and an encrypted value begin.
const REFERENCE_STARTS: [&str; 6] = ["/", "~/", "./", "../", "arn:", "ENC["];
/// What stands between the words of a name.
const WORD_SEPARATORS: [char; 5] = ['/', '.', '_', '-', ':'];
/// A part of a name may mix letters and digits up to this size, as `ec2` does.
const MAX_ABBREVIATION_BYTES: usize = 4;

/// Each name and value in `text`, unless the value is a sentence or a template's field.
pub(crate) fn settings_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    names_and_values(text)
        .map(|(name, value)| (name, without_auth_scheme(value)))
        .filter(|(_, value)| !is_placeholder(value) && !value.contains([' ', '{']))
}

/// Whether a setting is a secret whose value should be masked wherever it stands.
pub(crate) fn is_secret(name: &str, value: &str) -> bool {
    let has_secret_name = is_secret_name(name) && !is_harmless_name(name);
    (has_secret_name && is_opaque(value)) || is_encoded_login(value)
}

/// Whether a setting is a password, however short or plain.
pub(crate) fn is_password(name: &str, value: &str) -> bool {
    is_password_name(name) && !is_switch(value) && !is_reference(value)
}

/// Whether `value` is neither a path nor a name such as `rg-shared-1`.
fn is_opaque(value: &str) -> bool {
    if random_parts(value).next().is_some() {
        return true;
    }
    let is_name = value.split(WORD_SEPARATORS).all(is_word);
    is_distinctive(value) && !is_name && !is_reference(value)
}

fn is_word(part: &str) -> bool {
    let has_symbol = !part.chars().all(char::is_alphanumeric);
    !has_symbol && (part.len() <= MAX_ABBREVIATION_BYTES || !looks_random(part))
}

fn is_reference(value: &str) -> bool {
    REFERENCE_STARTS
        .iter()
        .any(|start| value.starts_with(start))
}

/// Whether `value` is an address with a password, in Base64, as Kubernetes keeps one.
fn is_encoded_login(value: &str) -> bool {
    let decoded = BASE64_STANDARD.decode(value).unwrap_or_default();
    str::from_utf8(&decoded).is_ok_and(|text| !passwords_in(text).is_empty())
}
