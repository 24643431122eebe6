//! Holds an answer to a JSON Schema. The schema travels in the prompt, which every wire and model takes.

use depute_text::{closest, cut};
use jsonschema::{ReferencingError, Validator, error::ValidationErrorKind};
use serde_json::Value;

use crate::start_error::StartError;

/// The keywords whose misspelling would matter most, and the real ones that are close to them.
const KEYWORDS: [&str; 6] = [
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
];
const NEAR_KEYWORDS: [&str; 3] = ["minProperties", "maxProperties", "propertyNames"];
const MAX_VIOLATIONS_SHOWN: usize = 10;

/// The validator is built without a way to fetch, so a `$ref` that leaves the schema is an error.
pub(crate) fn compile(schema: &Value) -> Result<Validator, StartError> {
    // A validator ignores keys that it doesn't know, so these would hold the answer to nothing.
    for key in schema
        .as_object()
        .into_iter()
        .flat_map(|schema| schema.keys())
    {
        if key == "schema" || key == "json_schema" {
            return Err(StartError::Schema(format!(
                "it is wrapped; give only what stands under `{key}`"
            )));
        }
        if let Some(meant) = closest(key, KEYWORDS)
            .filter(|meant| meant != key && !NEAR_KEYWORDS.contains(&key.as_str()))
        {
            return Err(StartError::Schema(format!(
                "`{key}` is not a keyword; did you mean `{meant}`?"
            )));
        }
    }
    jsonschema::validator_for(schema).map_err(|error| {
        StartError::Schema(match error.kind() {
            ValidationErrorKind::Referencing(ReferencingError::Unretrievable { uri, .. }) => {
                format!(
                    "its `$ref` names another document, `{}`; put that under `$defs`",
                    cut(uri, 200)
                )
            }
            _ => describe(&error),
        })
    })
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let message = error.to_string();
    let message = cut(&message, 300);
    match error.instance_path().as_str() {
        "" => message.into_owned(),
        path => format!("at {path}: {message}"),
    }
}

/// Why an answer doesn't fit its schema.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Mismatch {
    #[error("it is not JSON ({0})")]
    NotJson(serde_json::Error),
    #[error("{}", .0.join("; "))]
    Violations(Vec<String>),
}

/// The answer as JSON, if it fits.
pub(crate) fn validate(validator: &Validator, answer: &str) -> Result<Value, Mismatch> {
    let output = depute_text::json_in(answer).map_err(Mismatch::NotJson)?;
    let violations: Vec<String> = validator
        .iter_errors(&output)
        .take(MAX_VIOLATIONS_SHOWN)
        .map(|error| describe(&error))
        .collect();
    if violations.is_empty() {
        Ok(output)
    } else {
        Err(Mismatch::Violations(violations))
    }
}
