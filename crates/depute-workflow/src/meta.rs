//! Finds the `meta` at the start of a script, and makes sure that it holds only literals.

use std::ops::Range;

use depute_types::ScriptError;

const WORDS_THAT_ARE_VALUES: [&str; 4] = ["true", "false", "null", "undefined"];

/// Where the parts of `export const meta = { … }` are in a script.
pub(crate) struct MetaPlace {
    pub(crate) export: Range<usize>,
    pub(crate) object: Range<usize>,
}

pub(crate) fn find(script: &str) -> Result<MetaPlace, ScriptError> {
    let mut cursor = Cursor { script, offset: 0 };
    let export = cursor.expect("export")?;
    for word in ["const", "meta", "="] {
        cursor.expect(word)?;
    }
    let start = cursor.expect("{")?.start;
    cursor.skip_rest_of_object()?;
    Ok(MetaPlace {
        export,
        object: start..cursor.offset,
    })
}

/// The number of the line, from 1, that has the byte at `offset`.
pub(crate) fn line_at(script: &str, offset: usize) -> usize {
    script[..offset].matches('\n').count() + 1
}

pub(crate) fn is_part_of_a_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

struct Cursor<'a> {
    script: &'a str,
    offset: usize,
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a str {
        &self.script[self.offset..]
    }

    fn error(&self, message: impl Into<String>) -> ScriptError {
        ScriptError::new(message).at(line_at(self.script, self.offset))
    }

    /// Moves past spaces and comments.
    fn skip_blanks(&mut self) {
        loop {
            let rest = self.rest().trim_start();
            self.offset = self.script.len() - rest.len();
            let closer = match rest.get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => return,
            };
            let length = rest[2..].find(closer).map(|at| 2 + at + closer.len());
            self.offset += length.unwrap_or(rest.len());
        }
    }

    fn expect(&mut self, word: &str) -> Result<Range<usize>, ScriptError> {
        self.skip_blanks();
        if !self.rest().starts_with(word) {
            return Err(self.error(
                "a workflow must start with `export const meta = { name: \"…\", description: \"…\" }`",
            ));
        }
        self.offset += word.len();
        Ok(self.offset - word.len()..self.offset)
    }

    /// Moves past the `}` of an object that has been opened. The engine checks the order of what is in it.
    fn skip_rest_of_object(&mut self) -> Result<(), ScriptError> {
        let mut depth = 1;
        while depth > 0 {
            self.skip_blanks();
            let Some(next) = self.rest().chars().next() else {
                return Err(self.error("`meta` is never closed; end it with `}`"));
            };
            match next {
                '{' => depth += 1,
                '}' => depth -= 1,
                '[' | ']' | ':' | ',' | '+' | '-' => {}
                '"' | '\'' | '`' => {
                    self.skip_string(next)?;
                    continue;
                }
                _ => {
                    self.skip_word()?;
                    continue;
                }
            }
            self.offset += 1;
        }
        Ok(())
    }

    fn skip_string(&mut self, quote: char) -> Result<(), ScriptError> {
        let rest = self.rest();
        let mut characters = rest.char_indices().skip(1);
        while let Some((index, character)) = characters.next() {
            if character == '\\' {
                characters.next();
            } else if character == quote {
                self.offset += index + 1;
                return Ok(());
            } else if quote == '`' && rest[index..].starts_with("${") {
                return Err(self.not_a_literal("${"));
            } else if quote != '`' && character == '\n' {
                break;
            }
        }
        Err(self.error(format!(
            "this text in `meta` is never closed; end it with {quote}"
        )))
    }

    /// Moves past a key, a number, or a word such as `true`.
    fn skip_word(&mut self) -> Result<(), ScriptError> {
        let rest = self.rest();
        let is_number = rest.starts_with(|first: char| first.is_ascii_digit());
        let belongs = |character| is_part_of_a_name(character) || (is_number && character == '.');
        let after = rest.trim_start_matches(belongs);
        let word = &rest[..rest.len() - after.len()];
        if word.is_empty() {
            return Err(self.not_a_literal(&rest[..rest.ceil_char_boundary(1)]));
        }
        let is_key = after.trim_start().starts_with(':');
        if !is_key && !is_number && !WORDS_THAT_ARE_VALUES.contains(&word) {
            return Err(self.not_a_literal(word));
        }
        self.offset += word.len();
        Ok(())
    }

    fn not_a_literal(&self, found: &str) -> ScriptError {
        self.error(format!(
            "`meta` may hold only literals, and not `{found}`; write the value out, with text in straight quotes"
        ))
    }
}
