//! Renders an answer's Markdown for a terminal. The terminal wraps the lines, and nothing is left out but the markup.

use anstyle::{AnsiColor, Style};
use console::measure_text_width;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::terminal::{DIM, block, column_width, inline, styled, table_row};

const CODE: Style = AnsiColor::Cyan.on_default();
/// Deeper quotes and lists are indented no further, so that the text can't grow without bound.
const MAX_INDENTS: usize = 16;

/// Renders `markdown` as styled text that is safe to print.
pub(crate) fn render(markdown: &str) -> String {
    let options = if has_overfull_table_row(markdown) {
        Options::empty()
    } else {
        Options::ENABLE_TABLES
    };
    let mut events = Parser::new_ext(markdown, options).into_offset_iter();
    let mut renderer = Renderer::default();
    // The offset in `markdown` up to which the events have covered it. The parser drops some text between events.
    let mut covered = 0;
    while let Some((event, range)) = events.next() {
        let before = &markdown[..range.start];
        let source = &markdown[range.clone()];
        let (event_start, event_end) = match event {
            Event::Start(_) => (range.start, range.start),
            Event::End(_) => (range.end, range.end),
            _ => (range.start, range.end),
        };
        let dropped = markdown.get(covered..event_start).unwrap_or_default();
        renderer.write_link_definitions(dropped);
        // In an answer, a backslash is far more often part of a path or a pattern than an escape.
        if matches!(event, Event::Text(_)) && dropped.ends_with('\\') {
            renderer.write("\\");
        }
        covered = covered.max(event_end);

        if let Event::Start(tag @ (Tag::Strong | Tag::Emphasis | Tag::Link { .. })) = &event
            && is_probably_code(before, source)
        {
            renderer.write(source);
            covered = range.end;
            // The element is written as it stands, so its inner events are skipped.
            let its_end = (Event::End(tag.to_end()), range);
            events.find(|next| *next == its_end);
        } else {
            renderer.event(event, source);
        }
    }
    renderer.write_link_definitions(&markdown[covered..]);
    renderer.output.trim_end().to_owned()
}

/// Whether `source`, which parses as markup, is more likely code, as `__init__`, `src/**/*.rs` and `calls[i](x)` are.
fn is_probably_code(before: &str, source: &str) -> bool {
    source.starts_with("__")
        || before.ends_with(|c: char| c.is_ascii_alphanumeric() || "/.)]\\".contains(c))
}

/// Whether a table has a row with more cells than its head. The parser would drop those, and a `|` in code makes one.
fn has_overfull_table_row(markdown: &str) -> bool {
    let mut columns = 0;
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::Table(alignments)) => columns = alignments.len(),
            Event::Start(Tag::TableRow) if count_cells(&markdown[range]) > columns => return true,
            _ => {}
        }
    }
    false
}

fn count_cells(row: &str) -> usize {
    let without_escapes = row.trim().trim_matches('|').replace("\\|", "");
    without_escapes.split('|').count()
}

/// The bullet or number of the list item whose text is `source`. The parser would renumber the items.
fn item_marker(source: &str) -> &str {
    let mut words = source.split(['>', ' ', '\t', '\n']);
    match words.find(|word| !word.is_empty()) {
        Some("*") | None => "•",
        Some(marker) => marker,
    }
}

/// The text so far, and the elements that are open.
#[derive(Default)]
struct Renderer {
    output: String,
    /// The style of each open element. Text gets the last.
    styles: Vec<Style>,
    /// What starts each line, for each open quote, list item or code block.
    indents: Vec<String>,
    open_lists: usize,
    open_links: Vec<OpenLink>,
    open_table: Option<OpenTable>,
    /// Whether the current line holds nothing but a list item's marker.
    after_marker: bool,
}

struct OpenLink {
    target: String,
    /// Where the link's text starts in the output.
    text_start: usize,
}

struct OpenTable {
    rows: Vec<Vec<String>>,
    /// Where the table starts in the output. Each cell is rendered there, and then moved into `rows`.
    start: usize,
}

impl Renderer {
    fn event(&mut self, event: Event<'_>, source: &str) {
        match event {
            Event::Start(Tag::Item) => self.start_item(item_marker(source)),
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Code(code) => {
                self.styles.push(self.style().fg_color(CODE.get_fg_color()));
                self.write(&code);
                self.styles.pop();
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            Event::SoftBreak | Event::HardBreak => self.write("\n"),
            Event::Rule => {
                self.new_block();
                self.write("────────");
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.new_block(),
            Tag::Heading { .. } => {
                self.new_block();
                self.styles.push(self.style().bold().underline());
            }
            Tag::BlockQuote(_) => {
                self.new_block();
                self.indents.push(styled(DIM, "│ "));
            }
            Tag::CodeBlock(_) => {
                self.new_block();
                self.indents.push("    ".into());
                self.styles.push(CODE);
            }
            Tag::List(_) => {
                if self.open_lists == 0 {
                    self.new_block();
                } else {
                    self.new_line();
                }
                self.open_lists += 1;
            }
            Tag::Strong => self.styles.push(self.style().bold()),
            Tag::Emphasis => self.styles.push(self.style().italic()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.open_links.push(OpenLink {
                    target: inline(dest_url),
                    text_start: self.output.len(),
                });
            }
            Tag::Table(_) => {
                self.new_block();
                self.open_table = Some(OpenTable {
                    rows: Vec::new(),
                    start: self.output.len(),
                });
            }
            Tag::TableHead => self.start_row(self.style().bold()),
            Tag::TableRow => self.start_row(self.style()),
            _ => {}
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
            TagEnd::CodeBlock => {
                self.styles.pop();
                self.indents.pop();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.indents.pop();
                self.after_marker = false;
            }
            TagEnd::List(_) => self.open_lists -= 1,
            TagEnd::Link | TagEnd::Image => self.end_link(),
            TagEnd::TableCell => self.end_cell(),
            TagEnd::Table => self.end_table(),
            _ => {}
        }
    }

    fn start_item(&mut self, marker: &str) {
        let marker = format!("{marker} ");
        self.new_line();
        self.write(&marker);
        self.indents.push(" ".repeat(measure_text_width(&marker)));
        self.after_marker = true;
    }

    /// Shows a link's target unless its text is the target, since the text may claim another.
    fn end_link(&mut self) {
        if let Some(link) = self.open_links.pop()
            && self.output.get(link.text_start..) != Some(&link.target)
        {
            self.write(&format!(" ({})", link.target));
        }
    }

    fn start_row(&mut self, style: Style) {
        self.styles.push(style);
        if let Some(table) = &mut self.open_table {
            table.rows.push(Vec::new());
        }
    }

    fn end_cell(&mut self) {
        if let Some(table) = &mut self.open_table
            && let Some(row) = table.rows.last_mut()
        {
            row.push(self.output.split_off(table.start));
        }
    }

    fn end_table(&mut self) {
        let Some(OpenTable { rows, .. }) = self.open_table.take() else {
            return;
        };
        let columns = rows.first().map_or(0, Vec::len);
        let widths: Vec<_> = (0..columns)
            .map(|column| {
                let cells = rows.iter().filter_map(|row| row.get(column));
                column_width(cells.map(String::as_str))
            })
            .collect();
        for row in &rows {
            self.new_line();
            self.indent();
            self.output.push_str(&table_row(row, &widths));
        }
    }

    /// Writes what the parser took for definitions of links in the `dropped` text. `[error]: failed` has that form.
    fn write_link_definitions(&mut self, dropped: &str) {
        if dropped.contains("]:")
            && let Some(start) = dropped.find('[')
        {
            self.new_line();
            self.write(dropped[start..].trim_end());
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    /// Appends text in the current style, and indents each of its lines.
    fn write(&mut self, text: &str) {
        let style = self.style();
        for line in block(text).split_inclusive('\n') {
            self.indent();
            let content = line.trim_end_matches('\n');
            if !content.is_empty() {
                self.output.push_str(&styled(style, content));
            }
            if line.ends_with('\n') {
                self.output.push('\n');
            }
        }
        self.after_marker = false;
    }

    fn is_at_line_start(&self) -> bool {
        self.output.is_empty() || self.output.ends_with('\n')
    }

    fn indent(&mut self) {
        if self.is_at_line_start() && self.open_table.is_none() {
            for indent in self.indents.iter().take(MAX_INDENTS) {
                self.output.push_str(indent);
            }
        }
    }

    fn new_line(&mut self) {
        if !self.is_at_line_start() && !self.after_marker {
            self.output.push('\n');
        }
    }

    /// Leaves one empty line after the text so far.
    fn new_block(&mut self) {
        self.new_line();
        if !self.output.is_empty() && !self.output.ends_with("\n\n") && !self.after_marker {
            self.output.push('\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_markup_is_removed() {
        let markdown = "# Title\n\nA **bold** `Vec<T>`, <b> and __init__.py,\n[docs](https://a.test) <https://b.test>\n\n\
            1. One\n   - Inner\n2. Two\n\n> Quote\n\n```rust\nlet **a**;\n```\n\n| A | Long |\n|---|---|\n| Cell | `b` |\n";
        let expected = "Title\n\nA bold Vec<T>, <b> and __init__.py,\ndocs (https://a.test) https://b.test\n\n\
            1. One\n   - Inner\n2. Two\n\n│ Quote\n\n    let **a**;\n\nA     Long\nCell  b";
        assert_eq!(console::strip_ansi_codes(&render(markdown)), expected);
    }

    #[test]
    fn strong_text_is_bold() {
        assert!(render("A **bold** word").contains("\x1b[1mbold\x1b[0m"));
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
