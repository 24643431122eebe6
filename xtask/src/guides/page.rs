//! Reads the steps that a page of the manual has its reader take.
//!
//! | Code block | Step |
//! |---|---|
//! | `sh` | runs; with `exit=N` it must end with that code, and with `skip` it is left out |
//! | `text`, right after `sh` | has lines that the commands must print, in that order |
//! | any with `file=PATH` | is saved there |

use anyhow::{Context, Result};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// What stands for any text in a line of output.
const WILDCARD: char = '…';

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Save { path: String, content: String },
    Run(Commands),
}

#[derive(Debug, PartialEq)]
pub(super) struct Commands {
    /// The line of the page on which their block starts.
    pub(super) line: usize,
    pub(super) script: String,
    pub(super) exit_code: i32,
    pub(super) shown_output: String,
}

impl Commands {
    /// The first line that the page shows, and that `output` lacks at its place.
    pub(super) fn missing_line(&self, output: &str) -> Option<&str> {
        let mut printed = output.lines();
        let mut shown = self.shown_output.lines().filter(|line| !line.is_empty());
        shown.find(|shown| !printed.any(|printed| matches(shown, printed)))
    }
}

pub(super) fn steps(markdown: &str) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    let mut follows_commands = false;
    let mut events = Parser::new(markdown).into_offset_iter();
    while let Some((event, span)) = events.next() {
        let may_be_output = std::mem::take(&mut follows_commands);
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) = event else {
            continue;
        };
        let mut content = String::new();
        for (event, _) in events.by_ref() {
            match event {
                Event::Text(text) => content.push_str(&text),
                Event::End(TagEnd::CodeBlock) => break,
                _ => {}
            }
        }
        let line = markdown[..span.start].matches('\n').count() + 1;
        let (language, option) = info.split_once(' ').unwrap_or((&info, ""));
        if let Some(path) = option.strip_prefix("file=") {
            let path = path.into();
            steps.push(Step::Save { path, content });
        } else if language == "sh" && option != "skip" {
            steps.push(Step::Run(Commands {
                line,
                script: content,
                exit_code: exit_code(option).with_context(|| {
                    format!("line {line}: `{option}` is neither `skip` nor `exit=N`")
                })?,
                shown_output: String::new(),
            }));
            follows_commands = true;
        } else if language == "text"
            && may_be_output
            && let Some(Step::Run(commands)) = steps.last_mut()
        {
            commands.shown_output = content;
        }
    }
    Ok(steps)
}

fn exit_code(option: &str) -> Option<i32> {
    if option.is_empty() {
        return Some(0);
    }
    option.strip_prefix("exit=")?.parse().ok()
}

/// Whether a line that a page shows stands for a printed one. The widths of columns don't count.
fn matches(shown: &str, printed: &str) -> bool {
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let shown = squeeze(shown);
    let printed = squeeze(printed);
    let Some((first, others)) = shown.split_once(WILDCARD) else {
        return shown == printed;
    };
    let (middle, last) = others.rsplit_once(WILDCARD).unwrap_or(("", others));
    let between = printed
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    let Some(mut rest) = between else {
        return false;
    };
    for part in middle.split(WILDCARD) {
        let Some((_, after)) = rest.split_once(part) else {
            return false;
        };
        rest = after;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(markdown: &str) -> Commands {
        match steps(markdown).unwrap().pop() {
            Some(Step::Run(commands)) => commands,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn only_the_text_right_after_commands_is_their_output() {
        let page = "```sh exit=1\nfalse\n```\n\nSome words.\n\n```text\nother\n```\n\n```sh skip\nreboot\n```\n";
        let commands = commands(page);
        assert_eq!(commands.script, "false\n");
        assert_eq!(commands.exit_code, 1);
        assert_eq!(commands.shown_output, "");
    }

    #[test]
    fn a_mistyped_option_is_an_error() {
        assert!(steps("```sh skp\nreboot\n```\n").is_err());
    }

    #[test]
    fn the_shown_lines_must_be_printed_whole_and_in_order() {
        let commands = commands("```sh\nx\n```\n\n```text\none two\nran in … s…\n```\n");
        assert_eq!(
            commands.missing_line("one   two\nmore\nran in 2 s, well"),
            None
        );
        assert_eq!(
            commands.missing_line("one two three\nran in 2 s"),
            Some("one two")
        );
        assert_eq!(
            commands.missing_line("ran in 2 s\none two"),
            Some("ran in … s…")
        );
        assert_eq!(
            commands.missing_line("one two\nran in 2 h"),
            Some("ran in … s…")
        );
    }
}
