//! A word of a command, without its quotes.

use tree_sitter::Node;

/// Stands for white space within a word, so that `a "b c"` is not `a b c`.
pub(crate) const INNER_SPACE: &str = "\u{1f}";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Word {
    /// With any expansion as it was written.
    pub(crate) text: String,
    /// Whether the shell passes on exactly that.
    pub(crate) is_literal: bool,
}

/// The words as one text.
pub(crate) fn spell<'a>(words: impl IntoIterator<Item = &'a Word>) -> String {
    Vec::from_iter(
        words
            .into_iter()
            .map(|word| word.text.replace(char::is_whitespace, INNER_SPACE)),
    )
    .join(" ")
}

/// Takes the backslash from before the characters that it `escapes`.
pub(super) fn unescape(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|&next| c == '\\' && (next == '\n' || escapes(next))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}

/// Each character that no backslash escapes, with its place.
pub(super) fn unescaped(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_escaped = false;
    text.char_indices().filter(move |&(_, c)| {
        let was_escaped = is_escaped;
        is_escaped = c == '\\' && !was_escaped;
        !was_escaped && !is_escaped
    })
}

impl Word {
    pub(super) fn literal(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_literal: true,
        }
    }

    /// The words that these nodes make. The grammar splits some that the shell doesn't.
    pub(super) fn all(nodes: &[Node<'_>], source: &str) -> Vec<Self> {
        let runs = nodes.chunk_by(|a, b| a.end_byte() == b.start_byte());
        let word = |run: &[Node<'_>]| {
            let (mut word, mut bare) = (Self::literal(""), String::new());
            run.iter()
                .for_each(|node| word.push(*node, source, &mut bare));
            let has = |open, close| {
                bare.split_once(open)
                    .is_some_and(|(_, rest): (_, &str)| rest.contains(close))
            };
            word.is_literal &= !(bare.contains(['*', '?'])
                || has('[', ']')
                || (has('{', '}') && !bare.contains("{}")));
            word
        };
        runs.map(word).collect()
    }

    /// `bare` gathers the characters that nothing quotes.
    fn push(&mut self, node: Node<'_>, source: &str, bare: &mut String) {
        let written = text(node, source);
        let inside = |quote: usize| {
            written
                .get(quote..written.len().saturating_sub(1))
                .unwrap_or_default()
        };
        match node.kind() {
            "command_name" | "concatenation" => node
                .children(&mut node.walk())
                .for_each(|piece| self.push(piece, source, bare)),
            kind if node.child_count() == 0
                && (["word", "number", "variable_name"].contains(&kind)
                    || (!node.is_named() && kind != "$")) =>
            {
                bare.extend(unescaped(written).map(|(_, c)| c));
                self.text.push_str(&unescape(written, |_| true));
            }
            "raw_string" => self.text.push_str(inside(1)),
            "ansi_c_string" if !written.contains('\\') => self.text.push_str(inside(2)),
            "string" => {
                self.is_literal &= !unescaped(written).any(|(_, c)| c == '$' || c == '`');
                self.text
                    .push_str(&unescape(inside(1), |c| "$`\"\\".contains(c)));
            }
            _ => {
                self.is_literal = false;
                self.text.push_str(written);
            }
        }
    }

    /// The program that it names as a command, unless an expansion decides that.
    pub(super) fn program(&self) -> Option<&str> {
        let name = self.text.rsplit('/').next().unwrap_or_default();
        let is_open =
            name.contains(['$', '`', '*', '?', '[', '{', '}', ')']) || !self.text.contains('/');
        (self.is_literal || !is_open).then_some(name)
    }

    /// The variable that it sets, if it has that form.
    pub(super) fn variable(&self) -> Option<&str> {
        let name = self.text.split_once('=')?.0.trim_end_matches('+');
        (!name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
            .then_some(name)
    }
}

pub(super) fn text<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// Whether a variable is the script's own affair: what steers a program or the shell has capitals, with few exceptions.
pub(super) fn is_own_variable(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_')
        && !name.ends_with("_proxy")
        && !name.starts_with("npm_")
}
