//! Finds the passwords in URLs and connection strings.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::AhoCorasick;

use crate::{
    names::marks_a_secret,
    values::{is_shaped_like_a_key, is_stand_in, is_switch, random_parts},
};

const MAX_LOGIN_BYTES: usize = 1000;
/// How far around a password its connection string is looked for.
const NEARBY_BYTES: usize = 300;
const PASSWORD_KEYS: [&str; 5] = ["password", "passwd", "pwd", "accountkey", "sharedaccesskey"];
/// One of these stands near a password in a connection string, and seldom near an assignment in code.
const SIGNS_OF_A_CONNECTION: &[&str] = &[
    "://",
    "jdbc:",
    "server=",
    "host=",
    "dbname=",
    "database=",
    "source=",
    "uid=",
    "user id=",
    "accountname=",
];

pub(crate) fn passwords_in(text: &str) -> Vec<Range<usize>> {
    static KEYS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
        AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(PASSWORD_KEYS)
            .ok()
    });
    let in_urls = text
        .match_indices("://")
        .filter_map(|(at, mark)| in_login(text, at + mark.len()));
    let after_keys = KEYS
        .iter()
        .flat_map(|keys| keys.find_iter(text))
        .filter_map(|key| after_key(text, key.range()));
    in_urls
        .chain(after_keys)
        .filter(|range| !range.is_empty() && !is_stand_in(&text[range.clone()]))
        .collect()
}

/// The password of `user:password@host`, or a token that stands in the user's place.
fn in_login(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..text.floor_char_boundary(start + MAX_LOGIN_BYTES)];
    let authority = rest
        .split(|c: char| c.is_whitespace() || "/\"'`".contains(c))
        .next()?;
    let login = &authority[..authority.rfind('@')?];
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    if is_shaped_like_a_key(user) || random_parts(user).next().is_some_and(|part| part == user) {
        return Some(start..start + login.len());
    }
    // In `host:443?to=a@b`, it is a port.
    if password
        .split_once(['?', '#'])
        .is_some_and(|(port, _)| port.parse::<u16>().is_ok())
    {
        return None;
    }
    // Whoever sets `postgres:postgres` has nothing to hide.
    (password != user).then(|| start + login.len() - password.len()..start + login.len())
}

/// The value after a key such as `Password`, if that stands in a connection string.
fn after_key(text: &str, key: Range<usize>) -> Option<Range<usize>> {
    let before = text[text.floor_char_boundary(key.start.saturating_sub(NEARBY_BYTES))..key.start]
        .rsplit('\n')
        .next()?;
    let after = text[key.end..text.floor_char_boundary(key.end + NEARBY_BYTES)]
        .split('\n')
        .next()?;
    let rest = after
        .trim_start_matches(' ')
        .strip_prefix('=')?
        .trim_start_matches(' ');
    let nearby = format!("{before} {after}").to_ascii_lowercase();
    if before.ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c))
        || !SIGNS_OF_A_CONNECTION
            .iter()
            .any(|sign| nearby.contains(sign))
    {
        return None;
    }
    let is_listed = before.trim_end().ends_with(';')
        || rest.split(' ').next().is_some_and(|it| it.contains(';'));
    let is_in_query = before.ends_with(['?', '&']);
    // In `connect(host=h, password=p)`, it is a variable.
    let is_code = nearby.contains(", ") || before.ends_with('(') || !after.starts_with('=');
    if is_code && !is_listed && !is_in_query {
        return None;
    }
    let value = value_at_start(
        rest,
        if is_listed {
            "; \t\r\"'`"
        } else {
            "; \t\r\"'`&"
        },
    );
    // A quote there may end a string in code, to which a variable is added.
    let is_joined = rest[value.clone()].starts_with([' ', '+']);
    let start = key.end + after.len() - rest.len();
    (!is_joined).then(|| start + value.start..start + value.end)
}

/// The value with which `text` begins: what is in quotes or braces, or else all up to one of the `ends`.
fn value_at_start(text: &str, ends: &str) -> Range<usize> {
    let enclosed = [('"', '"'), ('\'', '\''), ('{', '}')]
        .into_iter()
        .find_map(|(open, close)| {
            let (inner, _) = text.strip_prefix(open)?.split_once(close)?;
            // `{name}` is a slot of a template.
            let is_slot = open == '{'
                && inner
                    .chars()
                    .all(|c| c.is_ascii_lowercase() || "_.".contains(c));
            (!is_slot).then(|| 1..1 + inner.len())
        });
    enclosed.unwrap_or_else(|| 0..text.find(|c| ends.contains(c)).unwrap_or(text.len()))
}

/// The secrets among the parts of one value, which is known to be data and not code: a connection string of any kind, a list
/// of options or headers, or JSON.
pub(crate) fn secrets_in_value(value: &str) -> Vec<&str> {
    let mut secrets = Vec::from_iter(named_secrets(value).map(|(_, secret)| secret));
    // A login, with or without a scheme: `user:password@host`, or Oracle's `user/password@host`.
    if let Some((login, _host)) = value
        .rsplit_once('@')
        .filter(|_| !value.contains([' ', ';', ',']))
    {
        let login = login.split_once("://").map_or(login, |(_, rest)| rest);
        let parts = match login.strip_prefix("jdbc:oracle:") {
            Some(rest) => rest.split_once('/'),
            // `host:3000/@name` has a port, and `sha256` follows the name of an image.
            None => login.split_once(':').filter(|(user, rest)| {
                let is_port = rest
                    .split('/')
                    .next()
                    .is_some_and(|it| it.parse::<u16>().is_ok())
                    && rest.contains('/');
                !user.contains('/') && *user != "mailto" && !is_port && !value.contains("@sha256:")
            }),
        };
        secrets.extend(
            parts
                .filter(|(user, password)| user != password)
                .map(|(_, password)| password),
        );
    }
    secrets.retain(|secret| secret.len() >= 4 && !is_switch(secret) && !is_stand_in(secret));
    secrets
}

/// Each `name=value` or `"name": "value"` in `text` whose name marks a secret.
pub(crate) fn named_secrets(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices(['=', ':']).filter_map(|(at, sign)| {
        let before = text[..at].trim_end();
        let before = if sign == ":" {
            before.strip_suffix('"')?
        } else {
            before
        };
        let name = before
            .rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c))
            .next()?;
        let is_secret = marks_a_secret(name)
            || ["pwd", "auth"]
                .iter()
                .any(|it| name.eq_ignore_ascii_case(it));
        let rest = is_secret.then(|| text[at + 1..].trim_start())?;
        let rest = ["Bearer ", "Basic "]
            .iter()
            .find_map(|scheme| rest.strip_prefix(scheme))
            .unwrap_or(rest);
        (sign == "=" || rest.starts_with('"'))
            .then(|| (name, &rest[value_at_start(rest, "; \t\r\n\"',&")]))
    })
}
