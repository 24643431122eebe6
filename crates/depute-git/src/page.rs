//! Cuts long answers into pages.

use camino::Utf8Path;

use crate::query::Query;

/// How far into a text a page can start.
pub(crate) const MAX_TEXT_BYTES: usize = 64 << 20;

/// Which part of a text is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Page<'a> {
    /// The path that was asked for, less any `:LINE`.
    pub(crate) path: Option<&'a str>,
    /// Counted from 1.
    pub(crate) first_line: usize,
    pub(crate) max_bytes: usize,
}

impl<'a> Page<'a> {
    pub(crate) fn new(project: &Utf8Path, query: &Query<'a>) -> Self {
        let mut page = Self {
            path: query.path,
            first_line: 1,
            max_bytes: query.max_bytes,
        };
        // A real file's name may end in `:30` too.
        if let Some(path) = query.path
            && !project.join(path).exists()
            && let Some((file, line)) = path.rsplit_once(':')
            && let Ok(line) = line.parse::<usize>()
        {
            page.path = Some(file);
            page.first_line = line.max(1);
        }
        page
    }

    /// Sets aside room for `text`, which is shown with the page.
    pub(crate) fn reserve(&mut self, text: &str) {
        self.max_bytes = self.max_bytes.saturating_sub(text.len());
    }

    /// How much of the text must be read to fill the page.
    pub(crate) fn bytes_needed(&self) -> usize {
        if self.first_line > 1 {
            MAX_TEXT_BYTES
        } else {
            self.max_bytes
        }
    }

    /// The page's lines of `text`, and then how to ask for the next page of `path`.
    pub(crate) fn render(&self, text: &[u8], path: &str) -> String {
        let lines = || text.split_inclusive(|&byte| byte == b'\n');
        let skipped: usize = lines().take(self.first_line - 1).map(<[u8]>::len).sum();
        let rest = &text[skipped..];
        if rest.is_empty() && !text.is_empty() {
            let count = lines().count();
            return format!(
                "This result has only {count} lines, and the number counts those. Give the path `{path}` alone."
            );
        }
        let needed = &rest[..rest.len().min(self.max_bytes.saturating_add(1))];
        cut_at_line(needed, self.max_bytes, |lines_shown| {
            let next_line = self.first_line.saturating_add(lines_shown);
            format!("For the rest, give the path `{path}:{next_line}`")
        })
    }
}

/// The whole lines that fit in `max_bytes`. If some don't, the `advice` for the number of lines
/// shown comes after them.
pub(crate) fn cut_at_line(
    text: &[u8],
    max_bytes: usize,
    advice: impl Fn(usize) -> String,
) -> String {
    let text = String::from_utf8_lossy(text);
    if text.len() <= max_bytes {
        return text.into_owned();
    }
    let fitting = &text[..text.floor_char_boundary(max_bytes)];
    let shown = fitting
        .rsplit_once('\n')
        .map_or(fitting, |(whole_lines, _)| whole_lines);
    format!(
        "{shown}\n[Cut here. {}.]\n",
        advice(shown.split('\n').count())
    )
}
