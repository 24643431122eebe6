//! What a file asks for and doesn't get. Things with one cause have the same fix, word for word, so that
//! a report can group them.

use depute_rights::Hook;
use serde::Serialize;

use crate::words::{normalize, same_word};

/// A tool, server, skill or key that an agent's file asks for, and that the agent doesn't get.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Unmet {
    /// What is missing, such as "the key `memory`".
    pub what: String,
    /// What to do about it.
    pub fix: String,
}

const EDITOR_FIX: &str = "these exist only inside an editor; `bash` can do much of their work";
const NESTING_FIX: &str =
    "a sub-agent delegates only with `--max-depth 2` or more, or `max_depth` under `[limits]`";
const APPROVAL_FIX: &str = "a file approves no call; pass `--yes`, or a rule";

/// How the names of VS Code's own tools, and of its extensions' tools, start.
const EDITOR_PREFIXES: &[&str] = &[
    "vscode",
    "ms-",
    "github.vscode",
    "read/",
    "execute/",
    "search/",
    "edit/",
    "web/",
    "azure_",
    "mssql_",
    "pgsql_",
];
/// Well-known MCP servers. A file may name one alone, or before a `_` and a tool's name.
const KNOWN_SERVERS: &[&str] = &[
    "github",
    "git",
    "atlassian",
    "playwright",
    "context7",
    "terraform",
    "microsoft-docs",
    "computer-use",
];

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

/// What a tool that the host lacks seems to be.
pub(crate) enum MissingTool<'a> {
    /// It belongs to the MCP server with this name.
    Server(&'a str),
    /// It is another host's tool.
    Foreign {
        fix: &'static str,
    },
    /// It is another host's tool, without which the agent works just as well here.
    Unneeded,
    Unknown,
}

impl<'a> MissingTool<'a> {
    /// Classifies a name. `is_attached` says whether the file has it under `mcpServers`.
    pub(crate) fn classify(name: &'a str, is_attached: bool) -> Self {
        if let Some(server) = known_server(name) {
            return Self::Server(server);
        }
        let is_of_editor = EDITOR_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix));
        let looks_like_server =
            is_attached || name.contains("mcp") || (name.contains('/') && !is_of_editor);
        match Self::of_other_host(name) {
            // `agent/*` is one of Copilot's own sets of tools.
            Some(tool) if !looks_like_server || name.ends_with("/*") => tool,
            _ if looks_like_server => Self::Server(server_part(name)),
            _ if is_of_editor => Self::Foreign { fix: EDITOR_FIX },
            _ => Self::Unknown,
        }
    }

    /// Looks up another host's tool by the last part of its name.
    fn of_other_host(name: &str) -> Option<Self> {
        let last_part = name
            .trim_end_matches("/*")
            .rsplit('/')
            .next()
            .unwrap_or(name);
        let is_one_of = |names: &str| names.split(' ').any(|name| same_word(name, last_part));
        if is_one_of(PLANNING_TOOLS) || is_one_of(REDUNDANT_TOOLS) {
            return Some(Self::Unneeded);
        }
        let &(_, fix) = FOREIGN_TOOLS.iter().find(|(names, _)| is_one_of(names))?;
        Some(Self::Foreign { fix })
    }
}

/// Other hosts' tools with which a model only keeps track of its work.
const PLANNING_TOOLS: &str =
    "todo todos TodoWrite TodoRead write_todos manage_todo_list think ExitPlanMode";
/// Here `stop` comes with the tools that start work, results are pushed, and `read_file` reads a notebook.
const REDUNDANT_TOOLS: &str = "stop TaskStop KillShell KillBash BashOutput TaskOutput NotebookRead";
/// Groups of other hosts' tools that an agent would miss, each with its fix.
const FOREIGN_TOOLS: &[(&str, &str)] = &[
    ("task agent runSubagent spawn_agent", NESTING_FIX),
    ("skill", "name the skills that it needs in `skills`"),
    (
        "NotebookEdit",
        "a notebook is a JSON file, which `edit_file` can change",
    ),
    (
        "AskUserQuestion question",
        "an agent can't ask while it works; say it in the task",
    ),
    (
        "githubRepo problems usages findTestFiles terminalLastCommand terminalSelection runTasks \
         runTests openSimpleBrowser testFailure getTerminalOutput extensions new searchResults \
         runNotebooks readCellOutput activePullRequest copilotCodingAgent renderMermaidDiagram \
         browser lsp database updateUserPreferences",
        EDITOR_FIX,
    ),
];

fn known_server(name: &str) -> Option<&'static str> {
    let hyphenated = name.replace(' ', "-");
    KNOWN_SERVERS.iter().copied().find(|server| {
        same_word(&hyphenated, server)
            || name
                .strip_prefix(server)
                .is_some_and(|rest| rest.starts_with('_'))
    })
}

/// The server in `mcp__server__tool` or `server/tool`.
fn server_part(tool: &str) -> &str {
    let name = tool.strip_prefix("mcp__").unwrap_or(tool);
    let split = name.split_once("__").or_else(|| name.rsplit_once('/'));
    split.map_or(name, |(server, _)| server)
}
