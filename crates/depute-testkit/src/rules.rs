//! What every service insists on, whatever its wire.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::{Call, Request, Step, Wire};

/// Marks the ids of calls that came with signed reasoning.
pub(crate) const SIGNED: &str = "signed";

/// Why a real service would reject a request, in the words of the rejection.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Violation {
    /// Anthropic's error for thinking that follows an edited history.
    #[error("the signed prefix was edited, so its thinking is bound to a different conversation")]
    UnboundThinking,
    #[error("a signature was dropped")]
    DroppedSignature,
    #[error("{0}")]
    Other(String),
}

impl From<&str> for Violation {
    fn from(message: &str) -> Self {
        Self::Other(message.to_owned())
    }
}

pub(crate) fn require(holds: bool, otherwise: impl Into<Violation>) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

pub(crate) fn is_json_object(text: &str) -> bool {
    matches!(serde_json::from_str(text), Ok(Value::Object(_)))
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

pub(crate) fn check(request: &Request) -> Result<(), Violation> {
    require(
        request.header("user-agent").starts_with("depute/"),
        "no user agent",
    )?;
    if let Some(tools) = request.body["tools"].as_array() {
        for tool in tools {
            // Gemini groups its tools, and Chat wraps each one.
            let group = tool["functionDeclarations"]
                .as_array()
                .map_or(std::slice::from_ref(tool), Vec::as_slice);
            for declaration in group {
                check_tool(declaration.get("function").unwrap_or(declaration))?;
            }
        }
    }
    check_history(request)
}

/// Checks a tool for what any of the services refuses.
fn check_tool(tool: &Value) -> Result<(), Violation> {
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
        if let Some(reference) = inner["$ref"].as_str() {
            let target = schema.pointer(reference.trim_start_matches('#'));
            require(target.is_some(), "a reference leads nowhere")?;
        }
        match inner {
            Value::Object(fields) => pending.extend(fields.values()),
            Value::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn check_history(request: &Request) -> Result<(), Violation> {
    require(!request.model.is_empty(), "no model")?;
    require(
        matches!(request.steps.first(), Some(Step::User(_))),
        "the history must start with a user message",
    )?;
    // A paused search resumes from its own reply.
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
            require(
                is_json_object(&call.arguments),
                "a call's arguments are not an object",
            )?;
            unanswered.push(&call.id);
        }
        check_signature(request, &request.steps[..index], calls, signed.as_deref())?;
    }
    require(unanswered.is_empty(), "a call has no result")
}

/// Checks that a reply which was signed still has its signature, and the steps that it was made for.
fn check_signature(
    request: &Request,
    earlier: &[Step],
    calls: &[Call],
    given: Option<&str>,
) -> Result<(), Violation> {
    let Some(given) = given else {
        let signed_prefix = format!("{SIGNED}{}_", request.model.len());
        let was_signed = calls.iter().any(|call| call.id.starts_with(&signed_prefix));
        return require(!was_signed, Violation::DroppedSignature);
    };
    let violation = if request.wire == Some(Wire::Messages) {
        Violation::UnboundThinking
    } else {
        "the signed prefix was edited".into()
    };
    require(given == signature(request, earlier), violation)
}
