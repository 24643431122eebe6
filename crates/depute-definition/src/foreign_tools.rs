//! Classifies the tools that other hosts have and Depute lacks.

use crate::words::same_word;

pub(super) const EDITOR_FIX: &str =
    "these exist only inside an editor; `bash` can do much of their work";

pub(super) const NESTING_FIX: &str =
    "a sub-agent delegates only with `--max-depth 2` or more, or `max_depth` under `[limits]`";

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

pub(super) fn known_server(name: &str) -> Option<&'static str> {
    let hyphenated = name.replace(' ', "-");
    KNOWN_SERVERS.iter().copied().find(|server| {
        same_word(&hyphenated, server)
            || name
                .strip_prefix(server)
                .is_some_and(|rest| rest.starts_with('_'))
    })
}

/// The server in `mcp__server__tool` or `server/tool`.
pub(super) fn server_part(tool: &str) -> &str {
    let name = tool.strip_prefix("mcp__").unwrap_or(tool);
    let split = name.split_once("__").or_else(|| name.rsplit_once('/'));
    split.map_or(name, |(server, _)| server)
}
