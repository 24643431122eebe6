//! Turns what a model wrote into arguments that a tool can rely on.

use depute_text as text;
use depute_types::{ToolError, ToolKind, ToolSpec};
use serde_json::{Map, Value};

fn refusal(tool: &ToolSpec, why: String) -> ToolError {
    ToolError::new(format!("{} was not run: {why}", tool.name))
}

pub(crate) fn parse(written: &str, tool: &ToolSpec) -> Result<Value, ToolError> {
    let broken = |error| {
        refusal(
            tool,
            format!("its arguments are not a valid JSON object ({error})"),
        )
    };
    check(
        if written.trim().is_empty() {
            Map::new()
        } else {
            serde_json::from_str(written.trim()).map_err(broken)?
        },
        tool,
    )
}

pub(crate) fn check(
    mut arguments: Map<String, Value>,
    tool: &ToolSpec,
) -> Result<Value, ToolError> {
    if matches!(tool.kind, ToolKind::Member { .. }) {
        return Ok(arguments.into());
    }
    let refuse = |why| refusal(tool, why);
    let required = tool.parameters["required"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    arguments.retain(|key, value| {
        !value.is_null() && (value != "" || required.iter().any(|name| name == key))
    });
    let known = tool.parameters["properties"].as_object();
    let names = || text::quoted(known.into_iter().flat_map(Map::keys));
    // Passed over, an argument such as `append` would turn the call into another.
    let is_closed = tool.parameters["additionalProperties"] == false
        && tool.parameters.get("patternProperties").is_none();
    if let Some(unknown) = arguments
        .keys()
        .find(|key| is_closed && known.is_none_or(|known| !known.contains_key(*key)))
    {
        return Err(refuse(format!(
            "it has no argument `{}`; its arguments are {}",
            text::cut(unknown, 100),
            names()
        )));
    }
    if let Some(missing) = required
        .iter()
        .filter_map(Value::as_str)
        .find(|name| !arguments.contains_key(*name))
    {
        return Err(refuse(format!(
            "`{missing}` is missing; its arguments are {}",
            names()
        )));
    }
    for (key, value) in &mut arguments {
        match tool.parameters["properties"][key]["type"].as_str() {
            Some("string") if !value.is_string() => {
                return Err(refuse(format!("`{key}` must be a string")));
            }
            Some("boolean") if !value.is_boolean() => {
                let switch = value
                    .as_str()
                    .and_then(|text| text.trim().to_lowercase().parse::<bool>().ok());
                *value = switch
                    .ok_or_else(|| refuse(format!("`{key}` must be true or false")))?
                    .into();
            }
            Some("integer") if !value.is_i64() && !value.is_u64() => {
                // Small models write `"10"` and `10.0`.
                let number = value
                    .as_f64()
                    .or_else(|| value.as_str()?.trim().parse().ok());
                let whole = number.filter(|number| number.fract() == 0.0);
                *value = (whole.ok_or_else(|| refuse(format!("`{key}` must be a whole number")))?
                    as i64)
                    .into();
            }
            _ => {}
        }
    }
    Ok(arguments.into())
}

/// A call's required arguments, on one short line. Those of a call that changes a file are only its path.
pub(crate) fn summary(written: &str, tool: Option<&ToolSpec>) -> String {
    let arguments: Value = serde_json::from_str(written).unwrap_or_default();
    let required = tool
        .and_then(|tool| tool.parameters["required"].as_array())
        .into_iter()
        .flatten();
    let values = required.filter_map(|name| arguments[name.as_str()?].as_str());
    let shown = if tool.is_some_and(|tool| tool.effect == depute_types::Effect::Write) {
        1
    } else {
        2
    };
    let summary = values
        .take(shown)
        .map(|value| text::one_line(value, 200))
        .collect::<Vec<_>>()
        .join(": ");
    if summary.is_empty() {
        text::one_line(written, 200)
    } else {
        summary
    }
}
