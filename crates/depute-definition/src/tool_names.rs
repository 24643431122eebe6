//! Every tool's spelling of the tools. A new dialect is more rows.

use crate::keys::{fold, is_slip, same_word};

const WRITING: &[&str] = &["write_file", "edit_file"];

/// What each group of spellings means in a list of allowed tools.
const TOOLS: &[(&[&str], &[&str])] = &[
    (&["read_file"], &["read_file", "Read", "read_many_files", "read/readFile", "view"]),
    (&["write_file"], &["write_file", "Write", "edit/createFile", "createFile", "create"]),
    (&["edit_file"], &["edit_file", "Edit", "MultiEdit", "replace", "patch", "apply_patch", "StrReplace"]),
    (WRITING, &["editFiles", "edit/editFiles"]),
    (&["bash"], &["bash", "shell", "execute", "run_shell_command", "runCommands", "terminalCommand"]),
    (&["bash"], &["execute/runInTerminal", "runCommands/runInTerminal", "runInTerminal", "run_terminal_cmd"]),
    (&["glob"], &["glob", "LS", "list", "list_directory", "list_dir", "search/listDirectory"]),
    (&["glob"], &["search/fileSearch", "fileSearch"]),
    (&["grep"], &["grep", "grep_search", "search_file_content", "search/textSearch", "textSearch"]),
    (&["glob", "grep", "read_file"], &["search", "codebase", "search/codebase"]),
    (&["spawn_agent"], &["spawn_agent"]),
];

/// Spellings that mean more in Copilot's files, and so in any denial.
const WIDER: &[(&[&str], &[&str])] = &[(WRITING, &["edit", "patch", "apply_patch"])];

/// Real tools of other hosts that happen to be one edit away from a spelling above.
const NOT_SLIPS: &[&str] = &["lsp"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sense {
    Narrow,
    Wide,
}

pub(crate) fn spellings<'a>() -> impl Iterator<Item = &'a str> {
    TOOLS.iter().flat_map(|(_, spellings)| spellings.iter().copied())
}

/// Our tools that `written` stands for; none if it is in no table.
pub(crate) fn meaning(written: &str, sense: Sense) -> &'static [&'static str] {
    let written = written.strip_suffix("/*").unwrap_or(written);
    let wider = if sense == Sense::Wide { WIDER } else { &[] };
    let row = wider.iter().chain(TOOLS).find(|(_, names)| names.iter().any(|name| same_word(written, name)));
    row.map_or(&[], |(ours, _)| ours)
}

/// Our tools that a denial of `written` covers, where a `*` in it stands for any text.
pub(crate) fn denied_by(written: &str) -> Vec<&'static str> {
    let mut tools = meaning(written, Sense::Wide).to_vec();
    if let (Some((start, _)), Some((_, end))) = (written.split_once('*'), written.rsplit_once('*')) {
        let (start, end) = (fold(start), fold(end));
        let matching =
            spellings().filter(|name| fold(name).starts_with(&start) && fold(name).ends_with(&end));
        tools.extend(matching.flat_map(|name| meaning(name, Sense::Wide)));
    }
    tools
}

/// The known spelling that an unknown one is a slip for.
pub(crate) fn slip_for(written: &str) -> Option<&'static str> {
    let is_real = NOT_SLIPS.iter().any(|name| same_word(written, name));
    spellings().find(|name| !is_real && is_slip(written, name))
}
