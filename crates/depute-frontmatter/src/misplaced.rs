//! Finds lines that were meant as fields, but that a typo has made part of the value above them.

use crate::{
    Diagnostic, Span,
    key_rules::KeyRules,
    lines::Line,
    raw_field::{EXAMPLE_END, EXAMPLE_START, RawField, word},
};

const MAX_VALUE_CHARS: usize = 60;

/// A line that was probably meant as a field of its own.
pub(crate) struct MisplacedField<'a> {
    line: Line<'a>,
    key: &'a str,
    /// The key of the field that the line has become a part of.
    parent_key: &'a str,
    /// Why the line is not a field.
    cause: &'static str,
}

impl MisplacedField<'_> {
    /// The warning for a value that is not valid YAML, where the line can hardly be meant as text.
    pub(crate) fn warning(&self) -> Diagnostic {
        self.warning_with(self.fix())
    }

    /// The warning for a value that is valid YAML, where the line may be meant as text.
    pub(crate) fn tentative_warning(&self) -> Diagnostic {
        self.warning_with(format!("if it is a field, {}", self.fix()))
    }

    fn warning_with(&self, help: String) -> Diagnostic {
        let Self {
            line,
            key,
            parent_key,
            cause,
        } = self;
        Diagnostic::warning(format!(
            "`{key}` is read as part of `{parent_key}`, since {cause}"
        ))
        .at(Span::whole(line))
        .with_help(help)
    }

    fn fix(&self) -> String {
        fix_for(&self.line, self.key)
    }
}

/// Says how to write a `line` that starts with `key` as a field.
fn fix_for(line: &Line<'_>, key: &str) -> String {
    let after_key = &line.content()[key.len()..];
    let value = after_key.trim_start_matches([':', '：', '=', ' ', '\t', '\u{3000}']);
    format!("write `{key}: {}` at the start of the line", cut(value))
}

/// The start of a value, which is enough for a fix to show.
fn cut(value: &str) -> String {
    match value.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}…", &value[..end]),
        None => value.into(),
    }
}

/// The error for a line that comes before any field.
pub(crate) fn stray_line_error(rules: &KeyRules, line: &Line<'_>) -> Diagnostic {
    let help = match word(line.content()) {
        Ok((after_key, key)) if (rules.is_known)(key) && !after_key.contains('：') => {
            fix_for(line, key)
        }
        _ => "write fields as `key: value`, with a half-width colon".into(),
    };
    Diagnostic::error("this line is not a field")
        .at(Span::whole(line))
        .with_help(help)
}

/// The error for the first line of a list that stands where an item does, and lacks the dash or the space after it.
pub(crate) fn malformed_item_error(list: &RawField<'_>) -> Option<Diagnostic> {
    if !list.inline.trim().is_empty() {
        return None;
    }
    let is_item = |line: &Line<'_>| line.content() == "-" || line.content().starts_with("- ");
    let items = list.content_lines().filter(|line| is_item(line));
    let depth = items.map(Line::depth).min()?;
    let line = list
        .content_lines()
        .find(|line| line.depth() <= depth && !is_item(line))?;
    let item = cut(line.content().trim_start_matches('-').trim_start());
    Some(Diagnostic::malformed_item(list.key, &item).at(Span::whole(line)))
}

/// Finds the misplaced fields among the continuation lines of `parent`.
pub(crate) fn find<'a>(rules: &KeyRules, parent: &RawField<'a>) -> Vec<MisplacedField<'a>> {
    let block_depth = block_depth(parent);
    let mut in_example = parent.inline.contains(EXAMPLE_START);
    let mut found = Vec::new();
    for &line in parent.content_lines() {
        let in_block = block_depth.is_some_and(|depth| line.depth() >= depth);
        if !in_example
            && !in_block
            && let Some(field) = as_misplaced_field(rules, parent, line)
        {
            found.push(field);
        }
        if line.text.contains(EXAMPLE_END) {
            in_example = false;
        } else if line.text.contains(EXAMPLE_START) {
            in_example = true;
        }
    }
    found
}

/// The indentation of the block that is this field's value, if it is one. Whoever writes a block means
/// all that lies within it as text, a list or a map.
fn block_depth(field: &RawField<'_>) -> Option<usize> {
    let starts_block = field.inline.trim().is_empty() || field.is_block_scalar();
    let depth = field.content_lines().next()?.depth();
    (starts_block && depth > field.key_line.depth()).then_some(depth)
}

fn as_misplaced_field<'a>(
    rules: &KeyRules,
    parent: &RawField<'a>,
    line: Line<'a>,
) -> Option<MisplacedField<'a>> {
    let is_indented = line.depth() > parent.key_line.depth();
    let without_comment = line.content().split(" #").next()?;
    let (after_key, key) = word(without_comment).ok()?;

    // No sentence has a line like `key:value`, so there the key needn't be a known one.
    let has_attached_word = after_key
        .strip_prefix([':', '：'])
        .is_some_and(|value| value.starts_with(char::is_alphanumeric) && !value.contains(' '));
    let is_key = (has_attached_word && key.is_ascii() && !is_indented) || (rules.is_known)(key);
    if !is_key {
        return None;
    }

    // With an indent, or in prose with more words, a line without a colon is part of a wrapped sentence.
    let may_be_prose = rules.is_prose(parent.key) && after_key.trim().contains(' ');
    let lacks_colon = after_key.starts_with(char::is_whitespace) && !may_be_prose;
    let cause = match after_key.trim_start().chars().next()? {
        '：' => "its colon is a full-width one",
        ':' if is_indented => "its line is indented",
        ':' => "no space follows its colon",
        '=' => "it has `=` in place of a colon",
        _ if lacks_colon && !is_indented => "it has no colon",
        _ => return None,
    };
    Some(MisplacedField {
        line,
        key,
        parent_key: parent.key,
        cause,
    })
}
