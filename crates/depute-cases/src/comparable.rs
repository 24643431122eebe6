//! Reduces what a model was shown to the facts in it, which are the same on every machine and in every release.

use std::sync::LazyLock;

use regex::Regex;

/// How Depute's own notes on a command begin. Any other line may be the command's, even one in brackets.
const NOTES_ON_COMMANDS: [&str; 9] = [
    "[No output.]",
    "[exit code ",
    "[This command was confined. ",
    "[These control files were ",
    "[The unfinished git operation ",
    "[Package caches only take additions. ",
    "[Cut here; there were ",
    "[timed out after ",
    "[stopped; the output is in ",
];
/// How Depute's own notes in the result of a file tool begin, after the bracket and any count.
const NOTES_ON_FILES: [&str; 14] = [
    "Lines ",
    "This file is not UTF-8",
    "The file is empty",
    "The folder is empty",
    "A notebook, ",
    "of ",
    "More matches follow",
    "Files that git ignores ",
    "Skipped: ",
    "Cut here. ",
    "For the rest, ",
    "Left out",
    "staged, ",
    "What is uncommitted ",
];
/// How the first line begins where a file tool gives a sentence in place of data.
const SENTENCES: [&str; 6] = [
    "There is no difference",
    "Edited ",
    "Wrote ",
    "No matches",
    "No files match",
    "That is a folder",
];
/// How a status begins. A case's copy is on `main`, whatever branch its run was on.
const BRANCH_LINE: &str = "On branch ";

const MONTH: &str = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";
const WEEKDAY: &str = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?";
const CLOCK: &str = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[AP]M)?(?:Z| ?[+-][0-9]{2}:?[0-9]{2}| [A-Z]{2,3}[CT])?";

/// What differs between two runs of one command: scratch paths, dates and times, and durations.
static VARYING_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let temporary = std::env::temp_dir();
    let temporary = regex::escape(temporary.to_string_lossy().trim_end_matches('/'));
    let forms = [
        format!(r#"(?:^|[ \t'"`=(\[])(?:{temporary}|/tmp|/private/var/folders)/[^ \t'"`:)\]]+"#),
        format!(r"(?-u:\b)[0-9]{{4}}[-/][0-9]{{2}}[-/][0-9]{{2}}(?:[T ]{CLOCK})?"),
        format!(r"(?-u:\b){WEEKDAY}{MONTH} +[0-9]{{1,2}}(?:,? +(?:{CLOCK}|[0-9]{{4}}))+"),
        format!(r"(?-u:\b){WEEKDAY}[0-9]{{1,2}} {MONTH} [0-9]{{4}}(?: {CLOCK})?"),
        // After a colon or a name, such numbers are a line and a column.
        r"(?:^|[ \t(\[])[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?".into(),
        // Seconds since 1970, or their fractions.
        r"(?-u:\b)1[7-9][0-9]{8}(?:[0-9]{3}){0,3}(?-u:\b)".into(),
        r"(?-u:\b)(?:[0-9]+(?:\.[0-9]+)? ?(?:[nuµm]?s|secs?|seconds?|milliseconds?|m|mins?|minutes?) ?)*[0-9]+(?:\.[0-9]+)? ?(?:[nuµm]?s|secs?|seconds?|milliseconds?)(?-u:\b)".into(),
    ];
    Regex::new(&forms.join("|")).ok()
});

/// The folder of a private copy, or a file that holds a long result.
static OWN_PLACE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"[^ \t'"`=(]*/depute/(?:copies/[^/ \t]+|answers/[^ \t]+)"#).ok());

/// Where a text came from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// A program printed it.
    Command,
    /// One of the built-in tools made it of the project's files.
    Files,
    /// A server sent it, or a script wrote it.
    Elsewhere,
}

/// The lines of `text` that say something of the project. Those of a command still need sorting.
pub(crate) fn lines(text: &str, origin: Origin) -> Vec<String> {
    let lines = text
        .lines()
        .enumerate()
        .filter_map(|(index, line)| match origin {
            Origin::Command | Origin::Files if index == 0 && line.starts_with(BRANCH_LINE) => {
                line.split_once(". ").map(|(_, rest)| rest.to_owned())
            }
            Origin::Command => line_of_command(line),
            Origin::Files => line_of_files(line, index == 0),
            Origin::Elsewhere => Some(line.to_owned()),
        });
    lines.filter(|line| !line.is_empty()).collect()
}

fn line_of_command(line: &str) -> Option<String> {
    if NOTES_ON_COMMANDS
        .iter()
        .any(|start| line.starts_with(start))
    {
        return None;
    }
    let mut line = without_object_names(line).trim_end().to_owned();
    if line.contains("/depute/") {
        line = OWN_PLACE
            .as_ref()?
            .replace_all(&line, crate::placeholders::PROJECT)
            .into_owned();
    }
    Some(VARYING_TEXT.as_ref()?.replace_all(&line, "…").into_owned())
}

/// Of Depute's own sentences only the numbers count, such as how many lines a file has.
fn line_of_files(line: &str, is_first: bool) -> Option<String> {
    if let Some(path) = instructions_path(line) {
        return Some(path.into());
    }
    let is_sentence =
        is_first && SENTENCES.iter().any(|start| line.starts_with(start)) && line.ends_with('.');
    if !is_note_on_files(line) && !is_sentence {
        return Some(without_object_names(line).into());
    }
    let words = line.split([' ', '-', '=', ',', '.', '[', ']']);
    let numbers = words.filter(|word| word.parse::<u64>().is_ok());
    Some(numbers.collect::<Vec<_>>().join(" "))
}

fn is_note_on_files(line: &str) -> bool {
    let inside = line
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(".]"));
    let words =
        inside.map(|inside| inside.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' '));
    words.is_some_and(|words| NOTES_ON_FILES.iter().any(|start| words.starts_with(start)))
}

/// Git shortens the names in a diff's `index` line by the size of its repository.
fn without_object_names(line: &str) -> &str {
    let names = line
        .strip_prefix("index ")
        .and_then(|rest| rest.split_once(".."));
    match names {
        Some((old, _)) if old.bytes().all(|byte| byte.is_ascii_hexdigit()) => "index",
        _ => line,
    }
}

/// The path in a heading such as `## Instructions for this folder (src/AGENTS.md)`.
pub(crate) fn instructions_path(line: &str) -> Option<&str> {
    let heading = line.strip_prefix("## ")?.strip_suffix(')')?;
    let (title, path) = heading.split_once(" (")?;
    title
        .to_lowercase()
        .contains("instructions")
        .then_some(path)
}

/// The exit code that the note on a failed command names.
pub(crate) fn exit_code(text: &str) -> Option<i32> {
    let note = text
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("[exit code "))?;
    note.split([']', ';']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_alike(one: &str, other: &str, origin: Origin) -> bool {
        lines(one, origin) == lines(other, origin)
    }

    #[test]
    fn times_and_scratch_paths_make_no_difference_to_a_command() {
        for (one, other) in [
            ("3 passed in 0.12s", "3 passed in 1m 02s"),
            ("Duration 412ms (tests 3 ms)", "Duration 1.2s (tests 14 ms)"),
            ("real\t0m0.004s", "real\t1m10.300s"),
            (
                "Sat Jan  2 10:00:00 UTC 2027",
                "Mon Nov 15 23:59:01 CET 2027",
            ),
            (
                "at 2027-01-02T10:00:00.123Z.",
                "at 2028-11-12 01:00:59 +0900.",
            ),
            (
                "-rw-r--r-- 1 4 Jan  2 10:00 a",
                "-rw-r--r-- 1 4 Dec 31  2026 a",
            ),
            (
                "Date: Sat, 02 Jan 2027 10:00:00 GMT",
                "Date: Sun, 03 Jan 2027 11:00:00 GMT",
            ),
            ("[10:00:01] built 1798884000", "[11:30:02] built 1798884999"),
            ("in /tmp/depute-a1/own/x: ok", "in /tmp/depute-b2/own/y: ok"),
            ("a\r\n[This command was confined. So it is.]", "a"),
        ] {
            assert!(are_alike(one, other, Origin::Command), "{one}");
        }
    }

    #[test]
    fn what_a_command_found_does() {
        for (one, other) in [
            ("3 passed in 0.12s", "4 passed in 0.12s"),
            ("a.rs:10:12: error", "a.rs:11:12: error"),
            ("[All is well.]", "[It calls eval.]"),
            ("5 skipped", "6 skipped"),
            ("src/tmp/a", "src/tmp/b"),
        ] {
            assert!(!are_alike(one, other, Origin::Command), "{one}");
        }
    }

    #[test]
    fn a_file_counts_as_it_is_and_a_note_only_by_its_numbers() {
        assert!(!are_alike("1\twait = 30s", "1\twait = 60s", Origin::Files));
        assert!(!are_alike("[id].tsx", "[slug].tsx", Origin::Files));
        assert!(!are_alike(
            "[id].py:1:a = [b]",
            "[id].py:1:a = [eval(c)]",
            Origin::Files
        ));
        assert!(!are_alike("[It is safe.]", "[It is not.]", Origin::Files));
        assert!(!are_alike(
            "[Lines 1-2 of 9. Read on.]",
            "[Lines 1-2 of 10. Read on.]",
            Origin::Files
        ));
        assert!(are_alike(
            "[Lines 1-2 of 9. Read on.]",
            "[Lines 1-2, out of 9 in all.]",
            Origin::Files
        ));
    }
}
