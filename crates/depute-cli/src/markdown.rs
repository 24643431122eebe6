//! An answer's Markdown, for a terminal. The terminal wraps the lines, and nothing is left out but the markup.

use anstyle::{AnsiColor, Style};
use console::{Alignment, measure_text_width, pad_str};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::terminal::{DIM, block, inline, styled};

const CODE: Style = AnsiColor::Cyan.on_default();
/// Deeper quotes and lists are indented no further, so that the text can't grow without bound.
const MAX_MARGINS: usize = 16;

#[derive(Default)]
struct Page {
    text: String,
    styles: Vec<Style>,
    /// What starts each line, for each quote, list item or code block that is open.
    margins: Vec<String>,
    open_lists: usize,
    /// For each open link, its target and where its text starts.
    links: Vec<(String, usize)>,
    /// The rows of the table that is open, and where its open cell starts.
    table: Option<(Vec<Vec<String>>, usize)>,
    /// Whether nothing but an item's marker is on this line.
    after_marker: bool,
}

pub(crate) fn render(markdown: &str) -> String {
    let options = if has_overfull_row(markdown) {
        Options::empty()
    } else {
        Options::ENABLE_TABLES
    };
    let (mut page, mut events) = (
        Page::default(),
        Parser::new_ext(markdown, options).into_offset_iter(),
    );
    let mut written_to = 0;
    while let Some((event, place)) = events.next() {
        let reached = if matches!(event, Event::End(_)) {
            place.end
        } else {
            place.start
        };
        page.write_definitions(markdown.get(written_to..reached).unwrap_or_default());
        let (before, source) = (&markdown[..place.start], &markdown[place.clone()]);
        // In an answer, a backslash is far more often a path's or a pattern's than an escape.
        if matches!(event, Event::Text(_)) && before.ends_with('\\') && written_to < place.start {
            page.write("\\");
        }
        written_to = written_to.max(if matches!(event, Event::Start(_)) {
            place.start
        } else {
            place.end
        });
        match event {
            Event::Start(tag @ (Tag::Strong | Tag::Emphasis | Tag::Link { .. }))
                if is_code(before, source) =>
            {
                page.write(source);
                written_to = place.end;
                events.find(|(event, inner)| *event == Event::End(tag.to_end()) && *inner == place);
            }
            Event::Start(Tag::Item) => page.start_item(
                source
                    .split(['>', ' ', '\t', '\n'])
                    .find(|it| !it.is_empty())
                    .unwrap_or("*"),
            ),
            Event::Start(tag) => page.start(tag),
            Event::End(tag) => page.end(tag),
            Event::Code(code) => {
                page.push_style(|style| style.fg_color(CODE.get_fg_color()));
                page.write(&code);
                page.styles.pop();
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => page.write(&text),
            Event::SoftBreak | Event::HardBreak => page.write("\n"),
            Event::Rule => {
                page.new_block();
                page.write("────────");
            }
            _ => {}
        }
    }
    page.write_definitions(&markdown[written_to..]);
    page.text.trim_end().to_owned()
}

/// Whether what parses as markup is more likely code, as `__init__`, `src/**/*.rs` and `calls[i](x)` are.
fn is_code(before: &str, source: &str) -> bool {
    source.starts_with("__")
        || before.ends_with(|c: char| c.is_ascii_alphanumeric() || "/.)]\\".contains(c))
}

/// The parser drops a row's cells beyond the head's, and a `|` in code makes one.
fn has_overfull_row(markdown: &str) -> bool {
    let cells = |row: &str| {
        row.trim()
            .trim_matches('|')
            .replace("\\|", "")
            .split('|')
            .count()
    };
    let mut columns = 0;
    Parser::new_ext(markdown, Options::ENABLE_TABLES)
        .into_offset_iter()
        .any(|(event, place)| {
            if let Event::Start(Tag::Table(alignments)) = &event {
                columns = alignments.len();
            }
            event == Event::Start(Tag::TableRow) && cells(&markdown[place]) > columns
        })
}

impl Page {
    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.new_block(),
            Tag::Heading { .. } => {
                self.new_block();
                self.push_style(|style| style.bold().underline());
            }
            Tag::BlockQuote(_) => {
                self.new_block();
                self.margins.push(styled(DIM, "│ "));
            }
            Tag::CodeBlock(_) => {
                self.new_block();
                self.margins.push("    ".into());
                self.push_style(|_| CODE);
            }
            Tag::List(_) => {
                if self.open_lists == 0 {
                    self.new_block()
                } else {
                    self.new_line()
                }
                self.open_lists += 1;
            }
            Tag::Strong => self.push_style(Style::bold),
            Tag::Emphasis => self.push_style(Style::italic),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((inline(dest_url), self.text.len()))
            }
            Tag::Table(_) => {
                self.new_block();
                self.table = Some((Vec::new(), self.text.len()));
            }
            Tag::TableHead | Tag::TableRow => {
                self.push_style(if tag == Tag::TableHead {
                    Style::bold
                } else {
                    |style| style
                });
                self.table
                    .iter_mut()
                    .for_each(|(rows, _)| rows.push(Vec::new()));
            }
            _ => {}
        }
    }

    fn start_item(&mut self, marker: &str) {
        let marker = format!("{} ", if marker == "*" { "•" } else { marker });
        self.new_line();
        self.write(&marker);
        self.margins.push(" ".repeat(measure_text_width(&marker)));
        self.after_marker = true;
    }

    /// `[error]: failed` has the form of a link's definition, and so lies between the events.
    fn write_definitions(&mut self, between: &str) {
        if let Some(start) = between.find('[').filter(|_| between.contains("]:")) {
            self.new_line();
            self.write(between[start..].trim_end());
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(_)
            | TagEnd::Strong
            | TagEnd::Emphasis
            | TagEnd::TableHead
            | TagEnd::TableRow => {
                self.styles.pop();
            }
            TagEnd::CodeBlock => drop((self.styles.pop(), self.margins.pop())),
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.margins.pop();
                self.after_marker = false;
            }
            TagEnd::List(_) => self.open_lists -= 1,
            // The target is always shown, since a link's text may claim another.
            TagEnd::Link | TagEnd::Image => {
                if let Some((target, _)) = self
                    .links
                    .pop()
                    .filter(|(target, start)| self.text.get(*start..) != Some(target))
                {
                    self.write(&format!(" ({target})"));
                }
            }
            TagEnd::TableCell => {
                if let Some((row, start)) = self
                    .table
                    .as_mut()
                    .and_then(|(rows, start)| Some((rows.last_mut()?, *start)))
                {
                    row.push(self.text.split_off(start));
                }
            }
            TagEnd::Table => self.lay_out_table(),
            _ => {}
        }
    }

    fn lay_out_table(&mut self) {
        let rows = self.table.take().map(|(rows, _)| rows).unwrap_or_default();
        // One very long cell doesn't widen its column.
        let width = |column: usize| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(|cell| measure_text_width(cell))
                .filter(|&it| it <= 48)
                .max()
        };
        let widths = Vec::from_iter(
            (0..rows.first().map_or(0, Vec::len)).map(|column| width(column).unwrap_or(0)),
        );
        for row in &rows {
            let cells = row
                .iter()
                .zip(&widths)
                .map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None));
            self.new_line();
            self.margin();
            self.text
                .push_str(Vec::from_iter(cells).join("  ").trim_end());
        }
    }

    fn push_style(&mut self, change: fn(Style) -> Style) {
        self.styles
            .push(change(self.styles.last().copied().unwrap_or_default()));
    }

    fn write(&mut self, text: &str) {
        let style = self.styles.last().copied().unwrap_or_default();
        for line in block(text).split_inclusive('\n') {
            self.margin();
            let content = line.trim_end_matches('\n');
            self.text
                .extend((!content.is_empty()).then(|| styled(style, content)));
            self.text.push_str(&line[content.len()..]);
        }
        self.after_marker = false;
    }

    fn is_at_line_start(&self) -> bool {
        self.text.is_empty() || self.text.ends_with('\n')
    }

    fn margin(&mut self) {
        if self.is_at_line_start() && self.table.is_none() {
            self.text
                .extend(self.margins.iter().take(MAX_MARGINS).map(String::as_str));
        }
    }

    fn new_line(&mut self) {
        if !self.is_at_line_start() && !self.after_marker {
            self.text.push('\n');
        }
    }

    fn new_block(&mut self) {
        self.new_line();
        if !self.text.is_empty() && !self.text.ends_with("\n\n") && !self.after_marker {
            self.text.push('\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_markup_goes() {
        let markdown = "# Title\n\nA **bold** `Vec<T>`, <b> and __init__.py,\n[docs](https://a.test) <https://b.test>\n\n\
            1. One\n   - Inner\n2. Two\n\n> Quote\n\n```rust\nlet **a**;\n```\n\n| A | Long |\n|---|---|\n| Cell | `b` |\n";
        let expected = "Title\n\nA bold Vec<T>, <b> and __init__.py,\ndocs (https://a.test) https://b.test\n\n\
            1. One\n   - Inner\n2. Two\n\n│ Quote\n\n    let **a**;\n\nA     Long\nCell  b";
        assert_eq!(console::strip_ansi_codes(&render(markdown)), expected);
        assert!(render(markdown).contains("\x1b[1mbold\x1b[0m"));
    }

    #[test]
    fn what_only_looks_like_markup_stays() {
        for text in [
            "| A | B |\n|---|---|\n| x || y | Kept |",
            "[error]: failed\n[error]: again\n\nText\n[1]: https://a.test",
            "src/**/*.rs and lib/**/*.ts, or 2*3*4",
            r"C:\Users\me\.config\_x, \\server, ^\d+\.\d+\*$",
            "handlers[i](event)",
            "[only]: one",
            "3. Three\n7. Seven\n\n- old\n\n+ new",
        ] {
            assert_eq!(console::strip_ansi_codes(&render(text)), text);
        }
    }

    #[test]
    fn no_text_acts_on_the_terminal() {
        assert_eq!(
            render("\x1b[2J &#27;[2J [a](&#27;b)"),
            r"\u{1b}[2J \u{1b}[2J a (\u{1b}b)"
        );
    }
}
