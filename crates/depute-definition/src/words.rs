//! Compares words that people write in many styles: `maxTurns`, `max_turns`, `Max-Turns`.

fn normalized_chars(word: &str) -> impl Iterator<Item = char> {
    word.trim()
        .chars()
        .filter(|c| !matches!(c, '-' | '_'))
        .flat_map(char::to_lowercase)
}

/// Lowercases a word, and removes its `-` and `_`.
pub(crate) fn normalize(word: &str) -> String {
    normalized_chars(word).collect()
}

/// Whether two words differ only in style.
pub(crate) fn same_word(first: &str, second: &str) -> bool {
    normalized_chars(first).eq(normalized_chars(second))
}

/// Whether two words differ, apart from their style, by at most one edit or one swap of letters.
pub(crate) fn within_one_edit(first: &str, second: &str) -> bool {
    // Most pairs fail this cheap test, which spares the allocations below.
    let length_difference = normalized_chars(first)
        .count()
        .abs_diff(normalized_chars(second).count());
    length_difference <= 1 && strsim::osa_distance(&normalize(first), &normalize(second)) <= 1
}
