//! Finds the secrets within a value that has parts, such as JSON, a list of options or a login.

use crate::{
    addresses::{is_port, leading_value},
    assignments::is_name_char,
    names::is_secret_name,
    values::{is_placeholder, is_switch},
};

/// A shorter part of a value is not taken for a secret.
const MIN_SECRET_BYTES: usize = 4;

/// The secrets within one value that is known to be data and not code: a connection string of any
/// kind, a list of options or headers, or JSON.
pub(crate) fn secrets_in_value(value: &str) -> Vec<&str> {
    let mut secrets: Vec<&str> = named_secrets(value).map(|(_, secret)| secret).collect();
    if let Some((user, password)) = login_in(value)
        && user != password
    {
        secrets.push(password);
    }
    secrets.retain(|secret| {
        secret.len() >= MIN_SECRET_BYTES && !is_switch(secret) && !is_placeholder(secret)
    });
    secrets
}

/// The user and password of `user:password@host`, with or without a scheme, or of Oracle's `user/password@host`.
fn login_in(value: &str) -> Option<(&str, &str)> {
    if value.contains([' ', ';', ',']) {
        return None;
    }
    let (before_host, _host) = value.rsplit_once('@')?;
    let login = before_host
        .split_once("://")
        .map_or(before_host, |(_scheme, rest)| rest);
    if let Some(login) = login.strip_prefix("jdbc:oracle:") {
        return login.split_once('/');
    }
    let (user, password) = login.split_once(':')?;
    // These have a colon and an `@` too: `host:3000/@name`, `mailto:a@b` and `image:tag@sha256:…`.
    let has_port = password
        .split_once('/')
        .is_some_and(|(port, _path)| is_port(port));
    let is_something_else =
        has_port || user.contains('/') || user == "mailto" || value.contains("@sha256:");
    (!is_something_else).then_some((user, password))
}

/// Each `name=value` or `"name": "value"` in `text` whose name is that of a secret.
pub(crate) fn named_secrets(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices(['=', ':'])
        .filter_map(|(at, separator)| {
            let is_json = separator == ":";
            let mut before = text[..at].trim_end();
            if is_json {
                before = before.strip_suffix('"')?;
            }
            let name = before.rsplit(|c| !is_name_char(c)).next()?;
            let is_secret = is_secret_name(name)
                || name.eq_ignore_ascii_case("pwd")
                || name.eq_ignore_ascii_case("auth");
            if !is_secret {
                return None;
            }
            let after = without_auth_scheme(text[at + 1..].trim_start());
            if is_json && !after.starts_with('"') {
                return None;
            }
            Some((name, &after[leading_value(after, "; \t\r\n\"',&")]))
        })
}

pub(crate) fn without_auth_scheme(text: &str) -> &str {
    text.strip_prefix("Bearer ")
        .or_else(|| text.strip_prefix("Basic "))
        .unwrap_or(text)
}
