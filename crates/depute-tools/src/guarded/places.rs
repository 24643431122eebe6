//! The one list of control files: those that make programs run or steer agents. None of them needs to exist.

use std::ffi::OsString;

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{
    Layout, Setting,
    configuration::{self, ConfigurationFile},
    layout,
};
use depute_sandbox::real_path;
use serde::{Deserialize, Serialize};

use super::{nested, scripts};
use crate::confinement::variable;

/// The settings that may name scripts to run, in a project and in the home folder.
const SETTINGS_WITH_HOOKS: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".cursor/hooks.json",
    ".factory/settings.json",
    ".gemini/settings.json",
    ".qwen/settings.json",
    ".windsurf/hooks.json",
];
/// Each file in this folder is such a file of settings too.
const FOLDER_OF_HOOKS: &str = ".github/hooks";
/// The other settings, commands, workflows and hooks of agents' tools and of editors.
const OTHERS: &[&str] = &[
    ".mcp.json",
    ".bricks/commands",
    ".bricks/workflows",
    ".claude/commands",
    ".claude/hooks",
    ".claude/workflows",
    ".codex/config.toml",
    ".codex/prompts",
    ".cursor/cli.json",
    ".cursor/commands",
    ".cursor/mcp.json",
    ".factory/commands",
    ".factory/mcp.json",
    ".gemini/commands",
    ".github/prompts",
    ".opencode/command",
    ".opencode/commands",
    ".opencode/opencode.json",
    ".opencode/plugin",
    ".opencode/plugins",
    ".opencode/tool",
    ".opencode/tools",
    "opencode.json",
    "opencode.jsonc",
    ".qwen/commands",
    ".windsurf/workflows",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".vscode/tasks.json",
];
/// The files of the managers of git's hooks. They count only at the top of the project.
const HOOK_MANAGERS: &[&str] = &[
    ".husky",
    ".lefthook.yml",
    "lefthook.yml",
    "lefthook.yaml",
    "lefthook.toml",
    "lefthook.json",
    "lefthook-local.yml",
    ".pre-commit-config.yaml",
];
/// The last words of the names of git's settings whose values are commands. An alias may be one too.
const RUN_BY_GIT: &[&str] = &[
    "askpass",
    "clean",
    "cmd",
    "command",
    "driver",
    "editor",
    "external",
    "fsmonitor",
    "helper",
    "pager",
    "process",
    "program",
    "smudge",
    "sshcommand",
    "textconv",
];

/// The control files that other tools look for in the folder where they start.
pub(super) fn of_other_tools<'a>() -> impl Iterator<Item = &'a str> {
    SETTINGS_WITH_HOOKS.iter().chain(OTHERS).copied()
}

/// The control files and folders of one project, by the paths at which programs look for them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Places {
    pub(super) all: Vec<Utf8PathBuf>,
    /// The real paths of those that are files of git's configuration.
    pub(super) configuration: Vec<Utf8PathBuf>,
    /// The git folders that they were found in.
    pub(super) git_folders: Vec<Utf8PathBuf>,
    /// Those that belong to a subfolder.
    pub(super) nested: Vec<nested::Place>,
    /// The submodules that aren't checked out. The control files that a checkout brings there are their own.
    pub(super) absent_submodules: Vec<Utf8PathBuf>,
}

impl Places {
    pub(super) fn add_nested(&mut self, nested: impl IntoIterator<Item = nested::Place>) {
        for place in nested {
            self.all.push(place.path());
            self.nested.push(place);
        }
    }
}

/// Where to look.
pub(super) struct Finder<'a> {
    pub(super) project: &'a Utf8Path,
    pub(super) environment: &'a [(OsString, OsString)],
}

impl Finder<'_> {
    fn home(&self) -> Option<&Utf8Path> {
        variable(self.environment, "HOME").map(Utf8Path::new)
    }

    /// Those of the tools that read the project.
    pub(super) fn of_other_tools(&self) -> Vec<Utf8PathBuf> {
        let roots = || [self.project].into_iter().chain(self.home());
        let in_roots = |names: &'static [&str]| {
            roots().flat_map(move |root| names.iter().map(|name| root.join(name)))
        };
        let hooks = self.project.join(FOLDER_OF_HOOKS);
        let listed = hooks
            .read_dir_utf8()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.into_path());
        let settings = Vec::from_iter(in_roots(SETTINGS_WITH_HOOKS).chain(listed));
        let commands = settings.iter().flat_map(|file| scripts::commands_in(file));
        let named =
            Vec::from_iter(commands.flat_map(|it| scripts::run_by(&it, self.project, self.home())));
        let mut places: Vec<_> = in_roots(OTHERS)
            .chain([hooks])
            .chain(settings)
            .chain(named)
            .collect();
        for manager in HOOK_MANAGERS.iter().map(|name| self.project.join(name)) {
            places.extend(scripts::run_by_hooks_at(
                &manager,
                self.project,
                self.home(),
            ));
            places.push(manager);
        }
        places
    }

    /// Those of these repositories: their hooks and configuration, what says where those are, and what they name.
    pub(super) fn of_git(&self, repositories: &[Layout]) -> Places {
        let users = configuration::of_the_user(|name| variable(self.environment, name));
        let users = configuration::with_includes(users, self.home(), |_| true);
        let mut places = Places::default();
        for Layout { top, own, common } in repositories {
            let mut git_folders = vec![common.clone(), own.clone()];
            git_folders.extend(layout::subfolders(&common.join("worktrees")));
            let of_trees = git_folders
                .iter()
                .map(|folder| folder.join("config.worktree"));
            let files = of_trees.chain([common.join("config")]).collect();
            let files = configuration::with_includes(files, self.home(), |_| true);

            for ConfigurationFile { path, settings } in files.iter().chain(&users) {
                places.all.push(path.clone());
                places.configuration.push(real_path(path));
                places.all.extend(
                    settings
                        .iter()
                        .flat_map(|setting| self.named_by(setting, top)),
                );
            }
            places.all.extend(scripts::run_by_hooks_at(
                &common.join("hooks"),
                top,
                self.home(),
            ));
            places.all.extend([
                common.join("hooks"),
                common.join("commondir"),
                own.join("commondir"),
            ]);
            // In a worktree or a submodule, `.git` is a file that names the real folder.
            places
                .all
                .extend(Some(top.join(".git")).filter(|marker| marker.is_file()));
            places.git_folders.extend(git_folders);
        }
        places
    }

    /// The hooks or scripts that a setting names for the working tree at `top`.
    fn named_by(&self, Setting { name, value }: &Setting, top: &Utf8Path) -> Vec<Utf8PathBuf> {
        let (section, key) = name.split_once('.').unwrap_or_default();
        if name == "core.hookspath" {
            let hooks = self.hooks_in(configuration::path_in(value, top, self.home()));
            let scripts = hooks
                .iter()
                .flat_map(|place| scripts::run_by_hooks_at(place, top, self.home()));
            return scripts.chain(hooks.iter().cloned()).collect();
        }
        if section == "alias" || RUN_BY_GIT.contains(&key) {
            return scripts::run_by(value.trim_start_matches('!'), top, self.home());
        }
        Vec::new()
    }

    /// A folder of hooks that holds the project would make every file a control file, so only its hooks are.
    fn hooks_in(&self, folder: Option<Utf8PathBuf>) -> Vec<Utf8PathBuf> {
        const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg \
            commit-msg post-commit pre-rebase post-checkout post-merge pre-push reference-transaction pre-auto-gc \
            post-rewrite post-index-change";
        match folder {
            Some(folder) if self.project.starts_with(real_path(&folder)) => HOOKS
                .split_whitespace()
                .map(|name| folder.join(name))
                .collect(),
            other => Vec::from_iter(other),
        }
    }
}
