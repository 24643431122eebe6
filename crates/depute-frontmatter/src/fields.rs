//! Reads the fields of the frontmatter.
//!
//! Frontmatter that is valid YAML as a whole means what YAML says. Otherwise each field is read by
//! itself: as YAML if it is valid, and by the [loose](crate::loose) grammar if not.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::{
    Diagnostic, Document, Field, Severity, Span,
    fence::Frontmatter,
    guarded,
    key_rules::KeyRules,
    lines::Line,
    loose, misplaced,
    raw_field::{self, RawField},
    yaml::{Limit, YamlError, YamlParser},
};

/// Adds the fields and their diagnostics to `document`. After an error, its fields are only a guess.
pub(crate) fn read(
    rules: &KeyRules,
    frontmatter: &Frontmatter<'_>,
    document: &mut Document<'_>,
) -> Result<(), Diagnostic> {
    let (raw_fields, stray_line) = raw_field::group(&frontmatter.lines, rules);
    let mut fields = FieldReader { rules, document };
    match parse_whole(frontmatter) {
        Ok(Some(map)) => {
            fields.add_parsed(map, &raw_fields);
            Ok(())
        }
        Ok(None) => {
            fields.add_one_by_one(&raw_fields)?;
            match stray_line {
                Some(line) => Err(misplaced::stray_line_error(rules, &line)),
                None => Ok(()),
            }
        }
        Err(error) => {
            document.fields = raw_fields
                .iter()
                .map(|raw| guess_field(raw, &error))
                .collect();
            Err(error)
        }
    }
}

/// Parses the frontmatter as one YAML map. Returns `None` if it isn't one.
fn parse_whole(frontmatter: &Frontmatter<'_>) -> Result<Option<Map<String, Value>>, Diagnostic> {
    match YamlParser::new().parse(frontmatter.source()?) {
        Ok(Value::Null) => Ok(Some(Map::new())),
        Ok(Value::Object(map)) => Ok(Some(map)),
        Ok(_) | Err(YamlError::Invalid(_)) => Ok(None),
        Err(YamlError::TooBig(limit)) => Err(too_big(limit, Span::whole(&frontmatter.opening))),
    }
}

fn too_big(limit: Limit, fence: Span) -> Diagnostic {
    Diagnostic::error(limit.message())
        .at(fence)
        .with_help("simplify it")
}

/// Reads only the first line of a field, in frontmatter that can't be parsed because of `error`.
fn guess_field(raw: &RawField<'_>, error: &Diagnostic) -> Field {
    let first_line = RawField {
        continuation: Vec::new(),
        ..*raw
    };
    let value = loose::value(&first_line).ok_or_else(|| error.clone());
    Field::from_raw(&first_line, value)
}

struct FieldReader<'a, 'text> {
    rules: &'a KeyRules,
    document: &'a mut Document<'text>,
}

impl FieldReader<'_, '_> {
    /// Adds the fields of valid YAML, with the positions of the raw fields that have their keys.
    fn add_parsed(&mut self, map: Map<String, Value>, raw_fields: &[RawField<'_>]) {
        // A raw field that YAML didn't find lies within the quotes of the one before it.
        for group in raw_fields.chunk_by(|_, next| !map.contains_key(next.key)) {
            if let Some(first) = group.first()
                && let Some(value) = map.get(first.key)
            {
                let continuation = group.iter().flat_map(RawField::lines).skip(1);
                self.warn_of_keys_in_text(first, value, continuation);
            }
        }
        let by_key: HashMap<_, _> = raw_fields.iter().map(|raw| (raw.key, raw)).collect();
        for (key, value) in map {
            let field = match by_key.get(key.as_str()) {
                Some(raw) => Field::from_raw(raw, Ok(value)),
                None => Field::new(&key, self.document.fence.clone(), value),
            };
            self.document.fields.push(field);
        }
    }

    /// Adds the fields of frontmatter that is not valid as a whole.
    fn add_one_by_one(&mut self, raw_fields: &[RawField<'_>]) -> Result<(), Diagnostic> {
        // The fields share one parser, and so one limit on what their aliases expand to.
        let parser = YamlParser::new();
        for raw in raw_fields {
            let value = match parser.parse(&raw.to_yaml()) {
                Ok(Value::Object(mut map)) if map.len() == 1 => {
                    let value = map.remove(raw_field::YAML_KEY).unwrap_or_default();
                    self.warn_of_bad_whitespace(raw);
                    self.warn_of_keys_in_text(raw, &value, &raw.continuation);
                    Ok(value)
                }
                Ok(_) => self.read_loosely(raw, "its text runs on without indentation"),
                Err(YamlError::Invalid(cause)) => {
                    let path = format!("{}: ", raw_field::YAML_KEY);
                    self.read_loosely(raw, cause.trim_start_matches(&path))
                }
                Err(YamlError::TooBig(limit)) => {
                    return Err(too_big(limit, self.document.fence.clone()));
                }
            };
            self.document.fields.push(Field::from_raw(raw, value));
        }
        Ok(())
    }

    /// Reads a value that YAML refuses because of `cause`.
    fn read_loosely(&mut self, raw: &RawField<'_>, cause: &str) -> Result<Value, Diagnostic> {
        let value = if self.rules.is_prose(raw.key) {
            Some(loose::prose(raw).into())
        } else {
            loose::value(raw)
        };
        if !value.as_ref().is_some_and(Value::is_object)
            && let Some(error) = guarded::find_in_invalid_value(self.rules, raw)
        {
            self.document.errors.push(error);
        }

        // A misplaced field explains the problem better than YAML's own message does.
        let mut misplaced = misplaced::find(self.rules, raw)
            .into_iter()
            .map(|field| field.warning());
        let span = raw
            .value_spans()
            .into_iter()
            .next()
            .unwrap_or_else(|| raw.key_span());
        let result = match (value, misplaced.next()) {
            (Some(value), Some(warning)) => {
                self.document.warnings.push(warning);
                Ok(value)
            }
            (Some(value), None) => {
                self.warn_of_invalid_yaml(raw, span, cause, "put its text in quotes");
                Ok(value)
            }
            (None, Some(warning)) => Err(warning.with_severity(Severity::Error)),
            (None, None) => Err(misplaced::malformed_item_error(raw).unwrap_or_else(|| {
                let message = format!("the value of `{}` can't be read: {cause}", raw.key);
                Diagnostic::error(message)
                    .at(span)
                    .with_help("check its quotes, brackets and indentation")
            })),
        };
        self.document.warnings.extend(misplaced);
        result
    }

    /// Warns of the whitespace that [`RawField::to_yaml`] has corrected.
    fn warn_of_bad_whitespace(&mut self, raw: &RawField<'_>) {
        let tabbed = raw
            .lines()
            .find(|line| !line.is_blank() && line.indent().starts_with('\t'));
        if let Some(line) = tabbed {
            self.warn_of_invalid_yaml(
                raw,
                Span::whole(line),
                "a tab indents it",
                "indent with spaces",
            );
        } else if !raw.inline.is_empty() && !raw.inline.starts_with([' ', '\t']) {
            self.warn_of_invalid_yaml(raw, raw.key_span(), "no space follows the colon", "add one");
        }
    }

    fn warn_of_invalid_yaml(&mut self, raw: &RawField<'_>, span: Span, cause: &str, help: &str) {
        let message = format!(
            "`{}` is not valid YAML ({cause}), so other tools may skip this file",
            raw.key
        );
        self.document
            .warnings
            .push(Diagnostic::warning(message).at(span).with_help(help));
    }

    /// Warns of keys in the `continuation` lines, which YAML has made part of the field's `value`.
    fn warn_of_keys_in_text<'a>(
        &mut self,
        raw: &RawField<'_>,
        value: &Value,
        continuation: impl IntoIterator<Item = &'a Line<'a>>,
    ) {
        if let Some(warning) = guarded::find_in_valid_value(self.rules, raw, value, continuation) {
            self.document.warnings.push(warning);
        } else if value.is_string() {
            for field in misplaced::find(self.rules, raw) {
                self.document.warnings.push(field.tentative_warning());
            }
        }
    }
}
