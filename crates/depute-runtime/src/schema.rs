//! Checks an answer against a JSON Schema. The schema is sent in the prompt, so it works with every wire and model.

use depute_text::{closest, cut};
use jsonschema::{ReferencingError, Validator, error::ValidationErrorKind};
use serde_json::Value;

use crate::start_error::StartError;

/// The keywords whose misspelling would matter most.
const KEYWORDS: [&str; 6] = [
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
];
/// Real keywords that look like misspellings of those in [`KEYWORDS`].
const NEAR_KEYWORDS: [&str; 3] = ["minProperties", "maxProperties", "propertyNames"];
const MAX_VIOLATIONS_SHOWN: usize = 10;
/// The start of the error of an agent that has used up its corrections. Records hold it, so it must not change.
pub(crate) const NEVER_FITTED: &str = "its answer doesn't fit the schema";

/// Builds the validator for `schema`. It can't fetch anything, so a `$ref` to another document is an error.
pub(crate) fn compile(schema: &Value) -> Result<Validator, StartError> {
    if let Some(fields) = schema.as_object() {
        for key in fields.keys() {
            check_key(key)?;
        }
    }
    check_required_keys(schema)?;
    jsonschema::validator_for(schema)
        .map_err(|error| StartError::Schema(describe_invalid_schema(&error)))
}

/// Rejects a top-level key that is probably a mistake. A validator would ignore it, and so accept wrong answers.
fn check_key(key: &str) -> Result<(), StartError> {
    if key == "schema" || key == "json_schema" {
        return Err(StartError::Schema(format!(
            "it is wrapped; give only what stands under `{key}`"
        )));
    }
    if let Some(meant) = closest(key, KEYWORDS)
        && meant != key
        && !NEAR_KEYWORDS.contains(&key)
    {
        return Err(StartError::Schema(format!(
            "`{key}` is not a keyword; did you mean `{meant}`?"
        )));
    }
    Ok(())
}

/// Rejects a schema that no answer could fit, since it requires a key that it also forbids.
fn check_required_keys(schema: &Value) -> Result<(), StartError> {
    let is_closed =
        schema["additionalProperties"] == false && schema.get("patternProperties").is_none();
    let required = schema["required"].as_array().into_iter().flatten();
    for key in required.filter_map(Value::as_str) {
        match schema["properties"].get(key) {
            Some(inner) if inner["type"] == "object" && schema["type"] == "object" => {
                check_required_keys(inner)?
            }
            None if is_closed => {
                return Err(StartError::Schema(format!(
                    "it requires `{}`, and forbids it too; add it to `properties`",
                    cut(key, 100)
                )));
            }
            _ => {}
        }
    }
    Ok(())
}

fn describe_invalid_schema(error: &jsonschema::ValidationError<'_>) -> String {
    match error.kind() {
        ValidationErrorKind::Referencing(ReferencingError::Unretrievable { uri, .. }) => {
            let uri = cut(uri, 200);
            format!("its `$ref` names another document, `{uri}`; put that under `$defs`")
        }
        _ => describe(error),
    }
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

/// Returns the JSON in `answer`, if it fits the schema.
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
