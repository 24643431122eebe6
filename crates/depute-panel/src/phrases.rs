//! Words the messages of the layers beneath for the panel: in the reader's language, and with the page's own buttons.
//!
//! Those layers write English, and records store it. So a message is recognised by its wording, in
//! `messages/phrases.txt`. One that isn't there is shown as it is.

use std::{fmt::Display, sync::LazyLock};

use crate::interpolation::interpolate;

/// How far messages within messages are followed. It bounds the work that a text from a model can cause.
const MAX_NESTING: usize = 5;

static PHRASES: LazyLock<Vec<Phrase>> = LazyLock::new(|| {
    let paragraphs = include_str!("../messages/phrases.txt").split("\n\n");
    paragraphs.filter_map(Phrase::parse).collect()
});

/// One message of a library's.
struct Phrase {
    /// The text before its first argument.
    start: &'static str,
    arguments: Vec<Argument>,
    /// How the panel says it in English, with `{0}` for the first argument.
    english: String,
    japanese: &'static str,
}

struct Argument {
    /// Whether it is a message itself, and not a name or a path.
    is_message: bool,
    /// The text between it and the next argument, or the end.
    followed_by: &'static str,
}

impl Phrase {
    /// Reads a paragraph of the file. A comment is none.
    fn parse(paragraph: &'static str) -> Option<Self> {
        let wording = |tag| paragraph.lines().find_map(|line| line.strip_prefix(tag));
        let mut parts = paragraph.lines().next()?.split('{');
        let start = parts.next()?;
        let mut as_written = start.to_owned();
        let mut arguments = Vec::new();
        for (index, part) in parts.enumerate() {
            let (kind, followed_by) = part.split_once('}')?;
            as_written.push_str(&format!("{{{index}}}{followed_by}"));
            arguments.push(Argument {
                is_message: kind == "message",
                followed_by,
            });
        }
        Some(Self {
            start,
            arguments,
            english: wording("en = ").map_or(as_written, String::from),
            japanese: wording("ja = ")?,
        })
    }

    /// The value of each argument, if `text` is this message.
    fn values_in<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        let mut rest = text.strip_prefix(self.start)?;
        let Some((last, earlier)) = self.arguments.split_last() else {
            return rest.is_empty().then(Vec::new);
        };
        let mut values = Vec::new();
        for argument in earlier {
            let (value, after) = rest.split_once(argument.followed_by)?;
            values.push(value);
            rest = after;
        }
        values.push(rest.strip_suffix(last.followed_by)?);
        Some(values)
    }

    fn reword(&self, text: &str, language: &str, nesting: usize) -> Option<String> {
        let mut values = Vec::new();
        for (value, argument) in self.values_in(text)?.into_iter().zip(&self.arguments) {
            let reworded = argument
                .is_message
                .then(|| reword_if_known(value, language, nesting + 1))
                .flatten();
            // Words such as ", and" join any two clauses, so they count only after a message that is known.
            let leads = self.start.is_empty() && values.is_empty();
            if leads && argument.is_message && reworded.is_none() {
                return None;
            }
            values.push(reworded.unwrap_or_else(|| value.into()));
        }
        let values: Vec<_> = values.iter().map(|value| value as &dyn Display).collect();
        Some(match language {
            "ja" => interpolate(self.japanese, &values),
            _ => interpolate(&self.english, &values),
        })
    }
}

fn reword_if_known(text: &str, language: &str, nesting: usize) -> Option<String> {
    if nesting > MAX_NESTING {
        return None;
    }
    let mut phrases = PHRASES.iter();
    phrases.find_map(|phrase| phrase.reword(text, language, nesting))
}

/// A library's message as the panel says it, in the `language` with this tag. Backticks mark code.
pub(crate) fn reword(text: &str, language: &str) -> String {
    reword_if_known(text, language, 0).unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_within_messages_are_reworded_and_names_are_not() {
        let cases = [
            (
                "no rule allows `it runs a command`",
                "`it runs a command` を許可するルールがありません",
            ),
            (
                "of `a.txt`, the rule `edit(*)` from /s.toml says to ask",
                "`a.txt` について、/s.toml のルール `edit(*)` が確認を求めています",
            ),
            (
                "The new branch `x` stays, at 1234567.",
                "新しいブランチ `x` は 1234567 に残ります。",
            ),
            ("salt, and pepper", "salt, and pepper"),
        ];
        for (english, japanese) in cases {
            assert_eq!(reword(english, "ja"), japanese);
            assert_eq!(reword(english, "en"), english);
        }
    }

    #[test]
    fn a_text_full_of_joining_words_is_left_as_it_is() {
        let text = "a, and b; c says to ask, and ".repeat(20_000);
        assert_eq!(reword(&text, "ja"), text);
    }
}
