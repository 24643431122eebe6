use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};
use depute_text::suggest;
use depute_types::Verdict;

use crate::InvalidServer;

/// A file of settings that can't be read, understood or written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct SettingsError {
    path: Utf8PathBuf,
    line: Option<usize>,
    cause: Cause,
}

/// What is wrong with a file. No variant holds a setting's value, which could be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{0}")]
    Unreadable(String),
    #[error("this can't be written: {0}")]
    Unwritable(String),
    #[error("this must be a regular file of at most {} MiB", max_bytes >> 20)]
    NotASmallFile { max_bytes: u64 },
    #[error("this file is not UTF-8 text; save it as UTF-8")]
    NotUtf8,
    #[error("this is not valid JSON")]
    NotJson,
    #[error("this is not valid JSON, which allows no comment and no last comma")]
    NotStrictJson,
    #[error("this must hold one JSON object")]
    NotAnObject,
    #[error("`permissions.{0}` must be a list of rules")]
    RulesNotAList(Verdict),
    #[error("it is damaged; remove it, and run `depute trust` again")]
    DamagedTrust,
    #[error("it has format {0}, which needs a newer Depute")]
    NewerFormat(u64),
    #[error("it is damaged near line {line}; remove it, and run `depute login` again")]
    DamagedCredentials { line: usize },
    #[error("`{key}` is not a setting; {suggestion}")]
    UnknownKey { key: String, suggestion: String },
    #[error("`{variant}` is not known; {suggestion}")]
    UnknownVariant { variant: String, suggestion: String },
    #[error("a dot splits this key in two; put it in quotes, as in `\"gpt-4.1\" = …`")]
    UnquotedDot,
    #[error("name a key, such as `model`")]
    EmptyKey,
    #[error("`{0}` is not a key; write one such as `limits.max_turns`")]
    MalformedKey(String),
    #[error("`{0}` has no keys beneath it")]
    NotATable(String),
    #[error("`mcp` must be a table")]
    ServersNotATable,
    #[error("the server `{name}` can't be added: {why}")]
    InvalidServer { name: String, why: InvalidServer },
    #[error(
        "the server `{0}` can't be added: there is one of that name; remove it first, with `depute servers rm`"
    )]
    DuplicateServer(String),
    /// A parser's own message.
    #[error("{0}")]
    Invalid(String),
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.cause),
            None => write!(f, "{}: {}", self.path, self.cause),
        }
    }
}

impl SettingsError {
    pub(crate) fn new(path: &Utf8Path, cause: Cause) -> Self {
        Self {
            path: path.to_owned(),
            line: None,
            cause,
        }
    }

    /// The file.
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// The cause and its line, for a message that names the file elsewhere.
    pub fn describe_without_path(&self) -> String {
        match self.line {
            Some(line) => format!("line {line}: {}", self.cause),
            None => self.cause.to_string(),
        }
    }

    pub(crate) fn at_line(self, line: usize) -> Self {
        Self {
            line: Some(line),
            ..self
        }
    }

    /// Drops the line number, for an error in text that was never saved.
    pub(crate) fn without_line(self) -> Self {
        Self { line: None, ..self }
    }

    pub(crate) fn is_unknown_key(&self) -> bool {
        matches!(self.cause, Cause::UnknownKey { .. })
    }

    /// Explains an error in the TOML `text`. It never quotes the line, which could hold a secret.
    pub(crate) fn from_toml(path: &Utf8Path, text: &str, error: &toml_edit::de::Error) -> Self {
        let text_before = error.span().and_then(|span| text.get(..span.start));
        Self {
            path: path.to_owned(),
            line: text_before.map(line_after),
            cause: toml_cause(error.message(), text, text_before),
        }
    }
}

/// The number of the line on which `prefix` ends, counted from 1.
pub(crate) fn line_after(prefix: &str) -> usize {
    prefix.matches('\n').count() + 1
}

/// Classifies serde's `message`, which is all that serde tells of an error.
fn toml_cause(message: &str, text: &str, text_before: Option<&str>) -> Cause {
    // Serde names the offender and then each alternative, all in backticks.
    let mut names = message.split('`').skip(1).step_by(2);
    if let Some(offender) = names.next() {
        if message.starts_with("unknown field `") {
            return Cause::UnknownKey {
                key: offender.to_owned(),
                suggestion: suggest(offender, names),
            };
        }
        if message.starts_with("unknown variant `") {
            return Cause::UnknownVariant {
                variant: offender.to_owned(),
                suggestion: suggest(offender, names),
            };
        }
    }
    if message == "invalid type: map, expected a string"
        && text_before.is_some_and(|before| has_dotted_key(text, line_after(before)))
    {
        return Cause::UnquotedDot;
    }
    let message = without_value(message.trim());
    match text_before.and_then(key_on_last_line) {
        Some(key) => Cause::Invalid(format!("`{key}`: {message}")),
        None => Cause::Invalid(message),
    }
}

fn key_on_last_line(text: &str) -> Option<&str> {
    let last_line = text.rsplit('\n').next()?;
    let (key, _) = last_line.split_once('=')?;
    Some(key.trim())
}

fn has_dotted_key(text: &str, line_number: usize) -> bool {
    let line = text.lines().nth(line_number - 1);
    line.and_then(|line| line.split_once('='))
        .is_some_and(|(key, _)| key.contains('.'))
}

/// Rewords serde's message about a value of the wrong type. Serde quotes the value, which may be a header's.
fn without_value(message: &str) -> String {
    let found_and_expected = message
        .strip_prefix("invalid type: ")
        .and_then(|rest| rest.rsplit_once(", expected "));
    let Some((found, expected)) = found_and_expected else {
        return message.to_owned();
    };
    let found_type = found.split(['"', '`']).next().unwrap_or_default().trim();
    let expected = match expected {
        "a sequence" => r#"a list, such as `["a", "b"]`"#,
        "a boolean" => "`true` or `false`",
        other => other,
    };
    format!("invalid type: {found_type}, expected {expected}")
}
