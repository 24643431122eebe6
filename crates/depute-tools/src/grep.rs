//! The `grep` tool.
//!
//! It searches twice. First it finds the files that have a match, in parallel. Then it reads those in order, through the
//! sandbox, until the result is full. So the order is stable, memory is bounded, and a link that is swapped in meanwhile
//! shows nothing.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_text::count;
use depute_types::{Effect, Subject, ToolContext, ToolError, tool_arguments};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, ToolResult, blocking},
    output::{LineBuffer, excerpt_around},
    readable::read_subjects,
    walk::{Search, open_without_blocking},
    workspace::Workspace,
};

const MAX_CONTEXT_LINES: usize = 100;
const MAX_LINE_BYTES: usize = 64 << 20;

tool_arguments! {
    pub(crate) struct Grep {
        /// Regular expression
        pattern: String,
        /// File or folder to search
        path: Option<String>,
        /// Such as *.rs
        include: Option<String>,
        ignore_case: Option<bool>,
        /// Lines around each match
        context: Option<usize>,
        files_only: Option<bool>,
        /// Most matches to give
        limit: Option<usize>,
    }
}

impl BuiltIn for Grep {
    const NAME: &str = "grep";
    const EFFECT: Effect = Effect::Read;
    const DESCRIPTION: &str = "Search inside files. Gives path:line:text.";

    async fn run(mut self, workspace: Arc<Workspace>, context: ToolContext) -> ToolResult {
        if let Some(glob) = &mut self.include {
            *glob = workspace.path_in_copy(glob).into_owned();
        }
        blocking(move || Ok(self.search(&workspace, &context)?.into())).await
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        read_subjects(arguments)
    }
}

impl Grep {
    fn search(&self, workspace: &Workspace, context: &ToolContext) -> Result<String, ToolError> {
        let matcher = self.matcher()?;
        let include = self.include_glob();
        let search = &Search::new(workspace, context, self.path.as_deref(), include.as_deref())?;

        let saw_any_file = &AtomicBool::new(false);
        let files = search.files(|| {
            let mut searcher = new_searcher(0);
            let matcher = matcher.clone();
            move |path: &Utf8Path| {
                saw_any_file.store(true, Relaxed);
                has_match(path, &matcher, &mut searcher, search)
            }
        });
        let skipped = search.take_skipped_note();

        let lines = self.print(
            &files,
            &matcher,
            search,
            LineBuffer::new(context, skipped.len()),
        );
        let note_on_ignored = || {
            let mut searcher = new_searcher(0);
            search.note_on_ignored(|path| has_match(path, &matcher, &mut searcher, search))
        };
        let body = if lines.is_full {
            let total = count(files.len(), "file");
            format!(
                "{}[More matches follow, in {total} in all. Narrow the pattern, path or include.]",
                lines.text
            )
        } else if !lines.text.is_empty() {
            lines.text
        } else if saw_any_file.load(Relaxed) {
            format!("No matches.{}", note_on_ignored())
        } else {
            search.check_pattern()?;
            let advice = if include.is_some() {
                " `include` is one glob, such as *.{rs,ts}."
            } else {
                ""
            };
            format!(
                "No matches: there was no file to search.{advice}{}",
                note_on_ignored()
            )
        };
        let skipped_while_printing = search.take_skipped_note();
        Ok(skipped + &skipped_while_printing + &body)
    }

    fn matcher(&self) -> Result<RegexMatcher, ToolError> {
        let built = RegexMatcherBuilder::new()
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .case_insensitive(self.ignore_case == Some(true))
            .build(&self.pattern);
        built.map_err(|error| {
            // The library's message first repeats the pattern over several lines.
            let message = error.to_string();
            let cause = message.rsplit("error: ").next().unwrap_or_default();
            ToolError::new(format!(
                "the pattern isn't a valid regular expression: {cause}. To match `(`, `[` or `{{` itself, put `\\` before it"
            ))
        })
    }

    /// The glob that files must match. One without a slash matches at any depth.
    fn include_glob(&self) -> Option<String> {
        let glob = self.include.as_ref()?;
        Some(if glob.contains('/') {
            glob.clone()
        } else {
            format!("**/{glob}")
        })
    }

    /// Prints the matches in `files`, or only their paths, until `lines` is full.
    fn print(
        &self,
        files: &[Utf8PathBuf],
        matcher: &RegexMatcher,
        search: &Search<'_>,
        lines: LineBuffer,
    ) -> LineBuffer {
        let context_lines = self.context.unwrap_or(0).min(MAX_CONTEXT_LINES);
        let mut searcher = new_searcher(context_lines);
        let mut printer = Printer {
            lines,
            matcher,
            search,
            path: "",
            matches_left: self.limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX),
        };
        for path in files {
            printer.path = path.as_str();
            if self.files_only == Some(true) {
                printer.push_match(path.as_str());
            } else if let Some(file) = search.open(path) {
                if context_lines > 0 && !printer.lines.text.is_empty() {
                    printer.push_separator();
                }
                if let Err(error) = searcher.search_file(matcher, &file, &mut printer) {
                    search.note_skipped(path.as_ref(), describe_error(&error));
                }
            }
            if printer.lines.is_full {
                break;
            }
        }
        printer.lines
    }
}

fn new_searcher(context_lines: usize) -> Searcher {
    SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .before_context(context_lines)
        .after_context(context_lines)
        .build()
}

fn has_match(
    path: &Utf8Path,
    matcher: &RegexMatcher,
    searcher: &mut Searcher,
    search: &Search<'_>,
) -> bool {
    // A withheld file isn't searched at all, since even the fact of a match would reveal something.
    if let Some(reason) = search.why_withheld(path) {
        search.note_skipped(path.as_ref(), reason);
        return false;
    }
    let mut first_match = FirstMatch::default();
    let result = open_without_blocking(path)
        .and_then(|file| searcher.search_file(matcher, &file, &mut first_match));
    // Nobody expects the many binary files in a folder to be searched, so only one that the model named is mentioned.
    if first_match.is_binary && search.is_root(path) {
        search.note_skipped(path.as_ref(), "it is binary");
    }
    if let Err(error) = result {
        search.note_skipped(path.as_ref(), describe_error(&error));
        return false;
    }
    first_match.is_found
}

fn describe_error(error: &io::Error) -> String {
    match error.kind() {
        // The heap limit is the searcher's only error of its own.
        io::ErrorKind::Other => "a line is longer than 64 MiB".into(),
        kind => kind.to_string(),
    }
}

/// Stops a search at its first match.
#[derive(Default)]
struct FirstMatch {
    is_found: bool,
    is_binary: bool,
}

impl Sink for FirstMatch {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> io::Result<bool> {
        self.is_found = true;
        Ok(false)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(true)
    }
}

/// Prints matches as `grep -n` does. Each method that returns a `bool` says whether the search should continue.
struct Printer<'a> {
    lines: LineBuffer,
    matcher: &'a RegexMatcher,
    search: &'a Search<'a>,
    /// The file that is being searched.
    path: &'a str,
    /// How many more matches the model wants.
    matches_left: usize,
}

impl Printer<'_> {
    fn push_match(&mut self, line: &str) -> bool {
        if self.matches_left == 0 {
            self.lines.is_full = true;
            return false;
        }
        self.matches_left -= 1;
        self.lines.push(line)
    }

    /// Separates two groups of lines, unless no further match is wanted.
    fn push_separator(&mut self) -> bool {
        self.matches_left == 0 || self.lines.push("--")
    }

    /// Formats a line after its path and number. Of a long line, the part around the byte at `offset` is shown.
    fn format_line(
        &self,
        separator: char,
        number: Option<u64>,
        bytes: &[u8],
        offset: usize,
    ) -> String {
        let text = String::from_utf8_lossy(bytes);
        let offset_in_text = String::from_utf8_lossy(&bytes[..offset]).len();
        let excerpt = excerpt_around(text.trim_end_matches(['\r', '\n']), offset_in_text);
        let number = number.unwrap_or(0);
        format!("{}{separator}{number}{separator}{excerpt}", self.path)
    }
}

impl Sink for Printer<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let offset = match self.matcher.find(found.bytes()) {
            Ok(Some(range)) => range.start(),
            _ => 0,
        };
        let line = self.format_line(':', found.line_number(), found.bytes(), offset);
        Ok(self.push_match(&line))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        // The match that this line leads up to won't be shown.
        if self.matches_left == 0 && *context.kind() == SinkContextKind::Before {
            return Ok(true);
        }
        let line = self.format_line('-', context.line_number(), context.bytes(), 0);
        Ok(self.lines.push(&line))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.search
            .note_skipped(self.path.as_ref(), "the rest of it is binary");
        Ok(true)
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        Ok(self.push_separator())
    }
}
