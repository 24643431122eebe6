//! Shows a diagnostic as a compiler would.

use annotate_snippets::{Annotation, AnnotationKind, Level, Origin, Renderer, Snippet};
use depute::{
    definition::{Diagnostic, Severity},
    frontmatter::Span,
};

use crate::terminal::inline;

/// How much of a long line is marked at most, and how much is kept after that.
const CONTEXT_BYTES: usize = 200;

/// Renders a diagnostic about the file at `path`, safe to print.
pub(crate) fn render(path: &str, diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(inline(&diagnostic.message));
    let mut group = match diagnostic.span.as_deref() {
        Some(span) => title.element(snippet(span).path(inline(path))),
        None => title.element(Origin::path(inline(path))),
    };
    if let Some(help) = &diagnostic.help {
        group = group.element(Level::HELP.message(inline(help)));
    }
    Renderer::styled().render(&[group])
}

/// The span's line, with the span marked.
fn snippet(span: &Span) -> Snippet<'static, Annotation<'static>> {
    let line = span.source();
    let columns = span.columns();
    let marked_end = line.floor_char_boundary(columns.end.min(columns.start + CONTEXT_BYTES));
    let shown_end = line.floor_char_boundary(marked_end + CONTEXT_BYTES);

    // Escaping changes the lengths, so the three parts are measured after it.
    let escape = |text: &str| inline(text.replace('\t', "    "));
    let before = escape(&line[..columns.start]);
    let marked = escape(&line[columns.start..marked_end]);
    let after = escape(&line[marked_end..shown_end]);
    let marked_range = before.len()..before.len() + marked.len();

    Snippet::source([before, marked, after].concat())
        .line_start(span.line())
        .annotation(AnnotationKind::Primary.span(marked_range))
}
