//! Turns the pattern of a rule about files into globs for absolute paths.

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{Permission, Verdict};
use globset::{GlobBuilder, GlobSet};

use super::word_globs::escape_except;

const GLOB_SYNTAX: &[char] = &['*', '?', '[', '{', '\\'];

/// The folders from which the paths in rules start.
#[derive(Debug, Clone)]
pub(super) struct BaseFolders {
    pub(super) project: Utf8PathBuf,
    pub(super) home: Utf8PathBuf,
    /// The further folders that agents work in or read. A limit on the project's files binds theirs too.
    pub(super) others: Vec<Utf8PathBuf>,
}

/// The pattern of a `read` or an `edit` rule.
pub(super) struct PathPattern<'a> {
    pub(super) permission: &'a Permission,
    /// Whether the pattern is in OpenCode's dialect, where `*` also matches `/`.
    pub(super) is_loose: bool,
    pub(super) folders: &'a BaseFolders,
    /// Whether what matches a folder matches all that is in it.
    pub(super) covers_contents: bool,
}

/// Whether a path may differ from a pattern in letter case.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Case {
    Exact,
    Ignored,
}

/// A compiled [`PathPattern`].
///
/// It doesn't use `globset`'s own way to ignore case, which knows only ASCII, and makes `[!A-Z]`
/// match less.
#[derive(Debug)]
pub(super) struct PathGlobs {
    as_written: GlobSet,
    /// `None` if the globs are in lower case already, or are only matched exactly.
    in_lower_case: Option<GlobSet>,
}

impl PathGlobs {
    pub(super) fn is_match(&self, path: &Utf8Path, case: Case) -> bool {
        if self.as_written.is_match(path) {
            return true;
        }
        if case == Case::Exact {
            return false;
        }
        let lower_case = path.as_str().to_lowercase();
        match &self.in_lower_case {
            Some(globs) => globs.is_match(lower_case),
            None => lower_case != path.as_str() && self.as_written.is_match(lower_case),
        }
    }
}

/// One thing that a pattern may mean: a folder, and a glob that starts from it.
struct Anchored {
    folder: Utf8PathBuf,
    glob: String,
}

impl Anchored {
    /// Resolves each `.` and `..` in `glob`.
    fn new(folder: &Utf8Path, glob: &str) -> Self {
        let mut folder = folder.to_owned();
        let mut names = Vec::new();
        for name in glob.split('/') {
            match name {
                "" | "." => {}
                ".." if names.is_empty() => _ = folder.pop(),
                ".." => _ = names.pop(),
                _ => names.push(name),
            }
        }
        Self {
            folder,
            glob: names.join("/"),
        }
    }
}

impl PathPattern<'_> {
    fn written(&self) -> &str {
        self.permission.calls.pattern().unwrap_or("*")
    }

    fn allows(&self) -> bool {
        self.permission.verdict == Verdict::Allow
    }

    /// What the pattern means. Where it could mean several things, a denial or a question means them all.
    fn meanings(&self) -> Vec<Anchored> {
        let BaseFolders {
            project,
            home,
            others,
        } = self.folders;
        let written = self.written();
        // A folder's content is matched anyway, so `a/**` and `a/` are `a`.
        let path = written
            .strip_suffix("/**")
            .unwrap_or(written)
            .trim_end_matches('/');

        for prefix in ["~", "$HOME"] {
            if let Ok(rest) = Utf8Path::new(path).strip_prefix(prefix) {
                return vec![Anchored::new(home, rest.as_str())];
            }
        }
        if written.starts_with('/') {
            return self.meanings_of_leading_slash(path);
        }
        // As in `.gitignore`, a single name matches at any depth. An approval of `name/**` doesn't.
        let is_single_name = !path.contains('/') && !path.starts_with("..") && path != ".";
        let stays_at_the_top = self.allows() && (self.is_loose || path != written);
        let glob = if is_single_name && !stays_at_the_top {
            format!("**/{path}")
        } else {
            path.to_owned()
        };
        let mut meanings = vec![Anchored::new(project, &glob)];
        if !self.allows() && !path.starts_with("..") {
            meanings.extend(others.iter().map(|folder| Anchored::new(folder, &glob)));
        }
        meanings
    }

    /// Tools disagree on whether `/a` starts from the file system's root, the project, or the rule's own folder.
    fn meanings_of_leading_slash(&self, path: &str) -> Vec<Anchored> {
        let project = &self.folders.project;
        let from_the_root = Anchored::new("/".into(), path);
        let is_surely_absolute = self.written().starts_with("//")
            || self.is_loose
            || Utf8Path::new(path).starts_with(project);
        if is_surely_absolute {
            return vec![from_the_root];
        }
        let own_folder = self.permission.root.as_ref();
        if self.allows() {
            return vec![Anchored::new(own_folder.unwrap_or(project), path)];
        }
        let mut meanings = vec![Anchored::new(project, path), from_the_root];
        meanings.extend(own_folder.map(|folder| Anchored::new(folder, path)));
        meanings
    }

    /// Globs for the absolute paths that the pattern matches.
    fn globs(&self) -> Vec<String> {
        // An approval of `docs/*` is of that folder's own files.
        let only_direct_children =
            self.allows() && !self.is_loose && self.written().ends_with("/*");
        let mut globs = Vec::new();
        for Anchored { folder, glob } in self.meanings() {
            let folder = escape_except(folder.as_str().trim_end_matches('/'), &[]);
            // Brackets and braces match themselves too, as in `app/[id]`.
            let with_literal_brackets = escape_except(&glob, &['*', '?']);
            for glob in [with_literal_brackets, glob] {
                let absolute = if glob.is_empty() {
                    folder.clone()
                } else {
                    format!("{folder}/{glob}")
                };
                if globs.contains(&absolute) || GlobBuilder::new(&absolute).build().is_err() {
                    continue;
                }
                if self.covers_contents && !only_direct_children {
                    globs.push(format!("{absolute}/**"));
                }
                globs.push(absolute);
            }
        }
        globs
    }

    pub(super) fn compile(&self) -> Option<PathGlobs> {
        let globs = self.globs();
        let as_written = self.glob_set(&globs).filter(|set| !set.is_empty())?;
        let lower_case: Vec<String> = globs.iter().map(|glob| glob.to_lowercase()).collect();
        let mut in_lower_case = None;
        if !self.allows() && lower_case != globs {
            in_lower_case = self.glob_set(&lower_case);
        }
        Some(PathGlobs {
            as_written,
            in_lower_case,
        })
    }

    fn glob_set(&self, globs: &[String]) -> Option<GlobSet> {
        let mut compiled = Vec::new();
        for glob in globs {
            let glob = GlobBuilder::new(glob)
                .literal_separator(!self.is_loose)
                .build();
            compiled.push(glob.ok()?);
        }
        GlobSet::new(compiled).ok()
    }

    /// Where to search for the pattern's matches: each folder, and how deep, if there is a bound.
    pub(super) fn search_roots(&self) -> Vec<(Utf8PathBuf, Option<usize>)> {
        let crosses_folders = if self.is_loose { "*" } else { "**" };
        let mut roots = Vec::new();
        for Anchored { mut folder, glob } in self.meanings() {
            let names: Vec<&str> = glob.split('/').filter(|name| !name.is_empty()).collect();
            let literal_count = names
                .iter()
                .take_while(|name| !name.contains(GLOB_SYNTAX))
                .count();
            let (literal, with_wildcards) = names.split_at(literal_count);
            folder.extend(literal);
            let is_bounded = !with_wildcards
                .iter()
                .any(|name| name.contains(crosses_folders));
            roots.push((folder, is_bounded.then_some(with_wildcards.len())));
        }
        roots
    }
}
