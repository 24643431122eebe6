//! Turns what a model wrote into arguments that a tool can rely on.

use depute_text::{cut, one_line, quoted};
use depute_types::{Effect, ToolError, ToolKind, ToolSpec};
use serde_json::{Map, Value};

const MAX_SUMMARY_CHARS: usize = 200;

/// Parses a call's arguments, and [checks](check) them.
pub(super) fn parse(written: &str, tool: &ToolSpec) -> Result<Value, ToolError> {
    let written = written.trim();
    if written.is_empty() {
        return check(Map::new(), tool);
    }
    match serde_json::from_str(written) {
        Ok(arguments) => check(arguments, tool),
        Err(error) => Err(refusal(
            tool,
            &format!("its arguments are not a valid JSON object ({error})"),
        )),
    }
}

/// Holds arguments to their tool's schema. It drops optional ones that are empty, and corrects types where that is safe.
pub(crate) fn check(
    mut arguments: Map<String, Value>,
    tool: &ToolSpec,
) -> Result<Value, ToolError> {
    // An MCP server gets its arguments exactly as they were written.
    if matches!(tool.kind, ToolKind::Member { .. }) {
        return Ok(arguments.into());
    }
    let is_required = |key: &str| required_names(tool).any(|name| name == key);
    arguments.retain(|key, value| !value.is_null() && (value != "" || is_required(key)));

    let properties = &tool.parameters["properties"];
    let known_names = || quoted(properties.as_object().into_iter().flat_map(Map::keys));
    // To ignore an unknown argument, such as `append`, would turn the call into another.
    let allows_unknown = tool.parameters["additionalProperties"] != false
        || tool.parameters.get("patternProperties").is_some();
    if !allows_unknown
        && let Some(unknown) = arguments.keys().find(|key| properties.get(key).is_none())
    {
        let why = format!(
            "it has no argument `{}`; its arguments are {}",
            cut(unknown, 100),
            known_names()
        );
        return Err(refusal(tool, &why));
    }
    if let Some(missing) = required_names(tool).find(|name| !arguments.contains_key(*name)) {
        return Err(refusal(
            tool,
            &format!(
                "`{missing}` is missing; its arguments are {}",
                known_names()
            ),
        ));
    }
    for (key, value) in &mut arguments {
        if let Err(expected) = coerce(value, properties[key]["type"].as_str()) {
            return Err(refusal(tool, &format!("`{key}` must be {expected}")));
        }
    }
    Ok(arguments.into())
}

/// Gives `value` the schema's type, since small models write `"true"`, `"10"` and `10.0`. The error says what was expected.
fn coerce(value: &mut Value, schema_type: Option<&str>) -> Result<(), &'static str> {
    match schema_type {
        Some("string") if !value.is_string() => return Err("a string"),
        Some("boolean") if !value.is_boolean() => {
            let parsed = value
                .as_str()
                .and_then(|text| text.trim().to_lowercase().parse::<bool>().ok());
            *value = parsed.ok_or("true or false")?.into();
        }
        Some("integer") if !value.is_i64() && !value.is_u64() => {
            let number = value
                .as_f64()
                .or_else(|| value.as_str()?.trim().parse().ok());
            let whole = number
                .filter(|number| number.fract() == 0.0)
                .ok_or("a whole number")?;
            *value = (whole as i64).into();
        }
        _ => {}
    }
    Ok(())
}

fn required_names(tool: &ToolSpec) -> impl Iterator<Item = &str> {
    let names = tool.parameters["required"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    names.iter().filter_map(Value::as_str)
}

fn refusal(tool: &ToolSpec, why: &str) -> ToolError {
    ToolError::new(format!("{} was not run: {why}", tool.name))
}

/// A call's first required arguments on one short line, for its event. A call that changes a file shows only its path.
pub(super) fn summary(written: &str, tool: Option<&ToolSpec>) -> String {
    let mut summary = String::new();
    if let Some(tool) = tool {
        let arguments: Value = serde_json::from_str(written).unwrap_or_default();
        let shown = if tool.effect == Effect::Write { 1 } else { 2 };
        let values = required_names(tool)
            .filter_map(|name| arguments[name].as_str())
            .take(shown);
        summary = values
            .map(|value| one_line(value, MAX_SUMMARY_CHARS))
            .collect::<Vec<_>>()
            .join(": ");
    }
    if summary.is_empty() {
        one_line(written, MAX_SUMMARY_CHARS)
    } else {
        summary
    }
}
