//! Reads the credentials in the login files of package managers and of network clients.

use crate::assignments::assignments_in;

/// The settings that hold a credential in an `.npmrc` or a `.pypirc`.
const CREDENTIAL_NAMES: [&str; 4] = ["_authToken", "_auth", "_password", "password"];
/// The words that come before a credential in a `.netrc`.
const NETRC_KEYWORDS: [&str; 2] = ["password", "account"];

/// Each credential in an `.npmrc` or a `.pypirc`, with the name of its setting.
pub(crate) fn registry_credentials(text: &str) -> Vec<(&'static str, String)> {
    let mut credentials = Vec::new();
    for line in text.lines() {
        for name in CREDENTIAL_NAMES {
            // npm puts the registry first, as in `//registry.npmjs.org/:_authToken=…`.
            let Some(start) = line.find(name) else {
                continue;
            };
            let assignments = assignments_in(&line[start..]).into_iter();
            let own = assignments.filter(|(assigned, _)| *assigned == name);
            credentials.extend(own.map(|(_, value)| (name, value)));
        }
    }
    credentials
}

/// Each credential in a `.netrc`, with the word that comes before it.
pub(crate) fn netrc_credentials(mut text: &str) -> Vec<(&str, &str)> {
    let words: Vec<&str> = std::iter::from_fn(|| take_word(&mut text)).collect();
    let pairs = words.iter().copied().zip(words.iter().copied().skip(1));
    pairs
        .filter(|(keyword, _)| NETRC_KEYWORDS.contains(keyword))
        .collect()
}

/// The last field of each line `host:port:database:user:password` of a `.pgpass`, with its escapes.
pub(crate) fn pgpass_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let mut separators = line
            .match_indices(':')
            .filter(|(position, _)| !line[..*position].ends_with('\\'));
        let (position, _) = separators.nth(3)?;
        Some(&line[position + 1..])
    })
}

/// Takes one word off the start of `text`. A word in quotes may hold spaces.
fn take_word<'a>(text: &mut &'a str) -> Option<&'a str> {
    let start = text.trim_start();
    if start.is_empty() {
        return None;
    }
    let quoted = start
        .strip_prefix('"')
        .and_then(|rest| rest.split_once('"'));
    let (word, rest) = quoted
        .or_else(|| start.split_once(char::is_whitespace))
        .unwrap_or((start, ""));
    *text = rest;
    Some(word)
}
