//! Makes text safe to show, and prints it.

use std::{
    fmt::{Display, Write as _},
    io,
    sync::LazyLock,
};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
pub(crate) use depute::text::{count, dollars, quantity};
use serde::Serialize;

use crate::output::Stream;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();

/// Control characters, and the marks that reorder what is shown.
fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, spare: impl Fn(char) -> bool) -> String {
    text.chars()
        .fold(String::with_capacity(text.len()), |mut safe, c| {
            if acts_on_terminal(c) && !spare(c) {
                safe.extend(c.escape_default())
            } else {
                safe.push(c)
            }
            safe
        })
}

/// Text of several lines, safe to show.
pub(crate) fn block(text: impl Display) -> String {
    escaped(&text.to_string().replace("\r\n", "\n"), |c| {
        c == '\n' || c == '\t'
    })
}

/// As [`block`], for a pipe, and for [`print`] to end: line ends stay as they are. The pipe may still end at a terminal.
pub(crate) fn exact(text: &str) -> String {
    let (text, end) = text
        .strip_suffix('\r')
        .map_or((text, ""), |text| (text, "\r"));
    Vec::from_iter(text.split("\r\n").map(block)).join("\r\n") + end
}

/// Text that must stay on its line, safe to show.
pub(crate) fn inline(text: impl Display) -> String {
    escaped(&text.to_string(), |_| false)
}

/// A unified diff, safe to show and in colour.
pub(crate) fn diff(text: &str) -> String {
    let coloured = |line: &str| {
        let style = [('+', GREEN), ('-', RED)]
            .into_iter()
            .find(|(mark, _)| line.starts_with(*mark));
        style.map_or_else(|| line.to_owned(), |(_, style)| styled(style, line))
    };
    Vec::from_iter(block(text).lines().map(coloured)).join("\n")
}

pub(crate) fn styled(style: Style, safe: impl Display) -> String {
    format!("{style}{safe}{style:#}")
}

/// Without its styles, where the stream takes none.
fn fitted(stream: Stream, safe: String) -> String {
    static PLAIN: LazyLock<[bool; 2]> = LazyLock::new(|| {
        [
            AutoStream::choice(&io::stdout()),
            AutoStream::choice(&io::stderr()),
        ]
        .map(|it| it == ColorChoice::Never)
    });
    let strips = PLAIN[stream as usize] && safe.contains('\x1b');
    if strips {
        anstream::adapter::strip_str(&safe).to_string()
    } else {
        safe
    }
}

fn send(stream: Stream, safe: String) {
    stream.send(fitted(stream, safe));
}

/// What [`status`] would write.
pub(crate) fn for_status(safe: String) -> String {
    fitted(Stream::Err, safe)
}

/// Prints text that is already safe, and a line end. A failure is told when the command ends.
pub(crate) fn print(safe: &str) {
    send(Stream::Out, format!("{safe}\n"));
}

/// `json` for a program, or else `text`, which is safe.
pub(crate) fn answer(cli: &crate::args::Cli, json: &impl Serialize, text: &str) {
    if cli.json {
        print_json(json)
    } else {
        print(text)
    }
}

/// On standard error, and for a program on standard output too.
pub(crate) fn fail(cli: &crate::args::Cli, fault: &anyhow::Error) {
    let message = format!("{fault:#}");
    if cli.json {
        print_json(&serde_json::json!({"error": message}));
    }
    error(&message);
}

/// One line of JSON. It means exactly `value`, and is safe on a terminal too.
pub(crate) fn print_json(value: &impl Serialize) {
    let json = serde_json::to_string(value)
        .unwrap_or_else(|error| serde_json::json!({"error": error.to_string()}).to_string());
    print(
        &json
            .chars()
            .fold(String::with_capacity(json.len()), |mut safe, c| {
                let _ = if acts_on_terminal(c) {
                    write!(safe, "\\u{:04x}", u32::from(c))
                } else {
                    safe.write_char(c)
                };
                safe
            }),
    );
}

/// Writes text that is already safe to standard error. Progress is not worth failing for.
pub(crate) fn status(safe: &str) {
    send(Stream::Err, safe.into());
}

pub(crate) fn error(message: &str) {
    status(&format!("{} {}\n", styled(RED, "error:"), block(message)));
}

pub(crate) fn warning(message: &str) {
    status(&(warning_line(message) + "\n"));
}

pub(crate) fn warning_line(message: &str) -> String {
    format!("{} {}", styled(YELLOW, "warning:"), inline(message))
}

/// Rows of safe, unstyled cells in aligned columns. One very long cell doesn't widen its column.
pub(crate) fn table<const N: usize>(titles: [&str; N], rows: &[[String; N]]) -> String {
    let width = |column: usize| {
        let widths = rows
            .iter()
            .map(|row| console::measure_text_width(&row[column]));
        widths
            .filter(|&width| width <= 48)
            .fold(titles[column].len(), usize::max)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: [&str; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| console::pad_str(cell, width, console::Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    let body = rows
        .iter()
        .map(|row| line(row.each_ref().map(String::as_str)));
    std::iter::once(styled(BOLD, line(titles)))
        .chain(body)
        .collect::<Vec<_>>()
        .join("\n")
}
