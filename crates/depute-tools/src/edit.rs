//! The `edit_file` tool. It computes a file's new bytes, and [`change`](crate::change) writes them.

use depute_text::count;
use depute_types::{ToolContext, ToolError, tool_arguments};

use crate::{
    change::{NewContent, WritingTool},
    nearest,
    normalized::NormalizedText,
    notebook,
    page::{COPIED_NUMBERS, is_numbered},
    text_file::{MAX_FILE_BYTES, TextFile},
    workspace::Workspace,
};

const MAX_LINES_LISTED: usize = 20;
/// A match that is longer than this is not half of a multibyte character by accident.
const MAX_ACCIDENTAL_MATCH_BYTES: usize = 2;

tool_arguments! {
    pub(crate) struct EditFile {
        path: String,
        old_string: String,
        new_string: String,
        replace_all: Option<bool>,
    }
}

/// Why an edit can't be made. Each message completes "`PATH` was not changed: ".
#[derive(Debug, thiserror::Error)]
enum EditError {
    #[error("it doesn't exist; create it with write_file")]
    Missing,
    #[error("it is a binary file, not text")]
    Binary,
    #[error("it is damaged UTF-16, and an edit would lose the damaged part")]
    DamagedUtf16,
    #[error("old_string is empty; give the text to replace")]
    EmptyOldString,
    #[error("old_string and new_string are the same, line ends aside, which an edit keeps")]
    NoDifference,
    #[error("it is not UTF-8, and no \u{fffd} can be matched. Match the text on one side of it")]
    ReplacementCharacter,
    #[error("old_string isn't in it")]
    NoMatch,
    #[error(
        "old_string is in no cell's text. To change metadata, quote its JSON, as in `\"name\": \"python3\"`"
    )]
    OutsideCells,
    #[error("old_string isn't in it. {hint}")]
    NoMatchWithHint { hint: String },
    #[error(
        "old_string occurs more than once: {times} times, at {lines}. Include more of the text around it, or set replace_all"
    )]
    Ambiguous { times: usize, lines: String },
    #[error("the new text would pass the limit of 64 MiB")]
    TooLarge,
    #[error("{COPIED_NUMBERS}")]
    CopiedLineNumbers,
    #[error(
        "it is not UTF-8, and a match may be the second byte of a letter. Match more of the text after it"
    )]
    InsideCharacter,
}

impl WritingTool for EditFile {
    const NAME: &str = "edit_file";
    const DESCRIPTION: &str = "Replace text in a file that you have read. The text must occur exactly once, unless replace_all is set.";
    /// An edit replaces only the text that the model has quoted.
    const REQUIRES_FULL_READ: bool = false;

    fn path(&self) -> &str {
        &self.path
    }

    fn apply(
        self,
        old: Option<&[u8]>,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Result<NewContent, ToolError> {
        let result = match old {
            Some(bytes) if notebook::is_notebook(self.path.as_ref(), bytes) => {
                self.edit_notebook(bytes)
            }
            Some(bytes) => self.edit(bytes, self.may_quote_file(workspace, context), |_| true),
            None => Err(EditError::Missing),
        };
        result.map_err(|error| ToolError::new(format!("`{}` was not changed: {error}", self.path)))
    }
}

impl EditFile {
    /// A model quotes a cell as it was shown it, or else the file's own JSON.
    fn edit_notebook(&self, bytes: &[u8]) -> Result<NewContent, EditError> {
        let as_cell_text = Self {
            path: self.path.clone(),
            old_string: notebook::escaped(&self.old_string),
            new_string: notebook::escaped(&self.new_string),
            replace_all: self.replace_all,
        };
        let json = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let character_starts = notebook::character_starts(&json);
        let in_cells = |offset: usize| character_starts.get(offset) == Some(&true);
        // Without a quote or an escape, a match in the JSON would be chance, as in an image's Base64.
        let may_quote_json = self.old_string.contains(['"', '\\']);
        match as_cell_text.edit(bytes, false, in_cells) {
            Err(EditError::NoMatch) if may_quote_json => self.edit(bytes, false, |_| true),
            Err(EditError::NoMatch)
                if memchr::memmem::find(bytes, self.old_string.as_bytes()).is_some() =>
            {
                Err(EditError::OutsideCells)
            }
            result => result,
        }
    }

    /// Whether an error may show a part of the file. An agent may be allowed to write a file and not to read it.
    fn may_quote_file(&self, workspace: &Workspace, context: &ToolContext) -> bool {
        let path = workspace.sandbox.base().join(&self.path);
        let rules = context.access_filter.as_ref();
        context.can_read_unasked && rules.is_none_or(|rules| rules.withholds(&path).is_none())
    }

    /// Replaces the matches of `old_string` in a file with these `bytes`. Every other byte stays as it is.
    ///
    /// A match counts only if `may_start_at` takes its offset, for which each line ending is one byte.
    fn edit(
        &self,
        bytes: &[u8],
        may_quote_file: bool,
        may_start_at: impl Fn(usize) -> bool,
    ) -> Result<NewContent, EditError> {
        let file = TextFile::decode(bytes);
        let replacement = Replacement {
            old: self.old_string.replace("\r\n", "\n"),
            new: self.new_string.replace("\r\n", "\n"),
        };
        replacement.check_against_file(&file)?;

        // UTF-16 is edited as decoded text. Any other file is edited as bytes, so that invalid ones survive.
        let source = NormalizedText::new(if file.is_utf16() {
            file.text.as_bytes()
        } else {
            bytes
        });
        let matches = self.find_matches(&source, &replacement.old, may_start_at)?;
        if matches.is_empty() {
            return Err(if may_quote_file {
                let hint = nearest::describe(&file.text, &replacement.old);
                EditError::NoMatchWithHint { hint }
            } else {
                EditError::NoMatch
            });
        }
        replacement.check_against_matches(&file, &source, &matches)?;

        let mut bytes = source.replace(
            &matches,
            replacement.old.as_bytes(),
            replacement.new.as_bytes(),
        );
        if file.is_utf16() {
            bytes = file.encode(&String::from_utf8_lossy(&bytes));
        }
        let places = count(matches.len(), "place");
        let lines = list_lines(&source, &matches);
        let mut report = format!("Edited {} in {places}, at {lines}.", self.path);
        if file.is_lossy && !replacement.new.is_ascii() {
            report
                .push_str(" The file is not UTF-8, but your text went in as UTF-8; tell the user.");
        }
        Ok(NewContent { bytes, report })
    }

    /// The offset of each match of `old`. More than one is an error, unless `replace_all` is set.
    fn find_matches(
        &self,
        source: &NormalizedText<'_>,
        old: &str,
        may_start_at: impl Fn(usize) -> bool,
    ) -> Result<Vec<usize>, EditError> {
        let mut matches = source.find_all(old, &may_start_at);
        if self.replace_all == Some(true) {
            return Ok(matches);
        }
        // `find_all` skips a match that overlaps an earlier one, as the second `aa` in `aaa` does.
        if let [only] = matches[..]
            && let Some(overlapping) = source.find_from(only + 1, old)
            && may_start_at(overlapping)
        {
            matches.push(overlapping);
        }
        if matches.len() > 1 {
            return Err(EditError::Ambiguous {
                times: matches.len(),
                lines: list_lines(source, &matches),
            });
        }
        Ok(matches)
    }
}

/// A call's `old_string` and `new_string`, with `\n` for every line ending.
struct Replacement {
    old: String,
    new: String,
}

impl Replacement {
    /// Refuses an edit that can't work, wherever it might match.
    fn check_against_file(&self, file: &TextFile<'_>) -> Result<(), EditError> {
        if file.is_binary() {
            return Err(EditError::Binary);
        }
        if file.is_utf16() && file.is_lossy {
            return Err(EditError::DamagedUtf16);
        }
        if self.old.is_empty() {
            return Err(EditError::EmptyOldString);
        }
        if self.old == self.new {
            return Err(EditError::NoDifference);
        }
        if file.is_lossy && self.old.contains(char::REPLACEMENT_CHARACTER) {
            return Err(EditError::ReplacementCharacter);
        }
        Ok(())
    }

    /// Refuses an edit that matches, but would damage the file. There is at least one match.
    fn check_against_matches(
        &self,
        file: &TextFile<'_>,
        source: &NormalizedText<'_>,
        matches: &[usize],
    ) -> Result<(), EditError> {
        if matches.len().saturating_mul(self.new.len()) as u64 > MAX_FILE_BYTES {
            return Err(EditError::TooLarge);
        }

        // Models sometimes copy the line numbers that `read_file` shows into their new text.
        let adds_numbers =
            is_numbered(&self.new) && !is_numbered(&self.old) && !is_numbered(&file.text);
        if adds_numbers
            && self
                .new
                .starts_with(&format!("{}\t", source.line_number(matches[0])))
        {
            return Err(EditError::CopiedLineNumbers);
        }

        let changes_first_byte = self.old.as_bytes().first() != self.new.as_bytes().first();
        if file.is_lossy
            && self.old.len() <= MAX_ACCIDENTAL_MATCH_BYTES
            && changes_first_byte
            && matches
                .iter()
                .any(|&offset| source.may_be_inside_character(offset))
        {
            return Err(EditError::InsideCharacter);
        }
        Ok(())
    }
}

/// Names the lines that have these matches, as in "line 3" or "lines 3, 8".
fn list_lines(source: &NormalizedText<'_>, matches: &[usize]) -> String {
    let mut numbers: Vec<usize> = matches
        .iter()
        .map(|&offset| source.line_number(offset))
        .collect();
    numbers.dedup();
    let noun = if numbers.len() > 1 { "lines" } else { "line" };
    let mut listed: Vec<String> = numbers
        .iter()
        .take(MAX_LINES_LISTED)
        .map(usize::to_string)
        .collect();
    if numbers.len() > MAX_LINES_LISTED {
        listed.push("…".into());
    }
    format!("{noun} {}", listed.join(", "))
}
