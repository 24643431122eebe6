//! Reads the text of an agent file.

use depute_frontmatter::{Diagnostic, Document, Field, Reader, Severity};

use crate::{Definition, Dialect, Origin, codex, draft::Draft, keys};

/// The result of reading one file.
///
/// A file without a definition is [broken](Self::is_broken) if a diagnostic is an error. Otherwise it is
/// simply not an agent.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// The agent, if the file is valid.
    pub definition: Option<Definition>,
    /// The agent's name, if one could be read, even from a broken file.
    pub name: Option<String>,
    /// Whether the file is broken in a way that may have garbled its name.
    pub name_in_doubt: bool,
    /// The errors, and then the warnings and notes.
    pub diagnostics: Vec<Diagnostic>,
}

/// The reading of a file whose fields could not be reached.
impl From<Diagnostic> for Reading {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostics: vec![diagnostic],
            ..Self::default()
        }
    }
}

pub(crate) fn frontmatter_reader() -> Reader {
    Reader::new()
        .prose_key("description")
        .known_keys(|key| keys::lookup(key).is_some())
        .guarded_keys(keys::may_restrict)
        .keys_ending_unclosed_examples(keys::can_hide_agent)
}

impl Reading {
    /// Reads an agent file's text.
    pub fn of(text: &str, origin: Origin<'_>) -> Self {
        if origin.dialect == Dialect::Codex {
            return match codex::read(text) {
                Ok(document) => Self::of_document(document, origin),
                Err(error) => Self {
                    name: codex::guess_name(text),
                    name_in_doubt: true,
                    ..error.into()
                },
            };
        }
        match frontmatter_reader().read(text) {
            Some(document) => Self::of_document(document, origin),
            None => Diagnostic::new(
                Severity::Note,
                "this file has no frontmatter, so it is not an agent",
            )
            .with_help("an agent file starts with a line of `---`")
            .into(),
        }
    }

    /// Reads an agent file's bytes. If they aren't text, the file is broken, but its name is still read.
    pub fn of_bytes(bytes: &[u8], origin: Origin<'_>) -> Self {
        let (text, error) = depute_frontmatter::decode_lossy(bytes);
        let reading = Self::of(&text, origin);
        let Some(error) = error else {
            return reading;
        };
        let is_garbled = reading
            .name
            .as_ref()
            .is_some_and(|name| name.contains([char::REPLACEMENT_CHARACTER, '\0', ':']));
        Self {
            name: reading.name,
            name_in_doubt: reading.name_in_doubt || is_garbled,
            ..error.into()
        }
    }

    /// Whether the file was meant as an agent and can't be used.
    pub fn is_broken(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    fn of_document(mut document: Document<'_>, origin: Origin<'_>) -> Self {
        let mut agent = Definition::new("", document.body.trim_start_matches('\n').trim_end());
        agent.unmet_keys = origin.dialect.translate(&mut document.fields);
        let mut draft = Draft::new(agent, origin);
        for field in &document.fields {
            draft.add_field(field);
        }
        let name_field = draft.name_field();
        let disabled_note = draft.disabled_note.take();
        let (mut agent, mut diagnostics) = draft.finish();

        let unreadable_name = name_field.filter(|field| field.value.is_err());
        if agent.name.is_empty() {
            match unreadable_name
                .map(text_on_key_line)
                .or(origin.default_name)
            {
                Some(name) => agent.name = name.to_owned(),
                None => diagnostics.push(missing_name_error(&document, name_field)),
            }
        }
        let name = Some(agent.name.clone()).filter(|name| !name.is_empty());
        // A colon may be that of the next field, on a line that ran into this one.
        let name_in_doubt = unreadable_name.is_some() || agent.name.contains(':');

        if !document.errors.is_empty() {
            // The fields are only guesses, and so are the diagnostics about them.
            return Self {
                definition: None,
                name,
                name_in_doubt,
                diagnostics: document.errors,
            };
        }
        if let Some(note) = disabled_note {
            return Self {
                name,
                ..note.into()
            };
        }
        diagnostics.extend(document.warnings);
        diagnostics.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.line()));
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Self {
                definition: None,
                name,
                name_in_doubt,
                diagnostics,
            };
        }
        Self {
            definition: Some(agent),
            name,
            name_in_doubt: false,
            diagnostics,
        }
    }
}

fn missing_name_error(document: &Document<'_>, name_field: Option<&Field>) -> Diagnostic {
    match name_field {
        Some(field) => Diagnostic::error("this agent's `name` is empty")
            .at(field.key_span.clone())
            .with_help("write one, as in `name: my-agent`"),
        None => Diagnostic::error("this agent has no `name`")
            .at(document.fence.clone())
            .with_help("add a line such as `name: my-agent`"),
    }
}

/// The text after a field's colon, without its quotes and its comment.
fn text_on_key_line(field: &Field) -> &str {
    let (_, inline) = field.key_span.source().split_once(':').unwrap_or_default();
    let without_comment = inline.split(" #").next().unwrap_or_default();
    without_comment.trim().trim_matches(['"', '\''])
}
