//! Holds an answer to a JSON Schema. The schema travels in the prompt, which every wire and model takes.

use depute_text::{closest, cut};
use jsonschema::{ReferencingError, Validator, error::ValidationErrorKind};
use serde_json::Value;

use crate::error::StartError;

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
const MAX_FAULTS_TOLD: usize = 10;

/// The validator is built without a way to fetch, so a `$ref` that leaves the schema is an error.
pub(crate) fn compile(schema: &Value) -> Result<Validator, StartError> {
    // A validator passes over keys that it doesn't know, so these would hold the answer to nothing.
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
    let place = Some(error.instance_path().to_string()).filter(|path| !path.is_empty());
    format!(
        "{}{}",
        place.map(|path| format!("at {path}: ")).unwrap_or_default(),
        cut(&error.to_string(), 300)
    )
}

/// The answer as JSON, or what is wrong with it.
pub(crate) fn judge(validator: &Validator, answer: &str) -> Result<Value, String> {
    let output =
        depute_text::json_in(answer).map_err(|error| format!("it is not JSON ({error})"))?;
    let faults = Vec::from_iter(
        validator
            .iter_errors(&output)
            .take(MAX_FAULTS_TOLD)
            .map(|error| describe(&error)),
    );
    if faults.is_empty() {
        Ok(output)
    } else {
        Err(faults.join("; "))
    }
}
