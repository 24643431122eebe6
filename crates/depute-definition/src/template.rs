//! The body of a skill or a command, with its placeholders and its embedded commands.
//!
//! The commands are told from the text before anything is filled in, so an argument can never become one.

use crate::shell_quoting::Script;

/// The conventions of a body.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Syntax {
    /// `$ARGUMENTS`, `$0` for the first word, and `` !`command` ``.
    #[default]
    Claude,
    /// As Claude Code's, but `$1` is the first word.
    OpenCode,
    /// `{{args}}` and `!{command}`.
    Gemini,
}

/// One part of a body.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    /// Text for the model.
    Text(String),
    /// A script whose output takes its place.
    Command(String),
}

/// What a body's placeholders stand for.
#[derive(Debug, Clone, Default)]
pub struct Values<'a> {
    /// All that follows the skill's name, as it was typed. With `None`, the placeholders for arguments stay.
    pub arguments: Option<&'a str>,
    /// The names that the frontmatter gives to the first words of the arguments.
    pub names: &'a [String],
    /// The name and the value of each `${VARIABLE}`.
    pub variables: Vec<(&'a str, &'a str)>,
}

/// What one placeholder is replaced by.
enum Filling<'a> {
    Word(&'a str),
    /// The words from this position on.
    Rest(usize),
    AllArguments(&'a str),
}

impl Syntax {
    /// Splits `body` at its embedded commands, and fills in its placeholders. In a command, each value is quoted.
    pub fn fill(self, body: &str, values: &Values<'_>) -> Vec<Part> {
        let filler = Filler::new(self, body, values);
        let mut parts = Vec::new();
        let mut rest = body;
        while let Some((before, command, after)) = self.split_at_command(rest) {
            parts.push(Part::Text(filler.fill_text(before)));
            parts.push(Part::Command(filler.fill_command(command.trim())));
            rest = after;
        }
        parts.push(Part::Text(filler.fill_text(rest)));
        parts
    }

    /// Fills in the placeholders of `text`, and leaves any embedded commands as text.
    pub fn fill_text(self, text: &str, values: &Values<'_>) -> String {
        Filler::new(self, text, values).fill_text(text)
    }

    /// The text before the first embedded command, that command, and the text after it.
    fn split_at_command(self, text: &str) -> Option<(&str, &str, &str)> {
        text.match_indices('!').find_map(|(index, _)| {
            let (before, after) = (&text[..index], &text[index + 1..]);
            match self {
                Self::Gemini => braced_command(before, after),
                _ => inline_command(before, after).or_else(|| fenced_command(before, after)),
            }
        })
    }
}

/// `` !`command` ``, at the start of a word.
fn inline_command<'a>(before: &'a str, after: &'a str) -> Option<(&'a str, &'a str, &'a str)> {
    let starts_word = before.chars().next_back().is_none_or(char::is_whitespace);
    let (command, rest) = after.strip_prefix('`')?.split_once('`')?;
    (starts_word && !command.trim().is_empty()).then_some((before, command, rest))
}

/// A code block whose opening fence is followed by `!`.
fn fenced_command<'a>(before: &'a str, after: &'a str) -> Option<(&'a str, &'a str, &'a str)> {
    let before = before.strip_suffix("```")?;
    let (command, rest) = after
        .trim_start_matches(' ')
        .strip_prefix('\n')?
        .split_once("```")?;
    Some((before, command, rest))
}

/// `!{command}`, in which braces come in pairs.
fn braced_command<'a>(before: &'a str, after: &'a str) -> Option<(&'a str, &'a str, &'a str)> {
    let inside = after.strip_prefix('{')?;
    let mut depth = 0_usize;
    for (index, character) in inside.char_indices() {
        match character {
            '{' => depth += 1,
            '}' if depth == 0 => return Some((before, &inside[..index], &inside[index + 1..])),
            '}' => depth -= 1,
            _ => {}
        }
    }
    None
}

struct Filler<'a> {
    syntax: Syntax,
    values: &'a Values<'a>,
    words: Vec<&'a str>,
    /// The highest of OpenCode's placeholders, such as `$2`. It also takes the words after its own.
    last_number: Option<usize>,
}

impl<'a> Filler<'a> {
    fn new(syntax: Syntax, body: &str, values: &'a Values<'a>) -> Self {
        let numbers = body
            .split('$')
            .skip(1)
            .filter_map(|after| leading_name(after).parse().ok());
        let last_number = numbers.filter(|number| (1..10).contains(number)).max();
        Self {
            last_number: last_number.filter(|_| syntax == Syntax::OpenCode),
            syntax,
            values,
            words: words_of(values.arguments.unwrap_or_default()),
        }
    }

    fn fill_text(&self, text: &str) -> String {
        let mut filled = String::new();
        self.scan(text, |literal, filling| {
            filled.push_str(literal);
            match filling {
                Some(Filling::Word(value) | Filling::AllArguments(value)) => filled.push_str(value),
                Some(Filling::Rest(first)) => filled.push_str(&self.words[first..].join(" ")),
                None => {}
            }
        });
        filled
    }

    fn fill_command(&self, command: &str) -> String {
        let mut script = Script::default();
        self.scan(command, |literal, filling| {
            script.push_code(literal);
            match filling {
                Some(Filling::AllArguments(_)) if !script.is_in_quotes() => {
                    script.push_words(&self.words)
                }
                Some(Filling::Word(value) | Filling::AllArguments(value)) => {
                    script.push_words(&[value])
                }
                Some(Filling::Rest(first)) => script.push_words(&self.words[first..]),
                None => {}
            }
        });
        script.into_text()
    }

    /// Gives `emit` each run of literal text, with the value of the placeholder that follows it.
    fn scan(&self, text: &str, mut emit: impl FnMut(&str, Option<Filling<'a>>)) {
        let mut emitted = 0;
        for (start, _) in text.match_indices(['$', '{']) {
            let Some((filling, length)) = self.placeholder_at(&text[start..]) else {
                continue;
            };
            if start < emitted {
                continue;
            }
            let literal = &text[emitted..start];
            match literal.strip_suffix('\\') {
                // A backslash keeps the placeholder as it is written.
                Some(literal) => {
                    emit(literal, None);
                    emitted = start;
                }
                None => {
                    emit(literal, Some(filling));
                    emitted = start + length;
                }
            }
        }
        emit(&text[emitted..], None);
    }

    /// The value and the length of the placeholder with which `text` starts, if it starts with one.
    fn placeholder_at(&self, text: &str) -> Option<(Filling<'a>, usize)> {
        if let Some(variable) = self.variable_at(text) {
            return Some(variable);
        }
        let arguments = self.values.arguments?;
        if self.syntax == Syntax::Gemini {
            let is_placeholder = text.starts_with("{{args}}");
            return is_placeholder.then_some((Filling::AllArguments(arguments), "{{args}}".len()));
        }
        let after_sign = text.strip_prefix('$')?;
        let name = leading_name(after_sign);
        let length = 1 + name.len();
        if let Some(last) = self.last_number.filter(|last| name.parse() == Ok(*last)) {
            return Some((Filling::Rest(self.words.len().min(last - 1)), length));
        }
        if name != "ARGUMENTS" {
            return Some((Filling::Word(self.word_named(name)?), length));
        }
        let index = after_sign[name.len()..].strip_prefix('[').map(leading_name);
        match index.filter(|index| index.parse::<usize>().is_ok()) {
            Some(index) if text[length + 1 + index.len()..].starts_with(']') => Some((
                Filling::Word(self.word_named(index)?),
                length + index.len() + 2,
            )),
            _ => Some((Filling::AllArguments(arguments), length)),
        }
    }

    fn variable_at(&self, text: &str) -> Option<(Filling<'a>, usize)> {
        let inside = text.strip_prefix("${")?;
        let name = leading_name(inside);
        let (_, value) = self
            .values
            .variables
            .iter()
            .find(|(known, _)| *known == name)?;
        let is_closed = inside[name.len()..].starts_with('}');
        is_closed.then_some((Filling::Word(value), name.len() + 3))
    }

    /// The word that a number or a declared name stands for. Other text, such as `$HOME` or `$100`, is no placeholder.
    fn word_named(&self, name: &str) -> Option<&'a str> {
        if let Some(position) = self.values.names.iter().position(|known| known == name) {
            return Some(self.words.get(position).copied().unwrap_or_default());
        }
        let number: usize = name.parse().ok()?;
        match self.syntax {
            Syntax::OpenCode if number < 10 => Some(
                self.words
                    .get(number.checked_sub(1)?)
                    .copied()
                    .unwrap_or_default(),
            ),
            _ => self.words.get(number).copied(),
        }
    }
}

fn leading_name(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    &text[..end.unwrap_or(text.len())]
}

/// Splits arguments at spaces. A word that starts with a quote runs to the closing one. People type `it's` and `#12`
/// here, so no other rule of a shell's applies.
fn words_of(arguments: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = arguments.trim_start();
    while !rest.is_empty() {
        let quoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
        let (word, after) = quoted
            .or_else(|| rest.split_once(char::is_whitespace))
            .unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}
