//! Makes text safe to show, and prints it.
//!
//! Text from a model, a file or a server may hold escape sequences that would act on the terminal. [`inline`] and
//! [`block`] make such text *safe* by escaping them. A parameter named `safe` takes only text that has been through one
//! of those, or that Depute wrote itself.

use std::{fmt::Display, io, sync::LazyLock};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use console::{Alignment, measure_text_width, pad_str};
pub(crate) use depute::text::{count, dollars, quantity};
use serde::Serialize;
use serde_json::json;

use crate::{args::Cli, output::Stream};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();

/// A cell that is wider than this overflows its column instead of widening it.
const MAX_COLUMN_WIDTH: usize = 48;

/// Whether `c` is a control character, or a mark that reorders what is shown.
fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape_except(text: &str, kept: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if acts_on_terminal(c) && !kept.contains(&c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Makes text safe that must stay on one line.
pub(crate) fn inline(text: impl Display) -> String {
    escape_except(&text.to_string(), &[])
}

/// Makes text of several lines safe. Windows line endings become `\n`.
pub(crate) fn block(text: impl Display) -> String {
    escape_except(&text.to_string().replace("\r\n", "\n"), &['\n', '\t'])
}

/// Makes text safe for a pipe, which may still end at a terminal. Its line endings stay as they are.
pub(crate) fn exact(text: &str) -> String {
    // A last `\r` becomes part of a line ending, since `print` adds the `\n`.
    let body = text.strip_suffix('\r').unwrap_or(text);
    let lines: Vec<_> = body.split("\r\n").map(block).collect();
    lines.join("\r\n") + &text[body.len()..]
}

/// Makes a unified diff safe, and colours it.
pub(crate) fn diff(text: &str) -> String {
    let coloured = |line: &str| match line.chars().next() {
        Some('+') => styled(GREEN, line),
        Some('-') => styled(RED, line),
        _ => line.to_owned(),
    };
    let lines: Vec<_> = block(text).lines().map(coloured).collect();
    lines.join("\n")
}

/// Wraps text in a style. Printing removes it again where the stream takes no colour.
pub(crate) fn styled(style: Style, safe: impl Display) -> String {
    format!("{style}{safe}{style:#}")
}

fn takes_colour(stream: Stream) -> bool {
    static STDOUT: LazyLock<ColorChoice> = LazyLock::new(|| AutoStream::choice(&io::stdout()));
    static STDERR: LazyLock<ColorChoice> = LazyLock::new(|| AutoStream::choice(&io::stderr()));
    let choice = match stream {
        Stream::Out => *STDOUT,
        Stream::Err => *STDERR,
    };
    choice != ColorChoice::Never
}

/// Removes the styles from text, if `stream` takes no colour.
fn adapt_to(stream: Stream, safe: String) -> String {
    if takes_colour(stream) || !safe.contains('\x1b') {
        return safe;
    }
    anstream::adapter::strip_str(&safe).to_string()
}

/// The text exactly as [`status`] would write it.
pub(crate) fn for_status(safe: String) -> String {
    adapt_to(Stream::Err, safe)
}

/// Prints a line on standard output. A failure to write is reported when the command ends.
pub(crate) fn print(safe: &str) {
    Stream::Out.send(adapt_to(Stream::Out, format!("{safe}\n")));
}

/// Prints `value` as one line of JSON. What would act on a terminal is written as a JSON escape.
pub(crate) fn print_json(value: &impl Serialize) {
    let json = serde_json::to_string(value)
        .unwrap_or_else(|error| json!({"error": error.to_string()}).to_string());
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if acts_on_terminal(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    print(&safe);
}

/// Prints a command's result: `json` under `--json`, and otherwise the text.
pub(crate) fn answer(cli: &Cli, json: &impl Serialize, safe: &str) {
    if cli.json {
        print_json(json);
    } else {
        print(safe);
    }
}

/// Reports why a command failed, on standard error. Under `--json` it is on standard output too.
pub(crate) fn fail(cli: &Cli, cause: &anyhow::Error) {
    let message = crate::advice::message_with_advice(cause);
    if cli.json {
        print_json(&json!({"error": message}));
    }
    error(&message);
}

/// Writes text to standard error, without a line ending. A failure to write is ignored.
pub(crate) fn status(safe: &str) {
    Stream::Err.send(for_status(safe.into()));
}

/// Prints `error: …` on standard error. The message need not be safe.
pub(crate) fn error(message: &str) {
    status(&format!("{} {}\n", styled(RED, "error:"), block(message)));
}

/// Prints `warning: …` on standard error. The message need not be safe.
pub(crate) fn warning(message: &str) {
    status(&format!("{}\n", warning_line(message)));
}

/// The line that [`warning`] prints, without its ending.
pub(crate) fn warning_line(message: &str) -> String {
    format!("{} {}", styled(YELLOW, "warning:"), inline(message))
}

/// Lays out rows of safe, unstyled cells in columns, under bold titles.
pub(crate) fn table<const N: usize>(titles: [&str; N], rows: &[[String; N]]) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        let cells = rows.iter().map(|row| measure_text_width(&row[column]));
        let widest = cells.max().unwrap_or(0).min(MAX_COLUMN_WIDTH);
        widest.max(titles[column].len())
    });
    let mut text = styled(BOLD, table_row(&titles, &widths));
    for row in rows {
        text.push('\n');
        text.push_str(&aligned_row(row, &widths));
    }
    text
}

/// One row of a table. After a cell that is too wide, it goes on in the next line, so that nothing is cut and each column
/// stays in its place.
fn aligned_row(cells: &[String], widths: &[usize]) -> String {
    let mut lines = Vec::new();
    let mut line = vec![""; cells.len()];
    for (column, cell) in cells.iter().enumerate() {
        line[column] = cell;
        let has_more = cells[column + 1..].iter().any(|later| !later.is_empty());
        if measure_text_width(cell) > widths[column] && has_more {
            lines.push(table_row(&line, widths));
            line.fill("");
        }
    }
    lines.push(table_row(&line, widths));
    lines.join("\n")
}

/// The width of a table's column that holds these cells.
pub(crate) fn column_width<'a>(cells: impl Iterator<Item = &'a str>) -> usize {
    cells
        .map(measure_text_width)
        .filter(|&width| width <= MAX_COLUMN_WIDTH)
        .max()
        .unwrap_or(0)
}

/// One line of a table, with each cell padded to its column's width.
pub(crate) fn table_row(cells: &[impl AsRef<str>], widths: &[usize]) -> String {
    let padded: Vec<_> = cells
        .iter()
        .zip(widths)
        .map(|(cell, &width)| pad_str(cell.as_ref(), width, Alignment::Left, None))
        .collect();
    padded.join("  ").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_cell_keeps_the_later_columns_in_their_place() {
        let rows = ["short".to_owned(), "長".repeat(40)].map(|name| [name, "here".to_owned()]);
        let table = table(["NAME", "SCOPE"], &rows);
        let starts = table.lines().filter_map(|line| line.strip_suffix("here"));
        let columns: Vec<_> = starts.map(measure_text_width).collect();
        assert_eq!(columns, [MAX_COLUMN_WIDTH + 2; 2]);
        assert!(table.contains(&rows[1][0]));
    }
}
