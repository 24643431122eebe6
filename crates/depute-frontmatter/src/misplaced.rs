//! Finds fields that were typed so that they join the value above.

use crate::{
    Diagnostic, Reader, Span,
    entries::{Entry, word},
    lines::Line,
};

impl Reader {
    /// A warning for each line of `entry` that was meant as a field of its own. `is_valid` if YAML reads them as its text.
    pub(crate) fn misplaced(&self, entry: &Entry<'_>, is_valid: bool) -> Vec<Diagnostic> {
        let lines = || {
            entry
                .continuation
                .iter()
                .filter(|line| !line.is_blank_or_comment())
        };
        // Whoever writes a block means all that lies within it as text, a list or a map.
        let is_block =
            entry.inline.trim().is_empty() || entry.inline.trim_start().starts_with(['|', '>']);
        let block = lines()
            .next()
            .map(Line::depth)
            .filter(|&depth| is_block && depth > entry.head.depth());
        let mut in_example = entry.inline.contains("<example>");
        let check = |line: &Line<'_>| {
            let is_text = in_example || block.is_some_and(|depth| line.depth() >= depth);
            in_example = (in_example || line.text.contains("<example>"))
                && !line.text.contains("</example>");
            let (key, cause) = self
                .slip(line, line.depth() > entry.head.depth())
                .filter(|_| !is_text)?;
            let value = line.content()[key.len()..]
                .trim_start_matches([':', '：', '=', ' ', '\t', '\u{3000}']);
            let help = format!("write `{key}: {value}` at the start of the line");
            let message = format!("`{key}` is read as part of `{}`, since {cause}", entry.key);
            Some(
                Diagnostic::warning(message)
                    .at(Span::whole(line))
                    .with_help(match is_valid {
                        true => format!("if it is a field, {help}"),
                        false => help,
                    }),
            )
        };
        lines().filter_map(check).collect()
    }

    /// The known key with which a line starts, and why that is no field.
    fn slip<'a>(&self, line: &Line<'a>, is_indented: bool) -> Option<(&'a str, &'static str)> {
        let (rest, key) = word(line.content().split(" #").next()?).ok()?;
        // Whatever its key, no sentence has a line like `key:value`.
        let value = rest
            .strip_prefix([':', '：'])
            .filter(|_| key.is_ascii() && !is_indented);
        (value.is_some_and(|it| it.starts_with(char::is_alphanumeric) && !it.contains(' '))
            || (self.known)(key))
        .then_some(())?;
        let cause = match rest.trim_start().chars().next()? {
            '：' => "its colon is a full-width one",
            ':' if is_indented => "its line is indented",
            ':' => "no space follows its colon",
            '=' => "it has `=` in place of a colon",
            // More words, or an indent, are those of a wrapped sentence.
            _ if !is_indented
                && rest.starts_with(char::is_whitespace)
                && !rest.trim().contains(' ') =>
            {
                "it has no colon"
            }
            _ => return None,
        };
        Some((key, cause))
    }
}
