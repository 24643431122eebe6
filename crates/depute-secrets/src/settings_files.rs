//! Finds the secrets in files such as `secrets.yaml`, `prod.tfvars` and `compose.yaml`.
//!
//! Such a file may as well be a template, or only name secrets that are kept elsewhere. Masking those names would hide
//! ordinary code, so a value is judged by both its name and its looks.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{
    addresses::passwords_in,
    assignments::is_name_char,
    names::{is_harmless_name, is_password_name, is_secret_name, is_unambiguous_secret_name},
    settings_syntax::names_and_values,
    structured_values::without_auth_scheme,
    values::{is_distinctive, is_placeholder, is_switch, random_parts},
};

/// How a path, the name of a cloud's resource and an encrypted value begin.
const REFERENCE_STARTS: [&str; 6] = ["/", "~/", "./", "../", "arn:", "ENC["];
/// What stands between the words of a name.
const WORD_SEPARATORS: [char; 5] = ['/', '.', '_', '-', ':'];
/// A part of a name may mix letters and digits up to this size, as `ec2` does.
const MAX_ABBREVIATION_BYTES: usize = 4;
/// A key has a part of at least this size, as a UUID does. The hash in a file's name is shorter.
const MIN_KEY_PART_BYTES: usize = 12;
/// How a template's field begins within a value.
const FIELD_STARTS: [&str; 4] = ["{{", "${", "#{", "%{"];

/// Each name and value in `text`, unless the value is a template's field or a call.
pub(crate) fn settings_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    names_and_values(text)
        .map(|(name, value)| (name, without_auth_scheme(value)))
        .filter(|(_, value)| !is_placeholder(value) && !has_field(value) && !is_call(value))
}

/// Whether a setting is a secret whose value should be masked wherever it stands.
pub(crate) fn is_secret(name: &str, value: &str) -> bool {
    if is_encoded_login(value) {
        return true;
    }
    if !is_secret_name(name) || is_harmless_name(name) || value.contains(' ') {
        return false;
    }
    if random_parts(value).next().is_some() {
        return true;
    }
    if !is_distinctive(value) || is_reference(value) {
        return false;
    }
    // The surer the name is that of a secret, the less the value must look like one.
    let mut parts = value.split(WORD_SEPARATORS);
    if is_password(name, value) && has_letters_and_digits(value) {
        true
    } else if is_unambiguous_secret_name(name) {
        !parts.all(is_word)
    } else {
        parts.any(|part| part.len() >= MIN_KEY_PART_BYTES && has_letters_and_digits(part))
    }
}

/// Whether a setting is a password, however short or plain. A label such as "Enter the token" is none.
pub(crate) fn is_password(name: &str, value: &str) -> bool {
    let is_label = value.split(' ').any(is_placeholder);
    is_password_name(name) && !is_switch(value) && !is_reference(value) && !is_label
}

/// Whether `part` could stand in a name such as `rg-shared-ec2-1`.
fn is_word(part: &str) -> bool {
    let has_symbol = !part.chars().all(char::is_alphanumeric);
    !has_symbol && (part.len() <= MAX_ABBREVIATION_BYTES || !has_letters_and_digits(part))
}

fn has_letters_and_digits(text: &str) -> bool {
    text.contains(char::is_alphabetic) && text.contains(char::is_numeric)
}

fn has_field(value: &str) -> bool {
    value.starts_with('{') || FIELD_STARTS.iter().any(|start| value.contains(start))
}

/// Whether `value` is code such as `request.header('key')`.
fn is_call(value: &str) -> bool {
    value.split_once('(').is_some_and(|(function, arguments)| {
        function.chars().all(is_name_char) && (arguments.is_empty() || arguments.ends_with(')'))
    })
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
