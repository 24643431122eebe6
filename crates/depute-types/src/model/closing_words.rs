//! Tells a short answer that only points to an earlier report from one that says something itself.

/// A last reply of fewer bytes may only be closing words.
const SHORT_REPLY_BYTES: usize = 200;
/// A reply of nothing but these words, such as "All done.", has no content of its own.
const EMPTY_WORDS: [&str; 16] = [
    "done",
    "finished",
    "complete",
    "completed",
    "all",
    "the",
    "task",
    "review",
    "report",
    "is",
    "it",
    "that",
    "s",
    "i",
    "m",
    "am",
];
/// After "above", these show that it is about a place or a number, as in "above line 9".
const OBJECTS: [&str; 8] = ["the", "a", "an", "its", "line", "lines", "this", "that"];
const POINTERS: [&str; 7] = [
    "previous message",
    "previous reply",
    "previous response",
    "earlier message",
    "earlier reply",
    "last message",
    "上記",
];

/// How a short answer refers to what came before it.
#[derive(PartialEq)]
pub(super) enum Reference {
    /// It says so, as "See above." does.
    Stated,
    /// It says only that the work is over.
    Implied,
}

/// How `answer` refers to earlier text, or `None` if it stands alone.
pub(super) fn reference_in(answer: &str) -> Option<Reference> {
    // A program may be waiting for exactly this text.
    let is_json = serde_json::from_str::<serde_json::Value>(answer).is_ok();
    if answer.len() >= SHORT_REPLY_BYTES || is_json {
        return None;
    }
    let answer = answer.to_lowercase();
    if points_above(&answer) || POINTERS.iter().any(|pointer| answer.contains(pointer)) {
        return Some(Reference::Stated);
    }
    let is_empty = words(&answer).all(|word| EMPTY_WORDS.contains(&word));
    (is_empty && !answer.ends_with('?')).then_some(Reference::Implied)
}

fn points_above(answer: &str) -> bool {
    answer.split(['.', ',', ';', ':', '\n']).any(|clause| {
        let words: Vec<&str> = words(clause).chain([""]).collect();
        words
            .windows(2)
            .any(|pair| pair[0] == "above" && !is_object(pair[1]))
    })
}

fn is_object(word: &str) -> bool {
    OBJECTS.contains(&word) || word.starts_with(|first: char| first.is_ascii_digit())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}
