//! What a file asks for and doesn't get. Gaps of one cause have one fix, word for word.

use serde::Serialize;

use crate::keys::{fold, same_word};

/// A tool, server, skill or key that an agent goes without.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Unmet {
    /// What it is, such as "the key `hooks`".
    pub what: String,
    /// What to do about it.
    pub fix: String,
}

const SERVER: &str = "set up the MCP server, with `depute servers import` or `depute servers add`";
const EDITOR: &str = "these exist only inside an editor; `bash` can do much of their work";
const NESTING: &str = "a sub-agent can't delegate; let the main agent spawn each agent";
const SKILL: &str = "install the skill; `depute skills --all` shows what is there";
const UNKNOWN: &str =
    "there is no such tool; for an MCP server's, set that up and write `SERVER/TOOL`";

/// Other hosts' tools, each by the last part of its name. Without a fix, it changes nothing about the work.
const TOOLS: &[(Option<&str>, &str)] = &[
    (
        None,
        "todo todos TodoWrite TodoRead write_todos manage_todo_list think ExitPlanMode",
    ),
    // No command outlives its call, and `read_file` reads a notebook.
    (None, "BashOutput KillShell KillBash NotebookRead"),
    (Some(NESTING), "task agent runSubagent spawn_agent"),
    (Some("name the skills that it needs in `skills`"), "skill"),
    (
        Some("a notebook is a JSON file, which `edit_file` can change"),
        "NotebookEdit",
    ),
    (
        Some("an agent can't ask while it works; say it in the task"),
        "AskUserQuestion question",
    ),
    (
        Some(EDITOR),
        "githubRepo problems usages findTestFiles terminalLastCommand terminalSelection runTasks runTests \
         openSimpleBrowser testFailure getTerminalOutput extensions new searchResults runNotebooks readCellOutput \
         activePullRequest copilotCodingAgent renderMermaidDiagram browser lsp \
         database updateUserPreferences",
    ),
];
/// How the names of VS Code's own tools, and of its extensions', start.
const EDITORS: &str =
    "vscode ms- github.vscode read/ execute/ search/ edit/ web/ azure_ mssql_ pgsql_";
/// Well-known servers, which a file may name bare, or before a tool's name and a `_`.
const SERVERS: &str =
    "github git atlassian playwright context7 terraform microsoft-docs computer-use";

/// Keys that would change the work, and that nothing here acts on.
const KEYS: &[(&str, &str)] = &[
    (
        "hooks sandbox sandbox_mode",
        "these protect nothing here; use `tools`, `write_paths` or a rule",
    ),
    (
        "top_p top_k",
        "of the sampling keys, only `temperature` is sent",
    ),
    (
        "max_tokens max_output_tokens",
        "a reply may be as long as its model allows; `--max-tokens` bounds a run",
    ),
    ("model_provider", "write `model` as `provider/id`"),
    (
        "model_instructions_file initialPrompt",
        "put this in the agent's own instructions",
    ),
    (
        "sandbox_workspace_write",
        "only your settings say what commands reach, under `[sandbox]`",
    ),
    (
        "memory",
        "nothing is kept between runs; have the agent write its notes to a file",
    ),
    ("agents handoffs", NESTING),
    ("approval_policy approvalMode", APPROVAL),
    (
        "modelConfig runConfig",
        "write `model`, `max_turns` and `timeout` at the top level",
    ),
];
pub(crate) const APPROVAL: &str = "a file approves no call; pass `--yes`, or a rule";

impl Unmet {
    pub(crate) fn new(kind: &str, name: &str, fix: &str) -> Self {
        Self {
            what: format!("the {kind} `{}`", depute_text::cut(name, 100)),
            fix: fix.into(),
        }
    }

    /// For a skill that isn't there to be used.
    pub fn skill(name: &str) -> Self {
        Self::new("skill", name, SKILL)
    }

    /// For a temperature that the agent's model takes none of.
    pub fn temperature() -> Self {
        Self::new(
            "key",
            "temperature",
            "its model takes none at this thinking level; choose another of either",
        )
    }

    pub(crate) fn key(key: &str) -> Option<Self> {
        let (_, fix) = KEYS
            .iter()
            .find(|(keys, _)| keys.split(' ').any(|it| same_word(it, key)))?;
        Some(Self::new("key", key, fix))
    }

    /// `near` gives the tool for which an unknown name is a slip.
    pub(crate) fn tool<'a>(
        name: &str,
        is_attached: bool,
        near: impl Fn() -> Option<&'a str>,
    ) -> Option<Self> {
        let last = fold(
            name.trim_end_matches("/*")
                .rsplit('/')
                .next()
                .unwrap_or(name),
        );
        let known = TOOLS
            .iter()
            .find(|(_, names)| names.split(' ').any(|it| same_word(it, &last)));
        let is_the_editors = EDITORS.split(' ').any(|start| name.starts_with(start));
        let is_a_servers =
            is_attached || name.contains("mcp") || (name.contains('/') && !is_the_editors);
        let is_under = |server: &&str| {
            same_word(&name.replace(' ', "-"), server)
                || name
                    .strip_prefix(server)
                    .is_some_and(|it| it.starts_with('_'))
        };
        if let Some(server) = SERVERS.split(' ').find(is_under) {
            return Some(Self::new("server", server, SERVER));
        }
        Some(match known {
            _ if is_a_servers && (known.is_none() || !name.ends_with("/*")) => {
                Self::new("server", server(name), SERVER)
            }
            Some((fix, _)) => Self::new("tool", name, (*fix)?),
            None if is_the_editors => Self::new("tool", name, EDITOR),
            None => Self::new(
                "tool",
                name,
                &near().map_or(UNKNOWN.into(), |it| format!("did you mean `{it}`?")),
            ),
        })
    }

    /// Whether a server would meet it.
    pub(crate) fn is_a_server(&self) -> bool {
        self.fix == SERVER
    }
}

fn server(tool: &str) -> &str {
    let name = tool.strip_prefix("mcp__").unwrap_or(tool);
    name.split_once("__")
        .or(name.rsplit_once('/'))
        .map_or(name, |(server, _)| server)
}
