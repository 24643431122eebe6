//! Decides which files git ignores, without running git for each. All paths here are absolute.

use std::{
    cell::OnceCell,
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, Layout};
use ignore::{
    Match,
    gitignore::{Gitignore, GitignoreBuilder},
};

use crate::stat::{FileKind, Stat};

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Loads and caches the ignore rules and the tracked paths of a tree.
pub(crate) struct Ignores {
    git: Git,
    /// The top of the project's repository, or the project itself if it has none.
    top: PathBuf,
    /// The repository at `top`, if there is one.
    layout: Option<Layout>,
    settings: OnceCell<GitSettings>,
    /// The rules of each folder that was asked about since the last [`Self::forget_folders`].
    folders: HashMap<PathBuf, Arc<FolderRules>>,
    /// The compiled form of each ignore file.
    ignore_files: HashMap<PathBuf, Cached<Arc<Gitignore>>>,
    /// The sorted paths in the index of each git folder.
    tracked_paths: HashMap<Utf8PathBuf, Cached<Vec<Vec<u8>>>>,
}

/// A value that was read from a file, and is valid while the file's metadata stays the same.
struct Cached<T> {
    stat: Stat,
    value: T,
}

struct GitSettings {
    excludes_file: Option<Utf8PathBuf>,
    ignores_case: bool,
}

/// Everything that decides whether the entries of one folder are ignored.
#[derive(Clone, Default)]
pub(crate) struct FolderRules {
    /// A later file takes precedence over an earlier one.
    ignore_files: Vec<IgnoreFile>,
    /// The nearest working tree that contains the folder.
    working_tree: Option<WorkingTree>,
    /// Whether a rule matches the folder itself, or one above it.
    is_matched: bool,
}

#[derive(Clone)]
struct IgnoreFile {
    /// The folder that the patterns are relative to.
    base: PathBuf,
    patterns: Arc<Gitignore>,
}

#[derive(Clone)]
struct WorkingTree {
    top: PathBuf,
    git_folder: Utf8PathBuf,
}

impl FolderRules {
    /// Whether the patterns exclude an entry of the folder, tracked or not.
    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        if self.is_matched {
            return true;
        }
        for file in self.ignore_files.iter().rev() {
            let Ok(relative) = path.strip_prefix(&file.base) else {
                continue;
            };
            match file.patterns.matched(relative, is_folder) {
                Match::Ignore(_) => return true,
                Match::Whitelist(_) => return false,
                Match::None => {}
            }
        }
        false
    }
}

impl Ignores {
    /// Uses the rules of the repository that `project` belongs to.
    pub(crate) fn new(git: &Git, project: &Utf8Path) -> Self {
        let layout = git.repository_of(project);
        let top = layout
            .as_ref()
            .map_or(project, |layout| &layout.top)
            .to_owned();
        Self::with_layout(git, &top, layout)
    }

    /// Uses the rules of each folder from `top` down, even if the repository there is gone.
    pub(crate) fn from_top(git: &Git, top: &Utf8Path) -> Self {
        let is_intact = |layout: &Layout| layout.top == top && layout.own.join("HEAD").is_file();
        Self::with_layout(git, top, Layout::of(top).ok().filter(is_intact))
    }

    fn with_layout(git: &Git, top: &Utf8Path, layout: Option<Layout>) -> Self {
        Self {
            git: git.clone(),
            top: top.into(),
            layout,
            settings: OnceCell::new(),
            folders: HashMap::new(),
            ignore_files: HashMap::new(),
            tracked_paths: HashMap::new(),
        }
    }

    pub(crate) fn layout(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    /// Makes the next [`Self::rules_of`] check whether the ignore files and the index have changed.
    pub(crate) fn forget_folders(&mut self) {
        self.folders.clear();
    }

    /// Whether git ignores `path`, given the `rules` of its parent folder.
    pub(crate) fn is_ignored(&self, rules: &FolderRules, path: &Path, is_folder: bool) -> bool {
        rules.matches(path, is_folder) && !self.is_tracked(rules, path)
    }

    /// Whether git tracks `path` or anything beneath it, given the `rules` of its parent folder.
    pub(crate) fn is_tracked(&self, rules: &FolderRules, path: &Path) -> bool {
        let Some(tree) = &rules.working_tree else {
            return false;
        };
        let Some(Cached { value: tracked, .. }) = self.tracked_paths.get(&tree.git_folder) else {
            return false;
        };
        let Ok(relative) = path.strip_prefix(&tree.top) else {
            return false;
        };
        let first_at_or_after =
            |start: &[u8]| tracked.get(tracked.partition_point(|path| path.as_slice() < start));
        let name = relative.as_os_str().as_encoded_bytes();
        let folder_prefix = [name, b"/"].concat();
        first_at_or_after(name).is_some_and(|path| path == name)
            || first_at_or_after(&folder_prefix)
                .is_some_and(|path| path.starts_with(&folder_prefix))
    }

    /// Returns the rules for the entries of `folder`.
    pub(crate) fn rules_of(&mut self, folder: &Path) -> Arc<FolderRules> {
        if let Some(rules) = self.folders.get(folder) {
            return rules.clone();
        }
        let mut rules = self.inherited_rules(folder);
        // Git reads no rules inside an ignored folder.
        let is_ignored = rules.is_matched && !self.is_tracked(&rules, folder);
        if !is_ignored {
            if let Some(repository_rules) = self.repository_rules(folder) {
                rules = repository_rules;
            }
            self.add_ignore_file(&mut rules, folder, &folder.join(".gitignore"));
        }
        let rules = Arc::new(rules);
        self.folders.insert(folder.into(), rules.clone());
        rules
    }

    fn inherited_rules(&mut self, folder: &Path) -> FolderRules {
        match folder.parent() {
            Some(parent) if folder != self.top => {
                let mut rules = FolderRules::clone(&self.rules_of(parent));
                rules.is_matched = rules.matches(folder, true);
                rules
            }
            _ => FolderRules::default(),
        }
    }

    /// If `folder` is the top of a working tree, returns the rules that replace the inherited ones.
    fn repository_rules(&mut self, folder: &Path) -> Option<FolderRules> {
        let has_repository = folder.join(".git").exists();
        if !has_repository && folder != self.top {
            return None;
        }
        let mut rules = FolderRules::default();
        if let Some(excludes_file) = &self.settings().excludes_file
            && let Ok(excludes_file) = excludes_file.canonicalize()
        {
            self.add_ignore_file(&mut rules, folder, &excludes_file);
        }
        if has_repository
            && let Some(top) = Utf8Path::from_path(folder)
            && let Ok(layout) = Layout::of(top)
        {
            let exclude = layout.common.join("info/exclude");
            self.add_ignore_file(&mut rules, folder, exclude.as_std_path());
            self.refresh_tracked_paths(&layout.own);
            rules.working_tree = Some(WorkingTree {
                top: folder.into(),
                git_folder: layout.own,
            });
        }
        Some(rules)
    }

    /// Reads the index again if it has changed. If it is gone or damaged, the old list stays.
    fn refresh_tracked_paths(&mut self, git_folder: &Utf8Path) {
        let Some(stat) = Stat::of(git_folder.join("index")) else {
            return;
        };
        let cached = self.tracked_paths.get(git_folder);
        if cached.is_some_and(|cached| cached.stat == stat) {
            return;
        }
        if let Ok(value) = self.git.folder(git_folder).tracked_paths() {
            self.tracked_paths
                .insert(git_folder.into(), Cached { stat, value });
        }
    }

    fn settings(&self) -> &GitSettings {
        self.settings.get_or_init(|| {
            let git_folder = match &self.layout {
                Some(layout) => layout.own.clone(),
                // Outside a repository, git still lists the user's own settings.
                None => "/".into(),
            };
            let settings = self.git.folder(git_folder).settings().unwrap_or_default();
            let ignore_case = settings
                .iter()
                .rfind(|setting| setting.name == "core.ignorecase");
            GitSettings {
                excludes_file: self.git.excludes_file(&settings),
                ignores_case: ignore_case.is_some_and(|setting| setting.value == "true"),
            }
        })
    }

    /// Adds the patterns in `file`, which are relative to `base`, if it can be read.
    fn add_ignore_file(&mut self, rules: &mut FolderRules, base: &Path, file: &Path) {
        if let Some(patterns) = self.patterns_in(file) {
            rules.ignore_files.push(IgnoreFile {
                base: base.into(),
                patterns,
            });
        }
    }

    fn patterns_in(&mut self, file: &Path) -> Option<Arc<Gitignore>> {
        let stat = Stat::of(file)?;
        if stat.kind != FileKind::File || stat.size > MAX_IGNORE_FILE_BYTES {
            return None;
        }
        if let Some(cached) = self.ignore_files.get(file)
            && cached.stat == stat
        {
            return Some(cached.value.clone());
        }
        let bytes = fs::read(file).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let mut builder = GitignoreBuilder::new(".");
        builder
            .case_insensitive(self.settings().ignores_case)
            .ok()?;
        for line in text.trim_start_matches(BYTE_ORDER_MARK).lines() {
            // Git skips an invalid pattern too.
            let _ = builder.add_line(None, &with_literal_braces(line));
        }
        let patterns = Arc::new(builder.build().ok()?);
        let value = patterns.clone();
        self.ignore_files
            .insert(file.into(), Cached { stat, value });
        Some(patterns)
    }
}

/// Escapes the braces of a pattern. The `ignore` crate takes `{a,b}` for a choice, and git doesn't.
fn with_literal_braces(pattern: &str) -> String {
    let mut escaped = String::new();
    let mut follows_backslash = false;
    for c in pattern.chars() {
        if matches!(c, '{' | '}') && !follows_backslash {
            escaped.push('\\');
        }
        follows_backslash = c == '\\' && !follows_backslash;
        escaped.push(c);
    }
    escaped
}
