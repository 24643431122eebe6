//! Stand-in tool calls, so that rules can judge a merge or `depute explain --call` as they would a real call.

use depute_types::{CallPattern, Effect, ToolKind, ToolSpec};
use serde_json::{Value, json};

/// Something that a file tool does to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileCall {
    /// It reads the whole file.
    Read,
    /// It makes a new file.
    Create,
    /// It changes or removes a file that exists.
    Change,
}

impl FileCall {
    /// The name of the built-in tool that does it.
    pub fn tool_name(self) -> &'static str {
        match self {
            Self::Read => "read_file",
            Self::Create => "write_file",
            Self::Change => "edit_file",
        }
    }

    /// As much of that tool's spec as rules look at.
    pub fn spec(self) -> ToolSpec {
        let effect = if self == Self::Read {
            Effect::Read
        } else {
            Effect::Write
        };
        ToolSpec::new(self.tool_name(), effect, "", json!({}))
    }
}

/// The name of the tool with which an agent would make `call`. `read(…)` and `edit(…)` stand for several tools, so they
/// mean the first of those that the agent has.
pub fn tool_for(call: &CallPattern, has_tool: impl Fn(&str) -> bool) -> &str {
    let candidates = match call.tool() {
        CallPattern::READ => ["read_file", "grep"],
        CallPattern::EDIT => ["edit_file", "write_file"],
        other => return other,
    };
    let written = call.to_string().to_lowercase();
    let is_general = written.starts_with(call.tool());
    let named = candidates
        .into_iter()
        .find(|name| written.starts_with(name.trim_end_matches("_file")));
    match named {
        Some(name) if has_tool(name) || !is_general => name,
        _ => candidates
            .into_iter()
            .find(|name| has_tool(name))
            .unwrap_or(candidates[0]),
    }
}

/// The arguments with which `tool` would make `call`.
pub fn arguments_for(call: &CallPattern, tool: &ToolSpec) -> Value {
    let subject = call.pattern().unwrap_or_default();
    if tool.kind == ToolKind::Web {
        let is_bare_host = call.domain().is_some() && !subject.contains("://");
        let url = if is_bare_host {
            format!("https://{}", subject.trim_start_matches("domain:"))
        } else {
            subject.to_owned()
        };
        json!({"url": url})
    } else if call.tool() == CallPattern::COMMAND {
        json!({"command": subject})
    } else {
        json!({"path": subject})
    }
}
