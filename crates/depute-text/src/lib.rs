#![doc = include_str!("../README.md")]

use std::borrow::Cow;

/// What stands in a command's output for the lines of a file that a rule withholds.
pub const HIDDEN_BY_A_RULE: &str = "[hidden by a rule]";

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = cut(word, 100).to_lowercase();
    let distance =
        |candidate: &str| strsim::osa_distance(&word, &cut(candidate, 100).to_lowercase());
    let (distance, best) = candidates
        .into_iter()
        .map(|candidate| (distance(candidate), candidate))
        .min()?;
    (distance <= (word.chars().count() / 3).max(1)).then_some(best)
}

/// "did you mean `x`?" if a candidate is close, else a list of the first twenty.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<_> = candidates.into_iter().collect();
    match closest(word, candidates.iter().copied()) {
        Some(best) => format!("did you mean `{best}`?"),
        None if candidates.is_empty() => "there are none to choose from".to_owned(),
        None => {
            let more = if candidates.len() > 20 { ", …" } else { "" };
            format!("choose from {}{more}", quoted(candidates.iter().take(20)))
        }
    }
}

/// "`a`, `b`, `c`".
pub fn quoted(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items
        .into_iter()
        .map(|item| format!("`{}`", item.as_ref()))
        .collect::<Vec<_>>()
        .join(", ")
}

/// At most `max` characters of `text`, and an ellipsis if there were more.
pub fn cut(text: &str, max: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// [`cut`], on one line.
pub fn one_line(text: &str, max: usize) -> String {
    let (mut line, mut chars) = (String::with_capacity(text.len().min(max)), 0);
    for word in text.split_whitespace() {
        let space = if line.is_empty() { "" } else { " " };
        line.extend([space, word]);
        chars += space.len() + word.chars().count();
        if chars > max {
            return cut(&line, max).into_owned();
        }
    }
    line
}

/// A string as it is, and any other value as JSON.
pub fn of_json(value: &serde_json::Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A URL's host and port, without what may hold a secret.
pub fn host_of(url: &str) -> &str {
    let (_, rest) = url.split_once("://").unwrap_or_default();
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}

/// `text`, with an escape for each character that hides, or that moves others. Line ends and tabs stay.
pub fn revealed(text: &str) -> Cow<'_, str> {
    let hides = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(
                c,
                '\u{ad}'
                    | '\u{61c}'
                    | '\u{180e}'
                    | '\u{200b}'
                    | '\u{200e}'
                    | '\u{200f}'
                    | '\u{feff}'
            )
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fff9}'..='\u{fffb}')
            || matches!(c, '\u{e0000}'..='\u{e007f}')
    };
    if !text.contains(hides) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if hides(c) {
                c.escape_default().to_string()
            } else {
                c.into()
            }
        })
        .collect()
}

/// "1 agent", "2 agents".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "950", "12.3k", "1.0M".
pub fn quantity(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        1000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// "$0.0123", "$1.50", or "$?" for an unknown cost.
pub fn dollars(cost: Option<f64>) -> String {
    cost.map_or_else(
        || "$?".to_owned(),
        |cost| format!("${cost:.*}", if cost < 1.0 { 4 } else { 2 }),
    )
}

/// "5 min ago".
pub fn ago(moment: std::time::SystemTime) -> String {
    let seconds = moment.elapsed().unwrap_or_default().as_secs();
    let (unit, name) = [(86_400, "d"), (3600, "h"), (60, "min")]
        .into_iter()
        .find(|&(unit, _)| seconds >= unit)
        .unwrap_or((1, "s"));
    format!("{} {name} ago", seconds / unit)
}

/// Whether `text` is like `pattern`, in which `*` stands for any text.
pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let start = parts.next().unwrap_or_default();
    let Some(end) = parts.next_back() else {
        return text == start;
    };
    let middle = text
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end));
    middle
        .and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

/// The JSON that a model's answer is, or has in a fence. Models fence theirs, whatever they are told.
pub fn json_in(answer: &str) -> serde_json::Result<serde_json::Value> {
    let fenced = answer
        .split_once("```")
        .and_then(|(_, rest)| rest.split_once('\n')?.1.rsplit_once("```"));
    serde_json::from_str(answer)
        .or_else(|error| fenced.map_or(Err(error), |(json, _)| serde_json::from_str(json)))
}
