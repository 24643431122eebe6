//! Turns a rule's pattern into globs.

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{CallPattern, Permission, Verdict};
use globset::{GlobBuilder, GlobSet};

use crate::shell::INNER_SPACE;

const WILDCARDS: &[char] = &['*', '?', '[', '{', '\\'];

/// The folders from which paths count.
#[derive(Debug)]
pub(super) struct Places {
    pub(super) project: Utf8PathBuf,
    pub(super) home: Utf8PathBuf,
}

fn compile(
    globs: impl IntoIterator<Item = String>,
    stops_at_folders: bool,
    ignores_case: bool,
) -> Option<GlobSet> {
    let build = |glob: String| {
        GlobBuilder::new(&glob)
            .literal_separator(stops_at_folders)
            .case_insensitive(ignores_case)
            .build()
            .ok()
    };
    GlobSet::new(globs.into_iter().map(build).collect::<Option<Vec<_>>>()?).ok()
}

/// `text` as a glob in which only the `wild` characters are special.
fn escape(text: &str, wild: &[char]) -> String {
    let is_special = |c: char| "*?[]{}\\".contains(c) && !wild.contains(&c);
    text.chars()
        .flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

/// For a command or a name.
pub(super) fn of_words(permission: &Permission, is_loose: bool) -> Option<GlobSet> {
    let (written, allows) = (
        permission.calls.pattern()?,
        permission.verdict == Verdict::Allow,
    );
    let prefix = written
        .strip_suffix(":*")
        .map(|start| format!("{start}{}*", if start.ends_with('=') { "" } else { " " }));
    let literal = (prefix.is_none() || !allows).then(|| written.to_owned());
    let mut texts = Vec::new();
    for pattern in prefix.into_iter().chain(literal) {
        let words = shlex::split(&pattern).filter(|_| !pattern.contains('#'));
        let words = words.unwrap_or_else(|| pattern.split_whitespace().map(Into::into).collect());
        let space = if allows { INNER_SPACE } else { " " };
        let text = Vec::from_iter(
            words
                .iter()
                .map(|word| word.replace(char::is_whitespace, space)),
        )
        .join(" ");
        texts.extend(
            text.strip_suffix(" *")
                .map(str::to_owned)
                .into_iter()
                .chain([text]),
        );
    }
    let glob = |text: String| {
        let mut glob = escape(&text, if is_loose { &['*', '?'] } else { &['*'] });
        while glob.contains("**") {
            glob = glob.replace("**", "*");
        }
        glob
    };
    compile(
        texts.into_iter().map(glob),
        false,
        permission.calls.tool() != CallPattern::COMMAND,
    )
}

/// Each folder from which the pattern counts, and the rest of it. Where it could mean several, a limit means them all.
fn readings(
    permission: &Permission,
    is_loose: bool,
    places: &Places,
) -> Vec<(Utf8PathBuf, String)> {
    let (written, allows) = (
        permission.calls.pattern().unwrap_or("*"),
        permission.verdict == Verdict::Allow,
    );
    let (top, project) = (Utf8Path::new("/"), places.project.as_path());
    let bare = written
        .strip_suffix("/**")
        .unwrap_or(written)
        .trim_end_matches('/');
    let in_home = ["~", "$HOME"]
        .iter()
        .find_map(|home| Utf8Path::new(bare).strip_prefix(home).ok());
    let is_anywhere = !bare.contains('/')
        && !bare.starts_with("..")
        && bare != "."
        && !(allows && (is_loose || bare != written));
    let readings = match (in_home, written.starts_with('/')) {
        (Some(rest), _) => vec![(places.home.as_path(), rest.to_string())],
        (None, true)
            if written.starts_with("//")
                || is_loose
                || Utf8Path::new(bare).starts_with(project) =>
        {
            vec![(top, bare.to_owned())]
        }
        (None, true) => {
            let others = [top]
                .into_iter()
                .chain(permission.root.as_deref())
                .filter(|_| !allows);
            others
                .chain([project])
                .map(|root| (root, bare.to_owned()))
                .collect()
        }
        (None, false) if is_anywhere => vec![(project, format!("**/{bare}"))],
        (None, false) => vec![(project, bare.to_owned())],
    };
    let settle = |(root, rest): (&Utf8Path, String)| {
        let (mut root, mut names) = (root.to_owned(), Vec::new());
        for name in rest.split('/').filter(|name| !["", "."].contains(name)) {
            match name {
                ".." => drop(names.pop().is_some() || root.pop()),
                _ => names.push(name),
            }
        }
        (root, names.join("/"))
    };
    readings.into_iter().map(settle).collect()
}

/// For an absolute path. What matches a folder matches all that is in it, and brackets and braces match themselves too,
/// as in `app/[id]`.
pub(super) fn of_paths(
    permission: &Permission,
    is_loose: bool,
    places: &Places,
) -> Option<GlobSet> {
    let allows = permission.verdict == Verdict::Allow;
    // An approval of `docs/*` is of that folder's own files.
    let is_of_files = allows
        && permission
            .calls
            .pattern()
            .is_some_and(|it| it.ends_with("/*") && !is_loose);
    let mut globs = Vec::new();
    for (root, rest) in readings(permission, is_loose, places) {
        let root = escape(root.as_str().trim_end_matches('/'), &[]);
        for rest in [escape(&rest, &['*', '?']), rest] {
            let glob = if rest.is_empty() {
                root.clone()
            } else {
                format!("{root}/{rest}")
            };
            let is_valid = GlobBuilder::new(&glob).build().is_ok() && !globs.contains(&glob);
            let beneath = (!is_of_files).then(|| format!("{glob}/**"));
            globs.extend(beneath.into_iter().chain([glob]).filter(|_| is_valid));
        }
    }
    compile(globs, !is_loose, !allows && cfg!(target_os = "macos")).filter(|set| !set.is_empty())
}

/// Where its matches lie: the part of each reading that has no wildcard, and how many names follow, if that is fixed.
pub(super) fn roots(
    permission: &Permission,
    is_loose: bool,
    places: &Places,
) -> Vec<(Utf8PathBuf, Option<usize>)> {
    let root = |(mut root, rest): (Utf8PathBuf, String)| {
        let names = Vec::from_iter(rest.split('/').filter(|name| !name.is_empty()));
        let (fixed, open) = names.split_at(
            names
                .iter()
                .take_while(|name| !name.contains(WILDCARDS))
                .count(),
        );
        root.extend(fixed);
        let is_unbounded = open
            .iter()
            .any(|name| name.contains(if is_loose { "*" } else { "**" }));
        (root, (!is_unbounded).then_some(open.len()))
    };
    readings(permission, is_loose, places)
        .into_iter()
        .map(root)
        .collect()
}
