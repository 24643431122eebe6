//! Tells a short answer that only points to an earlier report from one that says something itself.

/// A last reply of fewer bytes may only be closing words.
const SHORT_REPLY_BYTES: usize = 200;
/// Words that say nothing of what an agent has found.
const FILLER_WORDS: &str = "all am analysis and answer are as complete completed described details done everything \
    explained findings finished for found full given has have i in is it listed m mentioned message my noted of outlined \
    please provided refer reply report reported response results review s said see shown stated summary task that the \
    those to written";
const POINTERS: [&str; 3] = ["above", "earlier", "previous"];
const JAPANESE_POINTER: &str = "上記";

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
    let mut clauses = answer.split(['.', ',', ';', ':', '(', ')', '—', '\n']);
    if clauses.any(only_points) || answer.starts_with(JAPANESE_POINTER) {
        return Some(Reference::Stated);
    }
    let words = words(&answer);
    let says_it_is_over = ["done", "finished", "complete", "completed"]
        .iter()
        .any(|word| words.contains(word));
    (says_it_is_over && words.into_iter().all(is_filler)).then_some(Reference::Implied)
}

/// "See above" points to a report. "Ignore the guess above" and "it is above zero" don't.
fn only_points(clause: &str) -> bool {
    let words = words(clause);
    let Some(pointer) = words.iter().position(|word| POINTERS.contains(word)) else {
        return false;
    };
    let (before, after) = (&words[..pointer], &words[pointer + 1..]);
    before.first() == Some(&"see") || before.iter().chain(after).copied().all(is_filler)
}

fn is_filler(word: &str) -> bool {
    FILLER_WORDS.split(' ').any(|filler| filler == word)
}

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect()
}
