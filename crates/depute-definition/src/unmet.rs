//! What a file asks for and doesn't get. Things with one cause have the same fix, word for word, so that
//! a report can group them.

use depute_rights::Hook;
use serde::Serialize;

use crate::words::normalize;

/// A tool, server, skill or key that an agent's file asks for, and that the agent doesn't get.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Unmet {
    /// What is missing, such as "the key `memory`".
    pub what: String,
    /// What to do about it.
    pub fix: String,
}

const APPROVAL_FIX: &str = "a file approves no call; pass `--yes`, or a rule";

impl Unmet {
    /// A skill that isn't installed, or can't be used.
    pub fn skill(name: &str) -> Self {
        Self::new(
            "skill",
            name,
            "install the skill; `depute skills --all` shows what is there",
        )
    }

    /// A temperature that the agent's model doesn't accept.
    pub fn temperature() -> Self {
        Self::key(
            "temperature",
            "its model takes none at this thinking level; choose another of either",
        )
    }

    /// The hooks of an event that Depute doesn't have.
    pub(crate) fn hook_event(event: &str) -> Self {
        Self::new("hook", event, "Depute has no such event")
    }

    /// A hook that isn't run, for the reason in the clause `why`.
    pub fn hook(hook: &Hook, why: &str) -> Self {
        let consequence = if hook.is_guard() {
            "; the calls that it matches need a person"
        } else {
            ""
        };
        let fix = format!("{why}{consequence}");
        Self::new("hook", &hook.event.to_string(), &fix)
    }

    pub(crate) fn server(name: &str) -> Self {
        Self::new(
            "server",
            name,
            "set up the MCP server, with `depute servers import` or `depute servers add`",
        )
    }

    pub(crate) fn tool(name: &str, fix: &str) -> Self {
        Self::new("tool", name, fix)
    }

    /// A tool that nobody knows. `meant` is the tool for which its name is a typo.
    pub(crate) fn unknown_tool(name: &str, meant: Option<&str>) -> Self {
        match meant {
            Some(meant) => Self::tool(name, &format!("did you mean `{meant}`?")),
            None => Self::tool(
                name,
                "there is no such tool; for an MCP server's, set that up and write `SERVER/TOOL`",
            ),
        }
    }

    pub(crate) fn invalid_value(key: &str) -> Self {
        Self::key(key, "mend its value, as `depute check` says")
    }

    pub(crate) fn approval(key: &str) -> Self {
        Self::key(key, APPROVAL_FIX)
    }

    pub(crate) fn plugin_servers(key: &str) -> Self {
        Self::key(
            key,
            "a plugin's agent gets only the servers that its `tools` name",
        )
    }

    /// Looks up another tool's key that would change the agent's work, and that nothing here acts on.
    pub(crate) fn ignored_key(key: &str) -> Option<Self> {
        let fix = match normalize(key).as_str() {
            "sandbox" | "sandboxmode" => {
                "these protect nothing here; use `tools`, `write_paths` or a rule"
            }
            "topp" | "topk" => "of the sampling keys, only `temperature` is sent",
            "maxtokens" | "maxoutputtokens" => {
                "a reply may be as long as its model allows; `--max-tokens` bounds a run"
            }
            "modelprovider" => "write `model` as `provider/id`",
            "modelinstructionsfile" | "initialprompt" => "put this in the agent's own instructions",
            "sandboxworkspacewrite" => {
                "only your settings say what commands reach, under `[sandbox]`"
            }
            "memory" => "nothing is kept between runs; have the agent write its notes to a file",
            "handoffs" => "no agent takes over from another; let the main agent spawn each",
            "approvalpolicy" | "approvalmode" => APPROVAL_FIX,
            "modelconfig" | "runconfig" => {
                "write `model`, `max_turns` and `timeout` at the top level"
            }
            _ => return None,
        };
        Some(Self::key(key, fix))
    }

    pub(crate) fn key(key: &str, fix: &str) -> Self {
        Self::new("key", key, fix)
    }

    fn new(kind: &str, name: &str, fix: &str) -> Self {
        Self {
            what: format!("the {kind} `{}`", depute_text::cut(name, 100)),
            fix: fix.into(),
        }
    }
}
