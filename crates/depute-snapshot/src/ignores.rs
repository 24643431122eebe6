//! Decides which files git ignores, without running git for each.

use std::{
    cell::OnceCell,
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, Layout};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::stat::{Kind, Stat};

const MAX_RULES_BYTES: u64 = 1 << 20;

/// All paths here are absolute.
pub(crate) struct Ignores {
    git: Git,
    /// The top of the project's repository, or else the project.
    top: PathBuf,
    /// The repository at `top`, if there is one.
    layout: Option<Layout>,
    settings: OnceCell<Settings>,
    /// The rules of each folder that has been asked about since the last [`Self::forget_folders`].
    folders: HashMap<PathBuf, Arc<FolderRules>>,
    /// Each file of rules, for as long as it stays the same.
    compiled: HashMap<PathBuf, (Stat, Arc<Gitignore>)>,
    /// The tracked paths of each git folder, for as long as its index stays the same.
    tracked: HashMap<Utf8PathBuf, (Stat, Vec<Vec<u8>>)>,
}

struct Settings {
    excludes_file: Option<Utf8PathBuf>,
    ignores_case: bool,
}

/// What decides about the entries of one folder.
#[derive(Clone, Default)]
pub(crate) struct FolderRules {
    /// Each file of rules with the folder that it is about. A later one outranks an earlier one.
    matchers: Vec<(PathBuf, Arc<Gitignore>)>,
    /// The top of the nearest working tree, and its git folder.
    repository: Option<(PathBuf, Utf8PathBuf)>,
    /// Whether a rule matches the folder itself, or one above it.
    is_matched: bool,
}

impl FolderRules {
    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let verdict = |(base, matcher): &(PathBuf, Arc<Gitignore>)| {
            let found = matcher.matched(path.strip_prefix(base).ok()?, is_folder);
            (!found.is_none()).then(|| found.is_ignore())
        };
        self.is_matched
            || self
                .matchers
                .iter()
                .rev()
                .find_map(verdict)
                .unwrap_or(false)
    }
}

impl Ignores {
    pub(crate) fn new(git: &Git, project: &Utf8Path) -> Self {
        let layout = git.repository_of(project);
        let top = layout
            .as_ref()
            .map_or(project, |layout| &layout.top)
            .to_owned();
        Self::with_layout(git, &top, layout)
    }

    /// With the rules of each folder from `top` down, whatever has become of the repository there.
    pub(crate) fn from_top(git: &Git, top: &Utf8Path) -> Self {
        let is_there = |layout: &Layout| layout.top == top && layout.own.join("HEAD").is_file();
        Self::with_layout(git, top, Layout::of(top).ok().filter(is_there))
    }

    fn with_layout(git: &Git, top: &Utf8Path, layout: Option<Layout>) -> Self {
        Self {
            git: git.clone(),
            top: top.into(),
            layout,
            settings: OnceCell::new(),
            folders: HashMap::new(),
            compiled: HashMap::new(),
            tracked: HashMap::new(),
        }
    }

    pub(crate) fn layout(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    /// Has the files of rules looked at again.
    pub(crate) fn forget_folders(&mut self) {
        self.folders.clear();
    }

    /// Whether a rule matches an entry of the folder that has these `rules`, and git tracks nothing there.
    pub(crate) fn is_ignored(&self, rules: &FolderRules, path: &Path, is_folder: bool) -> bool {
        rules.matches(path, is_folder) && !self.is_tracked(rules, path)
    }

    /// Whether git tracks this entry, or anything beneath it.
    pub(crate) fn is_tracked(&self, rules: &FolderRules, path: &Path) -> bool {
        let Some((top, git_folder)) = &rules.repository else {
            return false;
        };
        let (Some((_, tracked)), Ok(inside)) =
            (self.tracked.get(git_folder), path.strip_prefix(top))
        else {
            return false;
        };
        let name = inside.as_os_str().as_encoded_bytes();
        let first_from =
            |start: &[u8]| tracked.get(tracked.partition_point(|known| known.as_slice() < start));
        let as_folder = [name, b"/"].concat();
        first_from(name).is_some_and(|known| known == name)
            || first_from(&as_folder).is_some_and(|known| known.starts_with(&as_folder))
    }

    pub(crate) fn rules_of(&mut self, folder: &Path) -> Arc<FolderRules> {
        if let Some(rules) = self.folders.get(folder) {
            return rules.clone();
        }
        let mut rules = FolderRules::default();
        if let Some(parent) = folder.parent().filter(|_| folder != self.top) {
            let above = self.rules_of(parent);
            rules = FolderRules {
                is_matched: above.matches(folder, true),
                ..(*above).clone()
            };
        }
        let is_ignored = rules.is_matched && !self.is_tracked(&rules, folder);
        if !is_ignored {
            if let Some(own) = self.rules_of_repository(folder) {
                rules = own;
            }
            rules
                .matchers
                .extend(self.matcher(folder, &folder.join(".gitignore")));
        }
        let rules = Arc::new(rules);
        self.folders.insert(folder.into(), rules.clone());
        rules
    }

    /// A working tree has rules of its own, and none of those above it.
    fn rules_of_repository(&mut self, folder: &Path) -> Option<FolderRules> {
        let has_repository = folder.join(".git").exists();
        if !has_repository && folder != self.top {
            return None;
        }
        let mut rules = FolderRules::default();
        if let Some(file) = self
            .settings()
            .excludes_file
            .as_ref()
            .and_then(|file| file.canonicalize().ok())
        {
            rules.matchers.extend(self.matcher(folder, &file));
        }
        let layout = Utf8Path::from_path(folder)
            .filter(|_| has_repository)
            .and_then(|top| Layout::of(top).ok());
        if let Some(Layout { own, common, .. }) = layout {
            rules
                .matchers
                .extend(self.matcher(folder, common.join("info/exclude").as_std_path()));
            self.read_index(&own);
            rules.repository = Some((folder.into(), own));
        }
        Some(rules)
    }

    /// An index that is gone or damaged leaves the list as it was.
    fn read_index(&mut self, git_folder: &Utf8Path) {
        let Some(stat) = Stat::of(git_folder.join("index")) else {
            return;
        };
        if self
            .tracked
            .get(git_folder)
            .is_some_and(|(known, _)| *known == stat)
        {
            return;
        }
        if let Ok(paths) = self.git.folder(git_folder).tracked_paths() {
            self.tracked.insert(git_folder.into(), (stat, paths));
        }
    }

    fn settings(&self) -> &Settings {
        self.settings.get_or_init(|| {
            // Outside a repository, git still lists the user's own settings.
            let folder = self
                .layout
                .as_ref()
                .map_or("/".into(), |layout| layout.own.clone());
            let settings = self.git.folder(folder).settings().unwrap_or_default();
            let ignore_case = settings
                .iter()
                .rfind(|setting| setting.name == "core.ignorecase");
            Settings {
                excludes_file: self.git.excludes_file(&settings),
                ignores_case: ignore_case.is_some_and(|setting| setting.value == "true"),
            }
        })
    }

    fn matcher(&mut self, base: &Path, file: &Path) -> Option<(PathBuf, Arc<Gitignore>)> {
        let stat = Stat::of(file)
            .filter(|stat| stat.kind == Kind::File && stat.size <= MAX_RULES_BYTES)?;
        if let Some((_, matcher)) = self.compiled.get(file).filter(|(known, _)| *known == stat) {
            return Some((base.into(), matcher.clone()));
        }
        let bytes = std::fs::read(file).ok()?;
        let mut builder = GitignoreBuilder::new(".");
        builder
            .case_insensitive(self.settings().ignores_case)
            .ok()?;
        for line in String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .lines()
        {
            // Git passes over a pattern that makes no sense, too.
            let _ = builder.add_line(None, line);
        }
        let matcher = Arc::new(builder.build().ok()?);
        self.compiled.insert(file.into(), (stat, matcher.clone()));
        Some((base.into(), matcher))
    }
}
