//! The body of a unified diff, as `patch` and `git apply` read it.

use std::fmt::{self, Write};

use gix_imara_diff::{InternedInput, Interner, Token, UnifiedDiffConfig, UnifiedDiffPrinter};

use crate::compare;

/// Returns the hunks that turn `old` into `new`, without the lines that name the files.
pub(crate) fn between(old: &str, new: &str) -> String {
    let lines = InternedInput::new(old, new);
    let mut diff = compare(&lines);
    diff.postprocess_lines(&lines);
    let printer = GitStylePrinter {
        lines: &lines.interner,
    };
    diff.unified_diff(&printer, UnifiedDiffConfig::default(), &lines)
        .to_string()
}

/// Prints hunks as git does. The library's own printer hides a missing final newline, and numbers
/// an empty side wrongly.
struct GitStylePrinter<'a> {
    lines: &'a Interner<&'a str>,
}

impl GitStylePrinter<'_> {
    fn write_line(&self, mut out: impl Write, sign: char, token: Token) -> fmt::Result {
        let line = self.lines[token];
        write!(out, "{sign}{line}")?;
        if !line.ends_with('\n') {
            out.write_str("\n\\ No newline at end of file\n")?;
        }
        Ok(())
    }
}

impl UnifiedDiffPrinter for GitStylePrinter<'_> {
    fn display_header(
        &self,
        mut out: impl Write,
        old_start: u32,
        new_start: u32,
        old_length: u32,
        new_length: u32,
    ) -> fmt::Result {
        let old = format_range(old_start, old_length);
        let new = format_range(new_start, new_length);
        writeln!(out, "@@ -{old} +{new} @@")
    }

    fn display_context_token(&self, out: impl Write, token: Token) -> fmt::Result {
        self.write_line(out, ' ', token)
    }

    fn display_hunk(&self, mut out: impl Write, old: &[Token], new: &[Token]) -> fmt::Result {
        for &token in old {
            self.write_line(&mut out, '-', token)?;
        }
        for &token in new {
            self.write_line(&mut out, '+', token)?;
        }
        Ok(())
    }
}

/// Formats a zero-based range of lines for a hunk's header. An empty range names the line before it.
fn format_range(start: u32, length: u32) -> String {
    match length {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        _ => format!("{},{length}", start + 1),
    }
}
