//! Every tool's spelling of the tools. A new dialect is more rows.

use std::{collections::HashMap, sync::LazyLock};

use depute_text::wildcard_matches;

use crate::keys::{fold, is_slip, same_word};

pub(crate) const GIT: &str = "git";
/// They are everyday words, so nothing near them is taken for a slip.
const GIT_SPELLINGS: &[&str] = &[GIT, "changes", "search/changes"];
/// Files that loaded before these were tools must still load, so a slip for one is no error.
const WEB: &[&str] = &["web_fetch", "web_search"];
const WRITING: &[&str] = &["write_file", "edit_file"];

/// What each group of spellings means in a list of allowed tools.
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
    (&["spawn_agent"], &["spawn_agent"]),
    // Gemini CLI's class names.
    (&["read_file"], &["ReadFileTool", "ReadManyFilesTool"]),
    (&["write_file"], &["WriteFileTool"]),
    (&["edit_file"], &["EditTool"]),
    (&["bash"], &["ShellTool"]),
    (&["glob"], &["GlobTool", "LSTool"]),
    (&["grep"], &["GrepTool"]),
];

/// Spellings that mean more in Copilot's files, and so in any denial.
const WIDER: &[(&[&str], &[&str])] = &[(WRITING, &["edit", "patch", "apply_patch", "EditTool"])];

/// Real tools of other hosts that happen to be one edit away from a spelling above.
const NOT_SLIPS: &[&str] = &["lsp", "LSPTool", "batch"];

/// Each folded spelling's meaning, in the narrow sense and in the wide one.
static MEANINGS: LazyLock<HashMap<String, [&[&str]; 2]>> = LazyLock::new(|| {
    let senses = |name: &str, narrow| {
        let wider = WIDER
            .iter()
            .find(|(_, names)| names.iter().any(|wider| same_word(name, wider)));
        (
            fold(name),
            [narrow, wider.map_or(narrow, |&(ours, _)| ours)],
        )
    };
    TOOLS
        .iter()
        .flat_map(|&(ours, names)| names.iter().map(move |name| senses(name, ours)))
        .collect()
});

/// What a wildcard is matched against: each spelling with its `_` and without, and its wide meaning.
static TARGETS: LazyLock<Vec<(String, &[&str])>> = LazyLock::new(|| {
    let forms = |name: &str| {
        [name.to_lowercase(), fold(name)].map(|form| (form, meaning(name, Sense::Wide)))
    };
    spellings().flat_map(forms).collect()
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sense {
    Narrow,
    Wide,
}

fn spellings<'a>() -> impl Iterator<Item = &'a str> {
    TOOLS
        .iter()
        .flat_map(|(_, spellings)| spellings.iter().copied())
}

/// Our tools that `written` stands for; none if it is in no table.
pub(crate) fn meaning(written: &str, sense: Sense) -> &'static [&'static str] {
    let written = written.strip_suffix("/*").unwrap_or(written);
    MEANINGS.get(&fold(written)).map_or(
        &[],
        |&[narrow, wide]| if sense == Sense::Wide { wide } else { narrow },
    )
}

pub(crate) fn is_of_the_web(written: &str) -> bool {
    meaning(written, Sense::Narrow)
        .first()
        .is_some_and(|tool| WEB.contains(tool))
}

pub(crate) fn is_known(written: &str) -> bool {
    !meaning(written, Sense::Narrow).is_empty()
}

/// Our tools that a denial of `written` covers, where a `*` in it stands for any text.
pub(crate) fn denied_by(written: &str) -> Vec<&'static str> {
    let mut tools = meaning(written, Sense::Wide).to_vec();
    if written.contains('*') {
        let pattern = written.to_lowercase().replace('-', "_");
        let matching = TARGETS
            .iter()
            .filter(|(name, _)| wildcard_matches(&pattern, name));
        tools.extend(matching.flat_map(|(_, ours)| *ours));
    }
    tools.extend(WEB.iter().filter(|name| is_slip(written, name)));
    tools.sort_unstable();
    tools.dedup();
    tools
}

/// The tool and the pattern of `Bash:rm`, unless the colon is part of another host's name.
pub(crate) fn with_colon(written: &str) -> Option<(&str, &str)> {
    written
        .split_once(':')
        .filter(|(tool, _)| is_known(tool) || slip_for(tool).is_some())
}

/// The known spelling that an unknown one is a slip for.
pub(crate) fn slip_for(written: &str) -> Option<&'static str> {
    let is_real = NOT_SLIPS.iter().any(|name| same_word(written, name));
    spellings().find(|name| {
        !is_real && !GIT_SPELLINGS.contains(name) && !is_of_the_web(name) && is_slip(written, name)
    })
}
