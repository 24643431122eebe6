//! Builds a shell script from its author's code and from values, so that each value stays text.
//!
//! A value is put in a variable before the code, and the code only names that variable. So even where the code is misread
//! here, the shell never takes a value for code.

/// Where the shell's reader stands.
#[derive(Clone, PartialEq)]
enum Context {
    SingleQuotes,
    DoubleQuotes,
    /// Inside `(…)` or `$(…)`, where quotes start afresh.
    Brackets,
    Comment,
    HereDocument(HereDocument),
}

#[derive(Clone, PartialEq)]
struct HereDocument {
    /// The line that ends it.
    delimiter: String,
    /// Whether the shell expands variables in it.
    expands: bool,
}

impl HereDocument {
    /// The document that a line opens. `word` is all that follows its `<<`.
    fn opened_by(word: &str) -> Option<Self> {
        let word = word.trim_start_matches(['-', ' ', '\t']);
        let word = word.split([' ', '\t', ';', '|', '&', ')', '>']).next()?;
        let delimiter = word.trim_matches(['\'', '"', '\\']);
        delimiter.starts_with(char::is_alphabetic).then(|| Self {
            delimiter: delimiter.into(),
            expands: delimiter == word,
        })
    }
}

#[derive(Default)]
pub(crate) struct Script {
    code: String,
    /// The value of each variable that the code names.
    values: Vec<String>,
    /// The contexts that are open, the innermost last.
    open: Vec<Context>,
    is_after_backslash: bool,
    /// Where the text after a `<<` on the current line starts.
    document_word: Option<usize>,
}

impl Script {
    pub(crate) fn push_code(&mut self, code: &str) {
        for character in code.chars() {
            if !std::mem::take(&mut self.is_after_backslash) {
                self.read(character);
            }
            self.code.push(character);
        }
    }

    fn read(&mut self, character: char) {
        use Context::{Brackets, Comment, DoubleQuotes, SingleQuotes};
        let previous = self.code.chars().next_back();
        match (self.open.last(), character) {
            (Some(Context::HereDocument(document)), '\n') => {
                let line = self.code.rsplit('\n').next().unwrap_or_default();
                if line.trim_start_matches('\t') == document.delimiter {
                    self.open.pop();
                }
            }
            (Some(Comment), '\n') => {
                self.open.pop();
                self.end_line();
            }
            (Some(SingleQuotes), '\'') | (Some(DoubleQuotes), '"') | (Some(Brackets), ')') => {
                self.open.pop();
            }
            (Some(SingleQuotes | Comment | Context::HereDocument(_)), _) => {}
            (_, '\\') => self.is_after_backslash = true,
            (Some(DoubleQuotes), '(') if previous == Some('$') => self.open.push(Brackets),
            (Some(DoubleQuotes), _) => {}
            (_, '(') => self.open.push(Brackets),
            (_, '\'') => self.open.push(SingleQuotes),
            (_, '"') => self.open.push(DoubleQuotes),
            (_, '#') if previous.is_none_or(char::is_whitespace) => self.open.push(Comment),
            // A third sign makes it a here-string.
            (_, '<') if self.code.ends_with("<<") => self.document_word = None,
            (_, '<') if previous == Some('<') => self.document_word = Some(self.code.len() + 1),
            (_, '\n') => self.end_line(),
            _ => {}
        }
    }

    fn end_line(&mut self) {
        let word = self.document_word.take().map(|start| &self.code[start..]);
        let document = word.and_then(HereDocument::opened_by);
        self.open.extend(document.map(Context::HereDocument));
    }

    /// Whether the shell would take several words here for one text.
    pub(crate) fn is_in_quotes(&self) -> bool {
        self.open
            .last()
            .is_some_and(|open| *open != Context::Brackets)
    }

    /// Adds these words, with spaces between them.
    pub(crate) fn push_words(&mut self, words: &[&str]) {
        let words: Vec<_> = words.iter().map(|word| self.code_for(word)).collect();
        self.code.push_str(&words.join(" "));
    }

    /// The code that gives `word` at the current place.
    fn code_for(&mut self, word: &str) -> String {
        let is_plain = |c: char| c.is_alphanumeric() || "_-./:@,+".contains(c);
        // No variable counts in such a document, and only its delimiter can end it.
        if let Some(Context::HereDocument(document)) = self.open.last()
            && !document.expands
        {
            let delimiter = &document.delimiter;
            let lines = word
                .split('\n')
                .map(|line| match line.trim_start_matches('\t') {
                    text if text.starts_with(delimiter) => format!(" {line}"),
                    _ => line.to_owned(),
                });
            return lines.collect::<Vec<_>>().join("\n");
        }
        if word.chars().all(is_plain) {
            return word.into();
        }
        self.values.push(word.into());
        let value = format!("${{value_{}}}", self.values.len());
        match self.open.last() {
            // The author's own quotes are closed before the value, and opened again after it.
            Some(Context::SingleQuotes) => format!("'\"{value}\"'"),
            Some(Context::DoubleQuotes | Context::HereDocument(_)) => value,
            _ => format!("\"{value}\""),
        }
    }

    pub(crate) fn into_text(self) -> String {
        let mut text = String::new();
        for (index, value) in self.values.iter().enumerate() {
            let quoted = value.replace('\'', r"'\''");
            text.push_str(&format!("value_{}='{quoted}'; ", index + 1));
        }
        text + &self.code
    }
}
