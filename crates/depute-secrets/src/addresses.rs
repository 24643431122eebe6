//! Finds the passwords in URLs and connection strings.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::AhoCorasick;

use crate::values::{is_shaped_like_a_key, is_stand_in, random_parts};

const MAX_LOGIN_BYTES: usize = 1000;
/// How far around a password its connection string is looked for.
const NEARBY_BYTES: usize = 300;
const PASSWORD_KEYS: [&str; 5] = ["password=", "passwd=", "pwd=", "accountkey=", "sharedaccesskey="];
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
    static KEYS: LazyLock<Option<AhoCorasick>> =
        LazyLock::new(|| AhoCorasick::builder().ascii_case_insensitive(true).build(PASSWORD_KEYS).ok());
    let in_urls = text.match_indices("://").filter_map(|(at, mark)| in_login(text, at + mark.len()));
    let after_keys =
        KEYS.iter().flat_map(|keys| keys.find_iter(text)).filter_map(|key| after_key(text, key.range()));
    in_urls
        .chain(after_keys)
        .filter(|range| !range.is_empty() && !is_stand_in(&text[range.clone()]))
        .collect()
}

/// The password of `user:password@host`, or a token that stands in the user's place.
fn in_login(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..text.floor_char_boundary(start + MAX_LOGIN_BYTES)];
    let authority = rest.split(|c: char| c.is_whitespace() || "/\"'`".contains(c)).next()?;
    let login = &authority[..authority.rfind('@')?];
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    if is_shaped_like_a_key(user) || random_parts(user).next().is_some_and(|part| part == user) {
        return Some(start..start + login.len());
    }
    // Whoever sets `postgres:postgres` has nothing to hide.
    (password != user).then(|| start + login.len() - password.len()..start + login.len())
}

/// The value after a key such as `Password=`.
fn after_key(text: &str, key: Range<usize>) -> Option<Range<usize>> {
    let before = text[text.floor_char_boundary(key.start.saturating_sub(NEARBY_BYTES))..key.start]
        .rsplit('\n')
        .next()?;
    let after = text[key.end..text.floor_char_boundary(key.end + NEARBY_BYTES)].split('\n').next()?;
    let nearby = format!("{before} {after}").to_ascii_lowercase();
    // In `connect(host=h, password=p)`, it is a variable.
    let separator = before.trim_end().chars().next_back().filter(|c| !",(".contains(*c))?;
    let is_set_off = ";?&\"'".contains(separator) || before.ends_with(' ');
    if !is_set_off || !SIGNS_OF_A_CONNECTION.iter().any(|sign| nearby.contains(sign)) {
        return None;
    }
    if let Some((quoted, _)) = after.strip_prefix('\'').and_then(|rest| rest.split_once('\'')) {
        return (!quoted.starts_with([' ', '+'])).then(|| key.end + 1..key.end + 1 + quoted.len());
    }
    let ends = if separator == ';' { ";\"'`" } else { ";\"'`&" };
    let value = after.split(|c: char| c.is_whitespace() || ends.contains(c)).next()?;
    Some(key.end..key.end + value.len())
}
