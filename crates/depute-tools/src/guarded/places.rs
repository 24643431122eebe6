//! The one list of control files: those that make programs run or steer agents. None of them
//! needs to exist.

use std::ffi::OsString;

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{
    Layout, Setting,
    configuration::{self, ConfigurationFile},
    layout,
};
use depute_sandbox::real_path;
use serde::{Deserialize, Serialize};

use super::{programs::Origin, scripts, shell_text::files_run_by_text, unfinished};
use crate::confinement::variable;

/// Other tools' settings that name programs to run, as hooks or as MCP servers.
pub(super) const SETTINGS_WITH_COMMANDS: &[&str] = &[
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".factory/mcp.json",
    ".factory/settings.json",
    ".gemini/settings.json",
    ".opencode/opencode.json",
    "opencode.json",
    "opencode.jsonc",
    ".qwen/settings.json",
    ".vscode/mcp.json",
    ".windsurf/hooks.json",
];
/// GitHub Copilot's hooks. Each file in this folder is settings with commands.
const FOLDER_OF_HOOKS: &str = ".github/hooks";
/// The other settings, commands, workflows and hooks of agents' tools and of editors.
pub(super) const OTHER_TOOL_FILES: &[&str] = &[
    ".bricks/commands",
    ".bricks/workflows",
    ".claude/commands",
    ".claude/hooks",
    ".claude/workflows",
    ".codex/hooks",
    ".codex/prompts",
    ".cursor/cli.json",
    ".cursor/commands",
    ".factory/commands",
    ".gemini/commands",
    ".github/prompts",
    ".opencode/command",
    ".opencode/commands",
    ".opencode/plugin",
    ".opencode/plugins",
    ".opencode/tool",
    ".opencode/tools",
    ".qwen/commands",
    ".windsurf/workflows",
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
/// The keys of git's settings whose values are commands.
pub(super) const RUN_BY_GIT: &[&str] = &[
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

const GIT_HOOKS: &[&str] = &[
    "applypatch-msg",
    "pre-applypatch",
    "post-applypatch",
    "pre-commit",
    "pre-merge-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "pre-rebase",
    "post-checkout",
    "post-merge",
    "pre-push",
    "reference-transaction",
    "pre-auto-gc",
    "post-rewrite",
    "post-index-change",
];

/// The control files and folders of one project, by the paths at which programs look for them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Places {
    pub(super) all: Vec<Utf8PathBuf>,
    /// The real paths of git's configuration files.
    pub(super) configuration: Vec<Utf8PathBuf>,
    /// The real paths of the files in which an unfinished git operation can name a program.
    #[serde(default)]
    operation_files: Vec<Utf8PathBuf>,
    /// The git folders of the project's repositories.
    pub(super) git_folders: Vec<Utf8PathBuf>,
    /// The places that belong to a subfolder.
    pub(super) nested: Vec<NestedPlace>,
    /// The submodules that aren't checked out. The control files that a checkout brings there are
    /// the submodule's own.
    pub(super) absent_submodules: Vec<Utf8PathBuf>,
}

impl Places {
    pub(super) fn add_nested(&mut self, nested: impl IntoIterator<Item = NestedPlace>) {
        for place in nested {
            self.all.push(place.path());
            self.nested.push(place);
        }
    }

    pub(super) fn add_operation_files(&mut self, git_folder: &Utf8Path) {
        for file in unfinished::files_in(git_folder) {
            self.all.push(file.clone());
            self.operation_files.push(file);
        }
    }

    pub(super) fn is_operation_file(&self, path: &Utf8Path) -> bool {
        self.operation_files.iter().any(|file| file == path)
    }

    /// The subfolder's place that holds `path`.
    pub(super) fn nested_place_of(&self, path: &Utf8Path) -> Option<&NestedPlace> {
        self.nested.iter().find(|place| place.holds(path))
    }

    pub(super) fn is_git_configuration(&self, path: &Utf8Path) -> bool {
        self.configuration.iter().any(|file| file == path)
    }
}

/// One control file, or folder of them, in a subfolder of the project.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct NestedPlace {
    pub(super) subfolder: Utf8PathBuf,
    /// Its path within `subfolder`, such as `.claude/agents`.
    pub(super) name: Utf8PathBuf,
}

impl NestedPlace {
    /// The place of the file at `path`, if that is settings with commands in a subfolder of `project`.
    pub(super) fn of_settings(path: &Utf8Path, project: &Utf8Path) -> Option<Self> {
        let name = SETTINGS_WITH_COMMANDS
            .iter()
            .map(Utf8Path::new)
            .find(|name| path.ends_with(name))?;
        let subfolder = path.ancestors().nth(name.iter().count())?;
        is_guarded_subfolder(subfolder.strip_prefix(project).ok()?).then(|| Self {
            subfolder: subfolder.into(),
            name: name.into(),
        })
    }

    pub(super) fn path(&self) -> Utf8PathBuf {
        self.subfolder.join(&self.name)
    }

    pub(super) fn holds(&self, path: &Utf8Path) -> bool {
        path.strip_prefix(&self.subfolder)
            .is_ok_and(|inside| inside.starts_with(&self.name))
    }

    pub(super) fn is_in_any(&self, folders: &[Utf8PathBuf]) -> bool {
        folders
            .iter()
            .any(|folder| self.subfolder.starts_with(folder))
    }

    /// Whether it is a file of settings that can name scripts.
    pub(super) fn has_commands(&self) -> bool {
        SETTINGS_WITH_COMMANDS.contains(&self.name.as_str())
    }
}

/// Whether the folder at this path from the project is a subfolder whose control files count.
pub(super) fn is_guarded_subfolder(subfolder: &Utf8Path) -> bool {
    subfolder != ""
        && subfolder.is_relative()
        && subfolder.iter().all(|part| part != "node_modules")
}

/// Whether either path lies within the other.
pub(super) fn overlap(one: &Utf8Path, other: &Utf8Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// Lists the control files of one project and its user.
pub(super) struct Finder<'a> {
    pub(super) project: &'a Utf8Path,
    pub(super) environment: &'a [(OsString, OsString)],
}

impl Finder<'_> {
    pub(super) fn home(&self) -> Option<&Utf8Path> {
        variable(self.environment, "HOME").map(Utf8Path::new)
    }

    /// The control files of other agents' tools, of editors and of hook managers.
    pub(super) fn tool_files(&self) -> Vec<Utf8PathBuf> {
        let origin = Origin::new(self.project, self.home());
        let hooks = self.project.join(FOLDER_OF_HOOKS);
        let mut settings = self.in_project_and_home(SETTINGS_WITH_COMMANDS);
        if let Ok(entries) = hooks.read_dir_utf8() {
            let files = entries.flatten().map(|entry| entry.into_path());
            settings.extend(files.filter(|file| file.extension() == Some("json")));
        }

        let mut places = self.in_project_and_home(OTHER_TOOL_FILES);
        places.push(hooks);
        for file in settings {
            places.extend(scripts::run_by_file(&file, &origin));
            places.push(file);
        }
        for name in HOOK_MANAGERS {
            let manager = self.project.join(name);
            places.extend(scripts::run_by_git_hooks(&manager, &origin));
            places.push(manager);
        }
        places
    }

    fn in_project_and_home(&self, names: &[&str]) -> Vec<Utf8PathBuf> {
        let mut paths: Vec<_> = names.iter().map(|name| self.project.join(name)).collect();
        if let Some(home) = self.home() {
            paths.extend(names.iter().map(|name| home.join(name)));
        }
        paths
    }

    /// The hooks and configuration of these repositories, the files that say where those are, and
    /// the scripts that they name.
    pub(super) fn git_files(&self, repositories: &[Layout]) -> Places {
        let users_files = configuration::of_the_user(|name| variable(self.environment, name));
        let users_files = configuration::with_includes(users_files, self.home(), |_| true);
        let mut places = Places::default();
        for repository in repositories {
            self.add_repository(repository, &users_files, &mut places);
        }
        places
    }

    fn add_repository(
        &self,
        repository: &Layout,
        users_files: &[ConfigurationFile],
        places: &mut Places,
    ) {
        let Layout { top, own, common } = repository;
        let origin = Origin::new(top, self.home());
        let git_folders = git_folders_of(repository);

        let mut files: Vec<_> = git_folders
            .iter()
            .map(|folder| folder.join("config.worktree"))
            .collect();
        files.push(common.join("config"));
        let files = configuration::with_includes(files, self.home(), |_| true);
        for file in files.iter().chain(users_files) {
            places.all.push(file.path.clone());
            places.configuration.push(real_path(&file.path));
            for setting in &file.settings {
                places.all.extend(self.named_by(setting, &origin));
            }
        }

        let hooks = common.join("hooks");
        places
            .all
            .extend(scripts::run_by_git_hooks(&hooks, &origin));
        places
            .all
            .extend([hooks, common.join("commondir"), own.join("commondir")]);
        // In a worktree or a submodule, `.git` is a file that names the real folder.
        let marker = top.join(".git");
        if marker.is_file() {
            places.all.push(marker);
        }
        for folder in &git_folders {
            places.add_operation_files(folder);
        }
        places.git_folders.extend(git_folders);
    }

    /// The hooks or scripts that one of git's settings names.
    fn named_by(&self, Setting { name, value }: &Setting, origin: &Origin<'_>) -> Vec<Utf8PathBuf> {
        let (section, key) = name.split_once('.').unwrap_or_default();
        if name == "core.hookspath" {
            let Some(folder) = configuration::path_in(value, origin.root, self.home()) else {
                return Vec::new();
            };
            let hooks = self.hooks_in(folder);
            let mut places: Vec<_> = hooks
                .iter()
                .flat_map(|hook| scripts::run_by_git_hooks(hook, origin))
                .collect();
            places.extend(hooks);
            return places;
        }
        let is_shell_alias = section == "alias" && value.starts_with('!');
        if is_shell_alias || RUN_BY_GIT.contains(&key) {
            return files_run_by_text(value.trim_start_matches('!'), None, origin);
        }
        Vec::new()
    }

    /// The control files for a folder of hooks. One that holds the project would make every file
    /// a control file, so there only the hooks count.
    fn hooks_in(&self, folder: Utf8PathBuf) -> Vec<Utf8PathBuf> {
        if self.project.starts_with(real_path(&folder)) {
            GIT_HOOKS.iter().map(|name| folder.join(name)).collect()
        } else {
            vec![folder]
        }
    }
}

/// A repository's git folders: the shared one, and each working tree's own.
pub(super) fn git_folders_of(Layout { own, common, .. }: &Layout) -> Vec<Utf8PathBuf> {
    let mut folders = vec![common.clone(), own.clone()];
    folders.extend(layout::subfolders(&common.join("worktrees")));
    folders
}
