use std::{
    fs::File,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use camino::Utf8Path;
use depute_text::count;
use depute_types::{Effect, Subject, ToolContext, ToolError, tool_arguments};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use rustix::fs::{Mode, OFlags};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, Outcome, blocking},
    output::{Lines, around},
    walk::Search,
    workspace::{Workspace, reading},
};

const MAX_CONTEXT: usize = 100;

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

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> Outcome {
        blocking(move || grep(&workspace, &self, &context).map(Into::into)).await
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        reading(arguments)
    }
}

fn searcher(context: usize) -> Searcher {
    let mut builder = SearcherBuilder::new();
    builder
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(64 << 20));
    builder
        .before_context(context)
        .after_context(context)
        .build()
}

/// Without blocking, in case a pipe has taken the file's place since the walk saw it.
fn open_quickly(path: &Utf8Path) -> io::Result<File> {
    Ok(rustix::fs::open(
        path.as_str(),
        OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )?
    .into())
}

fn cause(error: &io::Error) -> String {
    // The searcher's only error of its own.
    if error.kind() == io::ErrorKind::Other {
        "a line is longer than 64 MiB".into()
    } else {
        error.kind().to_string()
    }
}

/// First finds the files with a match, in parallel. Then reads those in order, through the sandbox's
/// handles, until the result is full. So the order is stable, memory is bounded, and a link that is
/// swapped in meanwhile shows nothing.
fn grep(
    workspace: &Workspace,
    arguments: &Grep,
    context: &ToolContext,
) -> Result<String, ToolError> {
    let mut builder = RegexMatcherBuilder::new();
    builder
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .case_insensitive(arguments.ignore_case == Some(true));
    let matcher = builder.build(&arguments.pattern).map_err(|error| {
        let error = error.to_string();
        let cause = error.rsplit("error: ").next().unwrap_or_default();
        ToolError::new(format!("the pattern isn't a valid regular expression: {cause}. To match `(`, `[` or `{{` itself, put `\\` before it"))
    })?;
    let at_any_depth = |glob: &String| {
        if glob.contains('/') {
            glob.clone()
        } else {
            format!("**/{glob}")
        }
    };
    let include = arguments.include.as_ref().map(at_any_depth);
    let search = &Search::new(
        workspace,
        context,
        arguments.path.as_deref(),
        include.as_deref(),
    )?;
    let was_tried = &AtomicBool::new(false);
    let files = search.files(|| {
        let (mut searcher, matcher) = (searcher(0), matcher.clone());
        move |path: &Utf8Path| {
            was_tried.store(true, Relaxed);
            // Before it is searched, since even the fact of a match would tell of it.
            if search.withholds(path) {
                return false;
            }
            let mut first = FirstMatch::default();
            let searched = open_quickly(path)
                .and_then(|file| searcher.search_file(&matcher, &file, &mut first));
            // In a folder, binary files are many, and nobody expects them to be searched.
            if first.is_binary && search.is_of(path) {
                search.skip(path.as_ref(), "it is binary");
            }
            searched
                .inspect_err(|error| search.skip(path.as_ref(), cause(error)))
                .is_ok()
                && first.found
        }
    });

    let (skips, limit) = (
        search.skips(),
        arguments
            .limit
            .filter(|&limit| limit > 0)
            .unwrap_or(usize::MAX),
    );
    let (lines, around) = (
        Lines::new(context, skips.len()),
        arguments.context.unwrap_or(0).min(MAX_CONTEXT),
    );
    let (mut shown, mut searcher) = (
        Shown {
            lines,
            matcher: &matcher,
            path: "",
            left: limit,
            search,
        },
        searcher(around),
    );
    for path in &files {
        shown.path = path.as_str();
        if arguments.files_only == Some(true) {
            shown.add(path.as_str());
        } else if let Some(file) = search.open(path) {
            if around > 0 && shown.left > 0 && !shown.lines.text.is_empty() {
                shown.lines.push("--");
            }
            let _ = searcher
                .search_file(&matcher, &file, &mut shown)
                .inspect_err(|it| search.skip(path.as_ref(), cause(it)));
        }
        if shown.lines.full {
            break;
        }
    }
    let text = match shown.lines {
        Lines {
            full: true, text, ..
        } => {
            format!(
                "{text}[More matches follow, in {} in all. Narrow the pattern, path or include.]",
                count(files.len(), "file")
            )
        }
        Lines { text, .. } if text.is_empty() && was_tried.load(Relaxed) => "No matches.".into(),
        Lines { text, .. } if text.is_empty() => {
            search.check_pattern()?;
            let help = if include.is_some() {
                " `include` is one glob, such as *.{rs,ts}."
            } else {
                ""
            };
            format!("No matches: there was no file to search.{help}")
        }
        Lines { text, .. } => text,
    };
    Ok(skips + &search.skips() + &text)
}

#[derive(Default)]
struct FirstMatch {
    found: bool,
    is_binary: bool,
}

impl Sink for FirstMatch {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> io::Result<bool> {
        self.found = true;
        Ok(false)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(true)
    }
}

/// The result so far.
struct Shown<'a> {
    lines: Lines,
    matcher: &'a RegexMatcher,
    search: &'a Search<'a>,
    path: &'a str,
    /// How many more matches the model wants.
    left: usize,
}

impl Shown<'_> {
    /// Whether there was room for one more match.
    fn add(&mut self, line: &str) -> bool {
        self.lines.full |= self.left == 0;
        self.left = self.left.saturating_sub(1);
        self.lines.push(line)
    }

    fn line(&self, mark: char, number: Option<u64>, bytes: &[u8], at: usize) -> String {
        let (text, at) = (
            String::from_utf8_lossy(bytes),
            String::from_utf8_lossy(&bytes[..at]).len(),
        );
        format!(
            "{}{mark}{}{mark}{}",
            self.path,
            number.unwrap_or(0),
            around(text.trim_end_matches(['\r', '\n']), at)
        )
    }
}

impl Sink for Shown<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let at = self
            .matcher
            .find(found.bytes())
            .ok()
            .flatten()
            .map_or(0, |it| it.start());
        Ok(self.add(&self.line(':', found.line_number(), found.bytes(), at)))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        let leads_to_nothing = self.left == 0 && *line.kind() == SinkContextKind::Before;
        Ok(leads_to_nothing
            || self
                .lines
                .push(&self.line('-', line.line_number(), line.bytes(), 0)))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.search
            .skip(self.path.as_ref(), "the rest of it is binary");
        Ok(true)
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        Ok(self.left == 0 || self.lines.push("--"))
    }
}
