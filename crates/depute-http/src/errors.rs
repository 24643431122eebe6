//! What may be said of a request that failed.

use std::{cmp::Reverse, error::Error};

/// Anything shorter in a header is a word such as `true`, and cutting it out would only garble an error.
const SHORTEST_SECRET: usize = 6;

/// The last in the chain of sources.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    std::iter::successors(Some(error), |&error| error.source())
        .last()
        .unwrap_or(error)
}

/// Servers echo what they were sent: whole, as JSON, or one part of a cookie or of `Bearer abc`.
pub fn without_secrets<'a>(
    message: &str,
    key: Option<&'a str>,
    header_values: impl IntoIterator<Item = &'a str>,
) -> String {
    let parts = |value: &'a str| value.split(|c| " ;,=:\"\\{}[]".contains(c)).chain([value]);
    let parts = header_values.into_iter().flat_map(parts);
    let parts = parts.filter(|part| part.len() >= SHORTEST_SECRET && *part != "Bearer");
    let mut secrets = Vec::from_iter(parts.chain(key.filter(|key| !key.is_empty())));
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets
        .into_iter()
        .fold(message.to_owned(), |message, secret| {
            message.replace(secret, "[key]")
        })
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn no_part_of_a_secret_is_left() {
        let headers = ["s=abcdefg; b=abcdefghij", "Bearer token-1", "true"];
        assert_eq!(
            without_secrets(
                "abcdefghij, abcdefg and k9 are no Bearer like token-1, true",
                Some("k9"),
                headers
            ),
            "[key], [key] and [key] are no Bearer like [key], true"
        );
    }
}
