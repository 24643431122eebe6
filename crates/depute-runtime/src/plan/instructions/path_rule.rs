//! A rule file whose frontmatter names the `paths` that it is about.

use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};
use depute_frontmatter::Reader;
use depute_types::Owner;
use globset::{GlobBuilder, GlobSet};
use serde_json::Value;

/// A rule file that arrives with the first file that matches.
#[derive(Debug)]
pub(crate) struct PathRule {
    /// The rule's file. A project's is relative to the project.
    pub(crate) file: Utf8PathBuf,
    pub(super) owner: Owner,
    pub(super) patterns: Vec<String>,
    /// Compiled at first use. It is `None` if a pattern is invalid.
    globs: OnceLock<Option<Globs>>,
}

#[derive(Debug)]
struct Globs {
    included: GlobSet,
    /// From the patterns that start with `!`.
    excluded: GlobSet,
}

impl PathRule {
    /// The rule in `text`, unless that is about every file.
    pub(super) fn of(file: &Utf8Path, owner: Owner, text: &str) -> Option<Self> {
        let document = Reader::new().read(text)?;
        let mut fields = document.fields.iter();
        let field = fields.find(|field| field.key.eq_ignore_ascii_case("paths"))?;
        let written: Vec<&str> = match &field.value {
            Ok(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            Ok(Value::String(text)) => vec![text],
            // A pattern that starts with `*` and has no quotes is not valid YAML.
            _ => field
                .text
                .lines()
                .flat_map(|line| line.split(" - "))
                .collect(),
        };
        let patterns: Vec<String> = written.into_iter().flat_map(split_patterns).collect();
        (!patterns.is_empty()).then(|| Self {
            file: file.into(),
            owner,
            patterns,
            globs: OnceLock::new(),
        })
    }

    /// Whether the rule is about the file at this path in the project. With an invalid pattern, it is about every file.
    pub(crate) fn matches(&self, path: &Utf8Path) -> bool {
        let globs = self.globs.get_or_init(|| compile(&self.patterns));
        globs
            .as_ref()
            .is_none_or(|globs| globs.included.is_match(path) && !globs.excluded.is_match(path))
    }
}

/// Splits a line at each comma outside braces, and removes what YAML would have put around a pattern.
fn split_patterns(line: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let is_separator = |character| {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    let line = line.trim();
    let items = line
        .strip_prefix('[')
        .and_then(|inside| inside.strip_suffix(']'));
    let patterns = items.unwrap_or(line).split(is_separator);
    patterns
        .map(|pattern| {
            pattern
                .trim()
                .trim_start_matches("- ")
                .trim_matches(['"', '\''])
        })
        .filter(|pattern| !pattern.is_empty())
        .map(Into::into)
        .collect()
}

fn compile(patterns: &[String]) -> Option<Globs> {
    let patterns = patterns.iter().map(String::as_str);
    Some(Globs {
        included: glob_set(patterns.clone().filter(|pattern| !pattern.starts_with('!')))?,
        excluded: glob_set(patterns.filter_map(|pattern| pattern.strip_prefix('!')))?,
    })
}

/// As in `.gitignore`, a single name matches at any depth, and a folder stands for all that is in it.
fn glob_set<'a>(patterns: impl Iterator<Item = &'a str>) -> Option<GlobSet> {
    let mut globs = Vec::new();
    for pattern in patterns {
        let path = pattern.trim_end_matches('/');
        let prefix = if path.contains('/') { "" } else { "**/" };
        let path = path.trim_start_matches("./").trim_start_matches('/');
        // Brackets also match themselves, as in `app/[id]/**`.
        for path in [path.to_owned(), path.replace('[', "[[]")] {
            for glob in [format!("{prefix}{path}"), format!("{prefix}{path}/**")] {
                let glob = GlobBuilder::new(&glob).literal_separator(true).build();
                globs.push(glob.ok()?);
            }
        }
    }
    GlobSet::new(globs).ok()
}
