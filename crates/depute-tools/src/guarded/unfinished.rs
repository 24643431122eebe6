//! The files in which an unfinished rebase, cherry-pick or revert can name a program.
//!
//! The user's `git rebase --continue` would run that program unconfined. Git rewrites these files
//! at every step, so only the parts that name a program are guarded.

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::real_path;

use super::line_ends::lines;

const REBASE_TODO: &str = "rebase-merge/git-rebase-todo";
const REBASE_STRATEGY: &str = "rebase-merge/strategy";
/// The options of a cherry-pick or a revert. Git refuses an `exec` line in the todo list of those.
const SEQUENCER_OPTIONS: &str = "sequencer/opts";
const FILES: [&str; 3] = [REBASE_TODO, REBASE_STRATEGY, SEQUENCER_OPTIONS];
const STRATEGY_SETTING: &str = "options.strategy";
/// For any other strategy, git runs the program `git-merge-NAME`.
const BUILT_IN_STRATEGIES: [&str; 6] =
    ["octopus", "ort", "ours", "recursive", "resolve", "subtree"];

/// The real paths of these files in one git folder.
pub(super) fn files_in(git_folder: &Utf8Path) -> [Utf8PathBuf; 3] {
    let git_folder = real_path(git_folder);
    FILES.map(|name| git_folder.join(name))
}

/// The `new` text of the file at `path`, less the programs that its `old` text didn't name.
/// `None` if nothing of it can stay.
pub(super) fn without_new_programs(
    path: &Utf8Path,
    old: &[u8],
    new: &[u8],
    git: &Git,
) -> Option<Vec<u8>> {
    if path.ends_with(REBASE_TODO) {
        Some(without_new_exec_lines(old, new))
    } else if path.ends_with(REBASE_STRATEGY) {
        let strategy = str::from_utf8(new).ok()?.trim_end_matches('\n');
        is_built_in(strategy).then(|| new.to_vec())
    } else {
        without_new_strategy(old, new, git)
    }
}

fn without_new_exec_lines(old: &[u8], new: &[u8]) -> Vec<u8> {
    let users_commands: Vec<&[u8]> = lines(old).filter_map(exec_command).collect();
    let may_stay =
        |line: &&[u8]| exec_command(line).is_none_or(|command| users_commands.contains(&command));
    let kept: Vec<&[u8]> = lines(new).filter(may_stay).collect();
    kept.join(&b'\n')
}

/// The shell command of a line `exec COMMAND`, or of its short form `x COMMAND`.
fn exec_command(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii();
    let command = line.strip_prefix(b"exec").or(line.strip_prefix(b"x"))?;
    Some(command.trim_ascii())
}

fn without_new_strategy(old: &[u8], new: &[u8], git: &Git) -> Option<Vec<u8>> {
    let users_settings = git.parse_settings(old).unwrap_or_default();
    let has_new_program = git.parse_settings(new).ok()?.iter().any(|setting| {
        setting.name == STRATEGY_SETTING
            && !is_built_in(&setting.value)
            && !users_settings.contains(setting)
    });
    if !has_new_program {
        return Some(new.to_vec());
    }
    git.with_settings(new, &[(STRATEGY_SETTING, Vec::new())])
        .ok()
}

fn is_built_in(strategy: &str) -> bool {
    BUILT_IN_STRATEGIES.contains(&strategy)
}
