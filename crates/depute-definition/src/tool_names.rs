//! The built-in tools' names, in every dialect's spelling. A new dialect needs only more rows in the table.

use std::{collections::HashMap, sync::LazyLock};

use depute_rights::SPAWN_AGENT;
use depute_text::wildcard_matches;

use crate::words::{normalize, same_word, within_one_edit};

pub(crate) const GIT: &str = "git";
/// These are everyday words, so a name that resembles one is not taken for a typo.
const GIT_SPELLINGS: &[&str] = &[GIT, "changes", "search/changes"];
/// Some of these are everyday words too.
const DELEGATION_SPELLINGS: &[&str] = &[
    SPAWN_AGENT,
    "Task",
    "Agent",
    "subagent",
    "runSubagent",
    "agent/runSubagent",
];
/// A typo for one of these is no error, and a denial with such a typo denies the tool.
const WEB: &[&str] = &["web_fetch", "web_search"];
const WRITING: &[&str] = &["write_file", "edit_file"];

/// Each row has some built-in tools, and the spellings that mean them in a list of allowed tools.
const TOOLS: &[(&[&str], &[&str])] = &[
    (
        &["read_file"],
        &[
            "read_file",
            "Read",
            "read_many_files",
            "read/readFile",
            "view",
        ],
    ),
    (
        &["write_file"],
        &[
            "write_file",
            "Write",
            "edit/createFile",
            "createFile",
            "create",
        ],
    ),
    (
        &["edit_file"],
        &[
            "edit_file",
            "Edit",
            "MultiEdit",
            "replace",
            "patch",
            "apply_patch",
            "StrReplace",
        ],
    ),
    (WRITING, &["editFiles", "edit/editFiles"]),
    (
        &["bash"],
        &[
            "bash",
            "shell",
            "execute",
            "run_shell_command",
            "runCommands",
            "terminalCommand",
        ],
    ),
    (
        &["bash"],
        &[
            "execute/runInTerminal",
            "runCommands/runInTerminal",
            "runInTerminal",
            "run_terminal_cmd",
        ],
    ),
    (
        &["glob"],
        &[
            "glob",
            "LS",
            "list",
            "list_directory",
            "list_dir",
            "search/listDirectory",
        ],
    ),
    (&["glob"], &["search/fileSearch", "fileSearch"]),
    (
        &["grep"],
        &[
            "grep",
            "grep_search",
            "search_file_content",
            "search/textSearch",
            "textSearch",
        ],
    ),
    (
        &["glob", "grep", "read_file"],
        &["search", "codebase", "search/codebase"],
    ),
    (&[GIT], GIT_SPELLINGS),
    (
        &["web_fetch"],
        &[
            "web_fetch",
            "fetch",
            "web/fetch",
            "FetchUrl",
            "WebFetchTool",
        ],
    ),
    (
        &["web_search"],
        &[
            "web_search",
            "google_web_search",
            "web/search",
            "WebSearchTool",
        ],
    ),
    (WEB, &["web"]),
    (&[SPAWN_AGENT], DELEGATION_SPELLINGS),
    // Gemini CLI's class names.
    (&["read_file"], &["ReadFileTool", "ReadManyFilesTool"]),
    (&["write_file"], &["WriteFileTool"]),
    (&["edit_file"], &["EditTool"]),
    (&["bash"], &["ShellTool"]),
    (&["glob"], &["GlobTool", "LSTool"]),
    (&["grep"], &["GrepTool"]),
];

/// The spellings that mean both [`WRITING`] tools in the [wide sense](Sense::Wide).
const WIDE_WRITING_SPELLINGS: &[&str] = &["edit", "patch", "apply_patch", "EditTool"];

/// Real tools of other hosts that happen to be one edit away from a spelling above.
const NOT_TYPOS: &[&str] = &["lsp", "LSPTool", "batch"];

/// How to read a name such as `edit`, which means more in some dialects than in others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sense {
    /// The least that the name may mean, as in most lists of allowed tools.
    Narrow,
    /// The most that the name may mean, as in Copilot's files and in every denial.
    Wide,
}

/// The built-in tools that one spelling means.
struct Meaning {
    narrow: &'static [&'static str],
    wide: &'static [&'static str],
}

/// The meaning of each normalized spelling.
static MEANINGS: LazyLock<HashMap<String, Meaning>> = LazyLock::new(|| {
    let mut meanings = HashMap::new();
    for &(narrow, spellings) in TOOLS {
        for spelling in spellings {
            let is_wider = WIDE_WRITING_SPELLINGS
                .iter()
                .any(|wider| same_word(spelling, wider));
            let wide = if is_wider { WRITING } else { narrow };
            meanings.insert(normalize(spelling), Meaning { narrow, wide });
        }
    }
    meanings
});

/// What a wildcard is matched against: each spelling with its `_` and without, and its wide meaning.
static WILDCARD_TARGETS: LazyLock<Vec<(String, &[&str])>> = LazyLock::new(|| {
    let mut targets = Vec::new();
    for spelling in spellings() {
        let tools = meaning(spelling, Sense::Wide);
        targets.push((spelling.to_lowercase(), tools));
        targets.push((normalize(spelling), tools));
    }
    targets
});

fn spellings() -> impl Iterator<Item = &'static str> {
    TOOLS
        .iter()
        .flat_map(|(_, spellings)| spellings.iter().copied())
}

/// The built-in tools that `written` stands for. There are none for an unknown name.
pub(crate) fn meaning(written: &str, sense: Sense) -> &'static [&'static str] {
    let written = written.strip_suffix("/*").unwrap_or(written);
    match (MEANINGS.get(&normalize(written)), sense) {
        (Some(meaning), Sense::Narrow) => meaning.narrow,
        (Some(meaning), Sense::Wide) => meaning.wide,
        (None, _) => &[],
    }
}

pub(crate) fn is_web_tool(written: &str) -> bool {
    meaning(written, Sense::Narrow)
        .iter()
        .any(|tool| WEB.contains(tool))
}

pub(crate) fn is_delegation(written: &str) -> bool {
    meaning(written, Sense::Narrow) == [SPAWN_AGENT]
}

pub(crate) fn is_known(written: &str) -> bool {
    !meaning(written, Sense::Narrow).is_empty()
}

/// The built-in tools that a denial of `written` covers. A `*` in it stands for any text.
pub(crate) fn denied_by(written: &str) -> Vec<&'static str> {
    let mut tools = meaning(written, Sense::Wide).to_vec();
    if written.contains('*') {
        let pattern = written.to_lowercase().replace('-', "_");
        for (spelling, meant) in WILDCARD_TARGETS.iter() {
            if wildcard_matches(&pattern, spelling) {
                tools.extend_from_slice(meant);
            }
        }
    }
    tools.extend(WEB.iter().filter(|tool| within_one_edit(written, tool)));
    tools.sort_unstable();
    tools.dedup();
    tools
}

/// Splits `Bash:rm` into its tool and its pattern, unless the colon is part of an unknown tool's name.
pub(crate) fn split_at_colon(written: &str) -> Option<(&str, &str)> {
    written
        .split_once(':')
        .filter(|(tool, _)| is_known(tool) || correct_typo(tool).is_some())
}

/// The known spelling for which an unknown name is a typo.
pub(crate) fn correct_typo(written: &str) -> Option<&'static str> {
    if NOT_TYPOS.iter().any(|name| same_word(written, name)) {
        return None;
    }
    spellings()
        .filter(|spelling| !GIT_SPELLINGS.contains(spelling) && !is_web_tool(spelling))
        .filter(|spelling| *spelling == SPAWN_AGENT || !DELEGATION_SPELLINGS.contains(spelling))
        .find(|spelling| within_one_edit(written, spelling))
}
