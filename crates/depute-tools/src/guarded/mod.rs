//! Control files: those that make programs run or steer agents.
//!
//! - **Which they are.** `places` has the list, `nested` adds those of subfolders, and `scripts`
//!   adds what hooks and servers run. `listing` puts them together, and `survey` looks at them.
//! - **File tools and merges** need a person to write one, as `checks` decides.
//! - **A command** is kept from them by mounts, where `closing` finds that this stops no ordinary work. `command_guard`
//!   saves a `baseline` before it, and has a `review` after it. What is not ordinary work
//!   (`checkouts`, `packages`, `git_settings`) is `put_back`. So is a program that it leaves in
//!   an `unfinished` rebase.
//! - **An agent's commits** must not become the user's `history`, so `commits` notes them as `planted`,
//!   and warns of them.
//! - **If Depute is killed** first, `killed` does that in the next process, from a `handover`.

mod baseline;
mod checkouts;
mod checks;
mod closing;
mod command_guard;
mod commits;
mod file_times;
mod git_settings;
mod handover;
mod history;
mod hook_scripts;
mod index_summary;
mod killed;
mod line_ends;
mod listing;
mod nested;
mod packages;
mod places;
mod planted;
mod programs;
mod put_back;
mod review;
mod scripts;
mod shell_text;
mod state;
mod survey;
mod tree;
mod tripwire;
mod unfinished;
mod versions;
mod warnings;

pub use self::hook_scripts::HookFiles;
pub(crate) use self::{
    checks::is_within,
    command_guard::CommandGuard,
    hook_scripts::{filled, hook_variables, hooks_folder_of},
    state::{Guarded, HookLister},
};
