//! What every service insists on, whatever its wire.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::{Request, Step, Wire};

/// Marks the ids of calls that came with signed reasoning.
pub(crate) const SIGNED: &str = "signed";

/// Anthropic's words for reasoning that follows an edited history.
pub(crate) const UNBOUND: &str =
    "the signed prefix was edited, so its thinking is bound to a different conversation";
pub(crate) const DROPPED: &str = "a signature was dropped";

pub(crate) fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds {
        Ok(())
    } else {
        Err(otherwise.to_owned())
    }
}

/// Binds reasoning to the model and to everything before it.
pub(crate) fn signature(request: &Request, steps: &[Step]) -> String {
    let mut hasher = DefaultHasher::new();
    (
        &request.model,
        &request.system,
        &request.tools,
        format!("{steps:?}"),
    )
        .hash(&mut hasher);
    format!("sig{:016x}", hasher.finish())
}

pub(crate) fn check(request: &Request) -> Result<(), String> {
    require(
        request.header("user-agent").starts_with("depute/"),
        "no user agent",
    )?;
    let all = request.body["tools"].as_array().into_iter().flatten();
    let declared = all.flat_map(|tool| {
        tool["functionDeclarations"]
            .as_array()
            .map_or(vec![tool], Vec::from_iter)
    });
    declared
        .map(|tool| tool.get("function").unwrap_or(tool))
        .try_for_each(check_tool)?;
    check_history(request)
}

/// What any of the services refuses in a tool.
fn check_tool(tool: &Value) -> Result<(), String> {
    let Some(schema) = ["input_schema", "parameters", "parametersJsonSchema"]
        .iter()
        .find_map(|key| tool.get(key))
    else {
        return Ok(());
    };
    let is_name = |name: &str, more: &str| {
        (1..=64).contains(&name.len())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    require(
        tool["name"]
            .as_str()
            .is_some_and(|name| is_name(name, "_-")),
        "a tool's name is not valid",
    )?;
    require(
        ["anyOf", "oneOf", "allOf", "enum", "not"]
            .iter()
            .all(|key| schema.get(key).is_none()),
        "a schema combines at its root",
    )?;
    let properties = schema["properties"]
        .as_object()
        .ok_or("a schema has no properties")?;
    require(
        properties.keys().all(|name| is_name(name, "_-.")),
        "an argument's name is not valid",
    )?;
    let mut pending = vec![schema];
    while let Some(inner) = pending.pop() {
        require(
            inner["type"] != "array" || inner.get("items").is_some(),
            "an array has no items",
        )?;
        let target = inner["$ref"]
            .as_str()
            .map(|it| schema.pointer(it.trim_start_matches('#')));
        require(
            target.is_none_or(|it| it.is_some()),
            "a reference leads nowhere",
        )?;
        pending.extend(
            inner
                .as_object()
                .into_iter()
                .flat_map(|it| it.values())
                .chain(inner.as_array().into_iter().flatten()),
        );
    }
    Ok(())
}

pub(crate) fn check_history(request: &Request) -> Result<(), String> {
    require(!request.model.is_empty(), "no model")?;
    require(
        matches!(request.steps.first(), Some(Step::User(_))),
        "the history must start with a user message",
    )?;
    // A paused search goes on from its own reply.
    if request.text.contains("\"server_tool_use\"") && request.tools.is_empty() {
        return Ok(());
    }
    require(
        !matches!(request.steps.last(), Some(Step::Assistant(..))),
        "the history ends with a reply",
    )?;
    let mut unanswered: Vec<&str> = Vec::new();
    for (index, step) in request.steps.iter().enumerate() {
        if let Step::Result(outcome) = step {
            let call = unanswered
                .iter()
                .position(|id| *id == outcome.id)
                .ok_or("a result has no call")?;
            unanswered.remove(call);
            continue;
        }
        require(unanswered.is_empty(), "a call has no result")?;
        let Step::Assistant(text, calls, signed) = step else {
            continue;
        };
        require(
            !text.trim().is_empty() || !calls.is_empty(),
            "an empty reply is in the history",
        )?;
        for call in calls {
            let is_object = serde_json::from_str::<serde_json::Value>(&call.arguments)
                .is_ok_and(|it| it.is_object());
            require(is_object, "a call's arguments are not an object")?;
            unanswered.push(&call.id);
        }
        let own_mark = format!("{SIGNED}{}_", request.model.len());
        match signed {
            Some(signed) => require(
                *signed == signature(request, &request.steps[..index]),
                if request.wire == Some(Wire::Messages) {
                    UNBOUND
                } else {
                    "the signed prefix was edited"
                },
            )?,
            None => require(
                !calls.iter().any(|call| call.id.starts_with(&own_mark)),
                DROPPED,
            )?,
        }
    }
    require(unanswered.is_empty(), "a call has no result")
}
