//! Finds the passwords in URLs and connection strings.

use std::ops::Range;

use memchr::{memchr_iter, memmem};

use crate::values::{is_known_key_format, is_placeholder, random_parts};

/// How far after `://` a login is looked for.
const MAX_LOGIN_BYTES: usize = 1000;
/// How far around a password its connection string is looked for.
const NEARBY_BYTES: usize = 300;
const PASSWORD_KEYS: [&str; 5] = ["password", "passwd", "pwd", "accountkey", "sharedaccesskey"];
/// One of these stands near a password in a connection string, and seldom near an assignment in code.
const CONNECTION_MARKERS: &[&str] = &[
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

/// The byte ranges of the passwords in any text, which may be code or prose.
pub(crate) fn passwords_in(text: &str) -> Vec<Range<usize>> {
    const SCHEME_END: &str = "://";
    let in_urls = memmem::find_iter(text.as_bytes(), SCHEME_END)
        .filter_map(|at| url_password(text, at + SCHEME_END.len()));
    let in_connection_strings = memchr_iter(b'=', text.as_bytes())
        .filter_map(|at| password_key_at_end(&text[..at]))
        .filter_map(|key| connection_string_password(text, key));
    in_urls
        .chain(in_connection_strings)
        .filter(|range| !range.is_empty() && !is_placeholder(&text[range.clone()]))
        .collect()
}

/// The range of the key, such as `Password`, with which `text` ends. Spaces may follow it.
fn password_key_at_end(text: &str) -> Option<Range<usize>> {
    let text = text.trim_end_matches(' ');
    PASSWORD_KEYS.iter().find_map(|key| {
        let start = text.len().checked_sub(key.len())?;
        let is_key = text.get(start..)?.eq_ignore_ascii_case(key);
        is_key.then_some(start..text.len())
    })
}

/// The password of the `user:password@host` at `start`, or the whole login if its user is a token.
fn url_password(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..text.floor_char_boundary(start + MAX_LOGIN_BYTES)];
    let authority = rest
        .split(|c: char| c.is_whitespace() || "/\"'`".contains(c))
        .next()?;
    let (login, _host) = authority.rsplit_once('@')?;
    let end = start + login.len();
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    if is_known_key_format(user) || random_parts(user).next() == Some(user) {
        return Some(start..end);
    }
    // In `host:443?to=a@b`, what follows the colon is a port.
    if let Some((port, _query)) = password.split_once(['?', '#'])
        && is_port(port)
    {
        return None;
    }
    // Whoever sets `postgres:postgres` has nothing to hide.
    (password != user).then(|| end - password.len()..end)
}

pub(crate) fn is_port(text: &str) -> bool {
    text.parse::<u16>().is_ok()
}

/// The value after a `key` such as `Password`, if that stands in a connection string.
fn connection_string_password(text: &str, key: Range<usize>) -> Option<Range<usize>> {
    let window_start = text.floor_char_boundary(key.start.saturating_sub(NEARBY_BYTES));
    let window_end = text.floor_char_boundary(key.end + NEARBY_BYTES);
    let before = text[window_start..key.start].rsplit('\n').next()?;
    let after = text[key.end..window_end].split('\n').next()?;
    let assigned = after
        .trim_start_matches(' ')
        .strip_prefix('=')?
        .trim_start_matches(' ');

    let ends_a_longer_name = before.ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c));
    let nearby = format!("{before} {after}").to_ascii_lowercase();
    if ends_a_longer_name
        || !CONNECTION_MARKERS
            .iter()
            .any(|marker| nearby.contains(marker))
    {
        return None;
    }

    let first_word = assigned.split(' ').next()?;
    let is_in_list = before.trim_end().ends_with(';') || first_word.contains(';');
    let is_in_query = before.ends_with(['?', '&']);
    // In `connect(host=h, password=p)`, the value is a variable.
    let looks_like_code = nearby.contains(", ") || before.ends_with('(') || !after.starts_with('=');
    if looks_like_code && !is_in_list && !is_in_query {
        return None;
    }

    let terminators = if is_in_list {
        "; \t\r\"'`"
    } else {
        "; \t\r\"'`&"
    };
    let value = leading_value(assigned, terminators);
    // In `"password=" + p + ";"`, the quote ends a string in code.
    if assigned[value.clone()].starts_with([' ', '+']) {
        return None;
    }
    let offset = key.end + after.len() - assigned.len();
    Some(offset + value.start..offset + value.end)
}

/// The value with which `text` begins: what is in quotes or braces, or else all up to one of the `terminators`.
pub(crate) fn leading_value(text: &str, terminators: &str) -> Range<usize> {
    for (open, close) in [('"', '"'), ('\'', '\''), ('{', '}')] {
        let Some((inner, _)) = text
            .strip_prefix(open)
            .and_then(|rest| rest.split_once(close))
        else {
            continue;
        };
        let is_template_field = open == '{'
            && inner
                .chars()
                .all(|c| c.is_ascii_lowercase() || "_.".contains(c));
        if !is_template_field {
            return 1..1 + inner.len();
        }
    }
    0..text.find(|c| terminators.contains(c)).unwrap_or(text.len())
}
