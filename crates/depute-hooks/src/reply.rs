//! Interprets a hook's exit code and output.

use depute_text::{cut, one_line};
use depute_types::{HookEvent, HookOutput};
use serde_json::Value;

/// The exit code with which a hook objects.
const BLOCKING_CODE: i32 = 2;
const MAX_TEXT_CHARS: usize = 10_000;
const MAX_FAILURE_CHARS: usize = 300;

/// What a hook has decided. A stricter decision compares as greater.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum HookDecision {
    /// The hook has no opinion.
    #[default]
    None,
    /// The call needs no question, unless a rule or a guard wants one.
    Allow,
    /// A person must approve the call, for this reason.
    Ask(String),
    /// The hook objects, for this reason.
    Block(String),
}

/// All that one run of a hook has said.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct HookReply {
    /// What it has decided.
    pub decision: HookDecision,
    /// A clause that says what went wrong, if the hook failed.
    pub failure: Option<String>,
    /// Text for the model.
    pub context: Option<String>,
    /// Text for the user.
    pub message: Option<String>,
    /// Present if the agent is to end at once, for this reason.
    pub stop_reason: Option<String>,
    /// The input that is to replace a call's.
    pub updated_input: Option<Value>,
    /// The text that is to replace a call's result.
    pub updated_output: Option<String>,
}

impl HookReply {
    /// The reply of a hook that gave none. `why` is a clause, such as "it timed out".
    pub fn failed(why: impl Into<String>) -> Self {
        Self {
            failure: Some(why.into()),
            ..Self::default()
        }
    }

    /// Drops all by which the reply could change what happens, for a hook that only informs.
    pub fn keep_only_information(&mut self) {
        *self = Self {
            failure: self.failure.take(),
            context: self.context.take(),
            message: self.message.take(),
            ..Self::default()
        };
    }

    /// Interprets the `output` of a hook for `event`.
    pub fn of(event: HookEvent, output: &HookOutput) -> Self {
        if output.code == BLOCKING_CODE {
            return Self {
                decision: HookDecision::Block(reason(Some(&output.stderr))),
                ..Self::default()
            };
        }
        let stdout = output.stdout.trim_start_matches('\u{feff}').trim();
        let takes_plain_text =
            matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
        let mut reply = match json_in(stdout) {
            Some(json) => Self::of_json(&json),
            None if takes_plain_text && output.code == 0 => Self {
                context: text(Some(stdout)),
                ..Self::default()
            },
            None if looks_like_a_decision(stdout) => Self::failed("its output is not valid JSON"),
            None => Self::default(),
        };
        if output.code != 0 {
            reply.failure = Some(describe_exit(output));
        }
        reply
    }

    fn of_json(json: &Value) -> Self {
        let specific = &json["hookSpecificOutput"];
        // The answer to a `PermissionRequest` is an object of its own.
        let answer = &specific["decision"];
        let decisions = [
            decision(
                &specific["permissionDecision"],
                &specific["permissionDecisionReason"],
            ),
            decision(
                &json["permissionDecision"],
                &json["permissionDecisionReason"],
            ),
            decision(&answer["behavior"], &answer["message"]),
            decision(&json["decision"], &json["reason"]),
        ];
        let first_of = |first: &Value, second: &Value| {
            [first, second]
                .into_iter()
                .find(|value| !value.is_null())
                .cloned()
        };
        let updated_output = first_of(
            &specific["updatedToolOutput"],
            &specific["updatedMCPToolOutput"],
        );
        Self {
            decision: decisions.into_iter().max().unwrap_or_default(),
            failure: None,
            context: text(specific["additionalContext"].as_str())
                .or_else(|| text(json["additionalContext"].as_str())),
            message: text(json["systemMessage"].as_str()),
            stop_reason: (json["continue"] == false).then(|| reason(json["stopReason"].as_str())),
            updated_input: first_of(&specific["updatedInput"], &answer["updatedInput"]),
            updated_output: updated_output.as_ref().map(text_of_response),
        }
    }
}

/// The object that a hook printed: all of its output, or else its end, after a program's other messages.
fn json_in(stdout: &str) -> Option<Value> {
    let object = |text: &str| serde_json::from_str(text).ok().filter(Value::is_object);
    object(stdout).or_else(|| {
        let last = object(&stdout[stdout.rfind("\n{")?..])?;
        let is_decision =
            last.get("hookSpecificOutput").is_some() || last.get("decision").is_some();
        is_decision.then_some(last)
    })
}

fn looks_like_a_decision(stdout: &str) -> bool {
    stdout.starts_with('{')
        || stdout.contains("permissionDecision")
        || stdout.contains("\"decision\"")
}

fn decision(word: &Value, why: &Value) -> HookDecision {
    let why = reason(why.as_str());
    match word.as_str().map(str::to_lowercase).as_deref() {
        None | Some("" | "continue") => HookDecision::None,
        Some("allow" | "approve") => HookDecision::Allow,
        Some("deny" | "block") => HookDecision::Block(why),
        // That includes `defer`, and any word that we don't know.
        Some(_) => HookDecision::Ask(why),
    }
}

/// The text of a result that a hook gave in the shape of a `tool_response`.
fn text_of_response(response: &Value) -> String {
    if let Some(stdout) = response["stdout"].as_str() {
        return format!(
            "{stdout}{}",
            response["stderr"].as_str().unwrap_or_default()
        );
    }
    if let Some(content) = response["file"]["content"].as_str() {
        return content.into();
    }
    match response["content"].as_array().or(response.as_array()) {
        Some(blocks) => blocks
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect(),
        None => depute_text::of_json(response),
    }
}

fn describe_exit(output: &HookOutput) -> String {
    let mut description = format!("it exited with {}", output.code);
    // A program's last line is the one that names its error.
    if let Some(line) = output.stderr.trim().lines().next_back() {
        description.push_str(&format!(" ({})", one_line(line, MAX_FAILURE_CHARS)));
    }
    description
}

fn text(written: Option<&str>) -> Option<String> {
    let written = written?.trim();
    (!written.is_empty()).then(|| cut(written, MAX_TEXT_CHARS).into())
}

fn reason(written: Option<&str>) -> String {
    text(written).unwrap_or_else(|| "it gave no reason".into())
}
