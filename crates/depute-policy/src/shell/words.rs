//! The words of a command, without their quotes.

use tree_sitter::Node;

/// Stands for white space within a word, so that `a "b c"` is not `a b c`.
pub(crate) const INNER_SPACE: &str = "\u{1f}";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Word {
    /// The word without quotes, and with any expansion as it was written.
    pub(crate) text: String,
    /// Whether the shell passes on exactly that text.
    pub(crate) is_literal: bool,
}

impl Word {
    pub(crate) fn literal(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_literal: true,
        }
    }

    /// A word about which nothing is known.
    pub(super) fn unknown() -> Self {
        Self {
            text: String::new(),
            is_literal: false,
        }
    }

    /// The name of the program that this word runs as a command, unless an expansion decides that.
    pub(super) fn program(&self) -> Option<&str> {
        let name = self.text.rsplit('/').next().unwrap_or_default();
        // In `$BIN/touch`, only the folder is unknown.
        let only_folder_expands =
            self.text.contains('/') && !name.contains(['$', '`', '*', '?', '[', '{', '}', ')']);
        (self.is_literal || only_folder_expands).then_some(name)
    }

    /// The variable that this word sets, if it has the form `NAME=value` or `NAME+=value`.
    pub(super) fn assigned_variable(&self) -> Option<&str> {
        let (name, _) = self.text.split_once('=')?;
        let name = name.trim_end_matches('+');
        (!name.is_empty() && name.chars().all(is_variable_char)).then_some(name)
    }

    /// Appends the text of `node`, and appends to `unquoted` those of its characters that nothing quotes.
    fn append(&mut self, node: Node<'_>, source: &str, unquoted: &mut String) {
        let written = node_text(node, source);
        let between_quotes = |opening_len: usize| {
            let end = written.len().saturating_sub(1);
            written.get(opening_len..end).unwrap_or_default()
        };
        match node.kind() {
            "command_name" | "concatenation" => {
                for piece in node.children(&mut node.walk()) {
                    self.append(piece, source, unquoted);
                }
            }
            _ if is_bare_token(node) => {
                unquoted.extend(unescaped_chars(written).map(|(_, c)| c));
                self.text.push_str(&unescape(written, |_| true));
            }
            "raw_string" => self.text.push_str(between_quotes(1)),
            "ansi_c_string" if !written.contains('\\') => self.text.push_str(between_quotes(2)),
            "string" => {
                if has_unescaped(written, "$`") {
                    self.is_literal = false;
                }
                self.text
                    .push_str(&unescape(between_quotes(1), |c| "$`\"\\".contains(c)));
            }
            _ => {
                self.is_literal = false;
                self.text.push_str(written);
            }
        }
    }
}

/// Whether `node` is plain text, without quotes or expansions.
fn is_bare_token(node: Node<'_>) -> bool {
    let is_text = match node.kind() {
        "word" | "number" | "variable_name" => true,
        "$" => false,
        _ => !node.is_named(),
    };
    is_text && node.child_count() == 0
}

/// The words that these nodes make.
pub(super) fn words_of(nodes: &[Node<'_>], source: &str) -> Vec<Word> {
    let mut words = Vec::new();
    for pieces in group_by_word(nodes) {
        let mut word = Word::literal("");
        let mut unquoted = String::new();
        for &piece in pieces {
            word.append(piece, source, &mut unquoted);
        }
        if has_glob_or_braces(&unquoted) {
            word.is_literal = false;
        }
        words.push(word);
    }
    words
}

/// Groups the nodes that touch. The grammar splits some words that the shell doesn't.
pub(super) fn group_by_word<'a, 't>(nodes: &'a [Node<'t>]) -> impl Iterator<Item = &'a [Node<'t>]> {
    nodes.chunk_by(|node, next| node.end_byte() == next.start_byte())
}

fn has_glob_or_braces(unquoted: &str) -> bool {
    let has_pair = |open: char, close: char| {
        unquoted
            .split_once(open)
            .is_some_and(|(_, rest)| rest.contains(close))
    };
    // `find` and `xargs` use `{}`, which the shell leaves alone.
    unquoted.contains(['*', '?'])
        || has_pair('[', ']')
        || (has_pair('{', '}') && !unquoted.contains("{}"))
}

/// Joins words with spaces. White space within a word becomes [`INNER_SPACE`].
pub(crate) fn join_words<'a>(words: impl IntoIterator<Item = &'a Word>) -> String {
    let texts: Vec<String> = words
        .into_iter()
        .map(|word| word.text.replace(char::is_whitespace, INNER_SPACE))
        .collect();
    texts.join(" ")
}

/// Turns each [`INNER_SPACE`] of [joined words](join_words) back into a space.
pub(crate) fn with_plain_spaces(joined: &str) -> String {
    joined.replace(INNER_SPACE, " ")
}

/// Removes each line continuation, and the backslash before each character that `is_escapable`.
pub(super) fn unescape(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let mut plain = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|&next| c == '\\' && (next == '\n' || is_escapable(next)));
        match escaped {
            Some('\n') => {}
            Some(escaped) => plain.push(escaped),
            None => plain.push(c),
        }
    }
    plain
}

/// Each character that is no part of a backslash escape, with its offset.
pub(super) fn unescaped_chars(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut follows_backslash = false;
    text.char_indices().filter(move |&(_, c)| {
        let is_escaped = follows_backslash;
        follows_backslash = c == '\\' && !is_escaped;
        !is_escaped && c != '\\'
    })
}

/// Whether `text` has one of the `special` characters without a backslash before it.
pub(super) fn has_unescaped(text: &str, special: &str) -> bool {
    unescaped_chars(text).any(|(_, c)| special.contains(c))
}

pub(super) fn node_text<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub(super) fn is_variable_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether setting this variable affects only the script itself.
///
/// With few exceptions, the variables that programs and the shell read have capitals.
pub(super) fn is_script_local_variable(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_')
        && !name.ends_with("_proxy")
        && !name.starts_with("npm_")
}
