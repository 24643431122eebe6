#![doc = include_str!("../README.md")]

mod invisible;

use std::{borrow::Cow, time::SystemTime};

pub use invisible::revealed;
use serde_json::Value;

/// The text that replaces, in a command's output, the lines of a file that a rule withholds.
pub const HIDDEN_BY_A_RULE: &str = "[hidden by a rule]";

/// Edit distance takes quadratic time, so only the start of a long word is compared.
const MAX_COMPARED_CHARS: usize = 100;
const MAX_SUGGESTIONS: usize = 20;

/// Finds the candidate of which `word` is most likely a misspelling, if any is close enough.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let comparable = |text: &str| cut(text, MAX_COMPARED_CHARS).to_lowercase();
    let word = comparable(word);
    let (distance, best) = candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &comparable(candidate)),
                candidate,
            )
        })
        .min()?;
    let max_distance = (word.chars().count() / 3).max(1);
    (distance <= max_distance).then_some(best)
}

/// Advice for an unknown `word`: "did you mean `x`?" if a candidate is close, and otherwise a list
/// of the first twenty candidates.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<_> = candidates.into_iter().collect();
    if candidates.is_empty() {
        return "there are none to choose from".to_owned();
    }
    if let Some(best) = closest(word, candidates.iter().copied()) {
        return format!("did you mean `{best}`?");
    }
    let list = quoted(candidates.iter().take(MAX_SUGGESTIONS));
    let more = if candidates.len() > MAX_SUGGESTIONS {
        ", …"
    } else {
        ""
    };
    format!("choose from {list}{more}")
}

/// Puts each item in backticks, and joins them with commas.
pub fn quoted(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items
        .into_iter()
        .map(|item| format!("`{}`", item.as_ref()))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Keeps the first `max` characters of `text`, and adds an ellipsis if there were more.
pub fn cut(text: &str, max: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Collapses each run of whitespace into one space, and [cuts](cut) the result to `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    let mut line = String::with_capacity(text.len().min(max));
    let mut chars = 0;
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
            chars += 1;
        }
        line.push_str(word);
        chars += word.chars().count();
        if chars > max {
            return cut(&line, max).into_owned();
        }
    }
    line
}

/// Shows a JSON value to a person: a string without its quotes, and any other value as JSON.
pub fn of_json(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Applies `change` to every string in `value`.
pub fn map_strings(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => {
            for item in items {
                map_strings(item, change);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                map_strings(field, change);
            }
        }
        _ => {}
    }
}

/// Writes bytes, such as a digest, in lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Formats a number with a noun that has a regular plural: "1 agent", "2 agents".
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// Abbreviates a large number: "950", "12.3k", "1.0M".
pub fn quantity(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        // A greater number would round to "1000.0k".
        1000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// Formats a cost: "$0.0123", "$1.50", or "$?" if it is unknown.
pub fn dollars(cost: Option<f64>) -> String {
    match cost {
        None => "$?".to_owned(),
        Some(cost) if cost < 1.0 => format!("${cost:.4}"),
        Some(cost) => format!("${cost:.2}"),
    }
}

/// Says how long ago `moment` was, in the largest whole unit: "5 min ago".
pub fn ago(moment: SystemTime) -> String {
    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;

    let seconds = moment.elapsed().unwrap_or_default().as_secs();
    match seconds {
        0..MINUTE => format!("{seconds} s ago"),
        MINUTE..HOUR => format!("{} min ago", seconds / MINUTE),
        HOUR..DAY => format!("{} h ago", seconds / HOUR),
        _ => format!("{} d ago", seconds / DAY),
    }
}

/// Whether all of `text` matches `pattern`, in which `*` stands for any text.
pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let mut literals = pattern.split('*');
    let prefix = literals.next().unwrap_or_default();
    let Some(suffix) = literals.next_back() else {
        return text == prefix;
    };
    let Some(mut rest) = text
        .strip_prefix(prefix)
        .and_then(|rest| rest.strip_suffix(suffix))
    else {
        return false;
    };
    for literal in literals {
        match rest.split_once(literal) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// Parses a model's answer as JSON. Models often put it in a Markdown code fence, whatever they are
/// told, so the content of a fence counts too.
pub fn json_in(answer: &str) -> serde_json::Result<serde_json::Value> {
    serde_json::from_str(answer).or_else(|error| match fenced_code(answer) {
        Some(code) => serde_json::from_str(code),
        None => Err(error),
    })
}

/// The text between the first code fence's line and the last fence.
fn fenced_code(markdown: &str) -> Option<&str> {
    let (_, after_fence) = markdown.split_once("```")?;
    let (_language, rest) = after_fence.split_once('\n')?;
    let (code, _) = rest.rsplit_once("```")?;
    Some(code)
}
