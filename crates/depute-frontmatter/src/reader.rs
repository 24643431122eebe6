use std::{borrow::Cow, collections::HashMap};

use serde_json::Value;

use crate::{
    Diagnostic, Severity, Span,
    entries::{self, Entry},
    fence::{self, Fenced, MAX_FRONTMATTER_BYTES},
    lines::{self, Line},
    loose,
    yaml::{Fault, Yaml},
};

/// One top-level field.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Field {
    /// The key, as written.
    pub key: String,
    /// Where the key stands.
    pub key_span: Span,
    /// The value, or why it can't be read. Whether that spoils the document is the caller's choice.
    pub value: Result<Value, Diagnostic>,
    /// The value as it was written, for a field that wants text and got `1.10` or `[draft]`.
    pub text: String,
    value_spans: Vec<Span>,
}

impl Field {
    /// Where `part` stands in the value; failing that, the value's first line, or the key.
    pub fn span_of(&self, part: &str) -> Span {
        let found = self
            .value_spans
            .iter()
            .find_map(|span| span.find(part).filter(|_| !part.is_empty()));
        found.unwrap_or_else(|| self.value_spans.first().unwrap_or(&self.key_span).clone())
    }

    /// A field of a file in another syntax, which stands on its key's line.
    #[doc(hidden)]
    pub fn foreign(key: &str, key_span: Span, value: Value) -> Self {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        Self {
            key: key.into(),
            key_span,
            value: Ok(value),
            text,
            value_spans: Vec::new(),
        }
    }

    fn new(entry: &Entry<'_>, value: Result<Value, Diagnostic>) -> Self {
        let (key_span, value_spans) = (entry.key_span(), entry.value_spans());
        Self {
            key: entry.key.to_owned(),
            key_span,
            value,
            text: loose::prose(entry),
            value_spans,
        }
    }
}

/// A document that has frontmatter.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Document<'a> {
    /// The fields in order. A key that is written twice is here twice.
    pub fields: Vec<Field>,
    /// What follows the frontmatter, with `\n` line ends and without the indentation of the whole file.
    pub body: Cow<'a, str>,
    /// Where the frontmatter was read although YAML would refuse it, or a guarded key is text.
    pub warnings: Vec<Diagnostic>,
    /// Where fields may be missing from [`fields`](Self::fields), which then only hint at what was meant.
    pub errors: Vec<Diagnostic>,
    /// The opening fence, for a diagnostic about a field that isn't there.
    pub fence: Span,
}

impl Document<'_> {
    /// What a file in another syntax says.
    #[doc(hidden)]
    pub fn foreign(fields: Vec<Field>, body: String, fence: Span) -> Self {
        Self {
            fields,
            body: body.into(),
            warnings: Vec::new(),
            errors: Vec::new(),
            fence,
        }
    }
}

/// Reads documents. Its options never change what valid YAML means.
#[derive(Debug, Clone)]
pub struct Reader {
    prose_keys: Vec<String>,
    pub(crate) guarded: fn(&str) -> bool,
    pub(crate) firm: fn(&str) -> bool,
    pub(crate) known: fn(&str) -> bool,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            prose_keys: Vec::new(),
            guarded: |_| false,
            firm: |_| false,
            known: |_| false,
        }
    }
}

impl Reader {
    /// A reader without prose or guarded keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets this key's text run on over several lines, until the next unindented `key:` line outside an
    /// `<example>` block.
    #[must_use]
    pub fn prose_key(mut self, key: impl Into<String>) -> Self {
        self.prose_keys.push(key.into());
        self
    }

    /// Names the keys that must never pass for text. Unindented, such a key ends any prose; anywhere
    /// else in a value that YAML refuses, it is an error, and in text that YAML accepts, a warning.
    #[must_use]
    pub fn guarded_keys(self, guarded: fn(&str) -> bool) -> Self {
        Self { guarded, ..self }
    }

    /// Names the keys that an `<example>` block can't take for text unless it is closed after them.
    #[must_use]
    pub fn firm_keys(self, firm: fn(&str) -> bool) -> Self {
        Self { firm, ..self }
    }

    /// Names the keys that mean something. A line that starts with one, and yet is no field, is pointed out.
    #[must_use]
    pub fn known_keys(self, known: fn(&str) -> bool) -> Self {
        Self { known, ..self }
    }

    pub(crate) fn is_prose(&self, key: &str) -> bool {
        self.prose_keys
            .iter()
            .any(|prose| prose.eq_ignore_ascii_case(key))
    }

    /// Reads `text`, or gives `None` if it has no frontmatter.
    pub fn read<'a>(&self, text: &'a str) -> Option<Document<'a>> {
        let fenced = fence::split(text)?;
        let body = fenced.closing.map_or("", |closing| &text[closing.end..]);
        let mut document = Document {
            fields: Vec::new(),
            body: plain_body(body, fenced.opening.indent()),
            warnings: Vec::new(),
            errors: Vec::new(),
            fence: Span::whole(&fenced.opening),
        };
        if let Err(error) = self.read_fields(text, &fenced, &mut document) {
            document.errors.push(error);
        }
        if let Some(found) = self.swallowed_by_body(text, &fenced) {
            if found.is_error() {
                &mut document.errors
            } else {
                &mut document.warnings
            }
            .push(found);
        }
        Some(document)
    }

    fn read_fields(
        &self,
        text: &str,
        fenced: &Fenced<'_>,
        into: &mut Document<'_>,
    ) -> Result<(), Diagnostic> {
        let start = fenced.opening.end;
        let within_limit = fenced
            .frontmatter
            .partition_point(|line| line.end - start <= MAX_FRONTMATTER_BYTES);
        let (entries, stray) = entries::group(&fenced.frontmatter[..within_limit], self);
        let fence = into.fence.clone();
        let too_big = |cause: &str| {
            Diagnostic::error(cause)
                .at(fence.clone())
                .with_help("simplify it")
        };
        let whole = match fenced.closing {
            None => Err(fenced.unclosed()),
            Some(_) if within_limit < fenced.frontmatter.len() => {
                Err(too_big("the frontmatter is larger than 64 KiB")
                    .with_help("move long text into the body"))
            }
            Some(closing) => match Yaml::new().parse(&text[start..closing.start]) {
                Err(Fault::TooBig(cause)) => Err(too_big(cause)),
                parsed => Ok(parsed.ok()),
            },
        };
        match whole {
            Err(error) => {
                into.fields = entries.iter().map(|entry| hint(entry, &error)).collect();
                return Err(error);
            }
            Ok(Some(Value::Null)) => {}
            Ok(Some(Value::Object(map))) => {
                // An entry that YAML didn't find lies within the quotes of the one before.
                for run in entries.chunk_by(|_, next| !map.contains_key(next.key)) {
                    let lines = run.iter().flat_map(Entry::lines).skip(1);
                    if let Some((entry, value)) =
                        run.first().and_then(|it| Some((it, map.get(it.key)?)))
                    {
                        into.warnings
                            .extend(self.taken_as_text(entry, value, lines));
                    }
                }
                into.fields = located(map, &entries, &fence);
            }
            Ok(_) => {
                let yaml = Yaml::new();
                for entry in &entries {
                    let value = self.read_entry(entry, &yaml, into).map_err(too_big)?;
                    into.fields.push(Field::new(entry, value));
                }
                if let Some(line) = stray {
                    let error =
                        Diagnostic::error("this line is not a field").at(Span::whole(&line));
                    return Err(
                        error.with_help("write fields as `key: value`, with a half-width colon")
                    );
                }
            }
        }
        Ok(())
    }

    /// Warns of keys among `lines` that YAML has made part of this entry's value.
    fn taken_as_text<'a>(
        &self,
        entry: &Entry<'_>,
        value: &Value,
        lines: impl IntoIterator<Item = &'a Line<'a>>,
    ) -> Vec<Diagnostic> {
        match self.swallowed_by_yaml(entry, value, lines) {
            Some(guarded) => vec![guarded],
            None if value.is_string() => self.misplaced(entry, true),
            None => Vec::new(),
        }
    }

    /// Reads one entry of frontmatter that is not valid as a whole: by YAML if it can, else loosely.
    fn read_entry(
        &self,
        entry: &Entry<'_>,
        yaml: &Yaml,
        document: &mut Document<'_>,
    ) -> Result<Result<Value, Diagnostic>, &'static str> {
        let key = entry.key;
        let mut warn = |span, cause: &str, help: &str| {
            let message =
                format!("`{key}` is not valid YAML ({cause}), so other tools may skip this file");
            document
                .warnings
                .push(Diagnostic::warning(message).at(span).with_help(help));
        };
        let cause = match yaml.parse(&entry.to_yaml()) {
            Ok(Value::Object(mut map)) if map.len() == 1 => {
                if let Some(line) = entry
                    .lines()
                    .find(|line| !line.is_blank() && line.indent().starts_with('\t'))
                {
                    warn(Span::whole(line), "a tab indents it", "indent with spaces");
                } else if !entry.inline.is_empty() && !entry.inline.starts_with([' ', '\t']) {
                    warn(entry.key_span(), "no space follows the colon", "add one");
                }
                let value = map.remove("value").unwrap_or_default();
                document
                    .warnings
                    .extend(self.taken_as_text(entry, &value, &entry.continuation));
                return Ok(Ok(value));
            }
            Ok(_) => "its text runs on without indentation".to_owned(),
            Err(Fault::Invalid(cause)) => cause.trim_start_matches("value: ").to_owned(),
            Err(Fault::TooBig(cause)) => return Err(cause),
        };
        let span = entry
            .value_spans()
            .into_iter()
            .next()
            .unwrap_or_else(|| entry.key_span());
        let value = if self.is_prose(key) {
            Some(loose::prose(entry).into())
        } else {
            loose::value(entry)
        };
        let mut misplaced = self.misplaced(entry, false).into_iter();
        if value.is_some() && misplaced.len() == 0 {
            warn(span.clone(), &cause, "put its text in quotes");
        }
        let blamed = misplaced.by_ref().take(usize::from(value.is_none())).next();
        document.warnings.extend(misplaced);
        if !value.as_ref().is_some_and(Value::is_object) {
            document.errors.extend(self.swallowed_loosely(entry));
        }
        Ok(value.ok_or_else(|| match blamed {
            Some(blamed) => Diagnostic {
                severity: Severity::Error,
                ..blamed
            },
            None => Diagnostic::error(format!("the value of `{key}` can't be read: {cause}"))
                .at(span)
                .with_help("check its quotes, brackets and indentation"),
        }))
    }
}

/// A field of frontmatter that can't be parsed: its first line, if that is plain enough.
fn hint(entry: &Entry<'_>, error: &Diagnostic) -> Field {
    let first_line = Entry {
        continuation: Vec::new(),
        ..*entry
    };
    Field::new(
        &first_line,
        loose::value(&first_line).ok_or_else(|| error.clone()),
    )
}

/// Gives YAML's values the places that the line grammar found for their keys.
fn located(map: serde_json::Map<String, Value>, entries: &[Entry<'_>], fence: &Span) -> Vec<Field> {
    let by_key: HashMap<_, _> = entries.iter().map(|entry| (entry.key, entry)).collect();
    let field = |(key, value): (String, Value)| match by_key.get(key.as_str()) {
        Some(entry) => Field::new(entry, Ok(value)),
        None => Field::foreign(&key, fence.clone(), value),
    };
    map.into_iter().map(field).collect()
}

fn plain_body<'a>(body: &'a str, indent: &str) -> Cow<'a, str> {
    if indent.is_empty() && !body.contains('\r') {
        return body.into();
    }
    lines::of(body)
        .flat_map(|line| [line.text.strip_prefix(indent).unwrap_or(line.text), "\n"])
        .collect()
}
