//! Turns a unified diff back into old and new text, for a viewer that draws diffs itself.

/// One hunk of a diff, as the two texts that it compares.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt {
    /// The file, as the diff names it.
    pub path: String,
    /// The line of the new file at which the hunk starts, from 1.
    pub line: u32,
    /// The hunk's lines before the change. A new file has none.
    pub old: Option<String>,
    /// The hunk's lines after the change.
    pub new: String,
}

/// The hunks of one or more diffs from [`unified`](crate::unified).
///
/// It is `None` if they would not say all that the diff does, as for a change of mode, a removed file or a diff that was cut.
pub fn excerpts(diff: &str) -> Option<Vec<Excerpt>> {
    let mut lines = diff.split_inclusive('\n').peekable();
    let mut excerpts = Vec::new();
    while let Some(old_name) = lines.next() {
        let is_new_file = old_name.strip_prefix("--- ")? == "/dev/null\n";
        let path = lines.next()?.strip_prefix("+++ b/")?.strip_suffix('\n')?;
        let count_before = excerpts.len();
        while let Some(header) = lines.next_if(|line| line.starts_with("@@")) {
            let [old_range, new_range] = ranges(header)?;
            let mut old = Side::of(old_range.length);
            let mut new = Side::of(new_range.length);
            while old.lines_left > 0 || new.lines_left > 0 {
                let (sign, mut text) = lines.next()?.split_at_checked(1)?;
                if lines.next_if(|next| next.starts_with('\\')).is_some() {
                    text = text.strip_suffix('\n')?;
                }
                match sign {
                    " " => old.push(text).and(new.push(text))?,
                    "-" => old.push(text)?,
                    "+" => new.push(text)?,
                    _ => return None,
                }
            }
            excerpts.push(Excerpt {
                path: path.into(),
                line: new_range.start.max(1),
                old: (!is_new_file).then_some(old.text),
                new: new.text,
            });
        }
        if excerpts.len() == count_before {
            return None;
        }
    }
    Some(excerpts)
}

pub(crate) struct LineRange {
    start: u32,
    pub(crate) length: u32,
}

/// The old and the new range of a header such as `@@ -3,2 +3 @@`.
pub(crate) fn ranges(header: &str) -> Option<[LineRange; 2]> {
    let parse = |range: &str| {
        let (start, length) = range.split_once(',').unwrap_or((range, "1"));
        Some(LineRange {
            start: start.parse().ok()?,
            length: length.parse().ok()?,
        })
    };
    let (old, rest) = header.strip_prefix("@@ -")?.split_once(" +")?;
    let (new, _) = rest.split_once(" @@")?;
    Some([parse(old)?, parse(new)?])
}

/// The old or the new text of a hunk, while that is being read.
struct Side {
    text: String,
    lines_left: u32,
}

impl Side {
    fn of(length: u32) -> Self {
        Self {
            text: String::new(),
            lines_left: length,
        }
    }

    /// Returns `None` if the header promised no further line.
    fn push(&mut self, line: &str) -> Option<()> {
        self.lines_left = self.lines_left.checked_sub(1)?;
        self.text.push_str(line);
        Some(())
    }
}
