//! Shows a diagnostic as a compiler would.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use depute::definition::{Diagnostic, Severity};

use crate::terminal::inline;

/// How much of a long line is kept on each side of the caret.
const CONTEXT_BYTES: usize = 200;

pub(crate) fn render(path: &str, diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let (path, title) = (
        inline(path),
        level.primary_title(inline(&diagnostic.message)),
    );
    let group = match diagnostic.span.as_deref() {
        None => title.element(Origin::path(path)),
        Some(span) => {
            let (source, columns) = (span.source(), span.columns());
            let end = source.floor_char_boundary(columns.end.min(columns.start + CONTEXT_BYTES));
            let last = source.floor_char_boundary(end + CONTEXT_BYTES);
            // Escaping changes the lengths, so the three parts are measured after it.
            let parts = [
                &source[..columns.start],
                &source[columns.start..end],
                &source[end..last],
            ];
            let [before, marked, after] = parts.map(|part| inline(part.replace('\t', "    ")));
            let caret = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
            title.element(
                Snippet::source([before, marked, after].concat())
                    .line_start(span.line())
                    .path(path)
                    .annotation(caret),
            )
        }
    };
    let help = diagnostic
        .help
        .iter()
        .map(|help| Level::HELP.message(inline(help)));
    Renderer::styled().render(&[group.elements(help)])
}
