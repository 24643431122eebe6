//! Shows which commit last changed each line of a file.

use crate::{
    error::{Error, QueryError},
    page::Page,
    query::Query,
    scope::Scope,
    view::View,
};

/// Blame's porcelain format takes up to this many bytes for each one that is shown.
const PORCELAIN_OVERHEAD: usize = 16;
const SHORT_COMMIT_DIGITS: usize = 8;
const MAX_LINE_CHARS: usize = 400;

pub(crate) fn blame(view: &View<'_>, scope: &Scope, query: &Query<'_>) -> Result<String, Error> {
    let page = Page::new(scope.project(), query);
    let path = page.path.ok_or(QueryError::BlameWithoutPath)?;
    let commit = query
        .revision
        .map(|revision| view.commit(revision))
        .transpose()?;
    let file = scope.showable(path)?;
    if commit.is_none() && !view.filtered(&[&file])?.is_empty() {
        return Err(QueryError::BlameOfFiltered(path.into()).into());
    }

    // Blame's usual format names the file that a line came from, which may lie outside the project.
    let range = format!("-L{},", page.first_line);
    let mut arguments = vec!["blame", "--line-porcelain", "--no-textconv", &range];
    arguments.extend(commit.as_deref());
    let max_porcelain_bytes = page.max_bytes.saturating_mul(PORCELAIN_OVERHEAD);
    let porcelain = view.run(&arguments, &[file], max_porcelain_bytes)?;
    let mut is_cut = porcelain.len() > max_porcelain_bytes;

    let mut text = String::new();
    let mut number = page.first_line;
    for line in parse(&String::from_utf8_lossy(&porcelain)) {
        let content: String = line.content.chars().take(MAX_LINE_CHARS).collect();
        let shown = format!("{} ({}) {number}\t{content}\n", line.commit, line.author);
        if text.len() + shown.len() > page.max_bytes {
            is_cut = true;
            break;
        }
        text.push_str(&shown);
        number = number.saturating_add(1);
    }
    if is_cut {
        text.push_str(&format!("[For the rest, give the path `{path}:{number}`.]"));
    }
    Ok(text)
}

struct BlamedLine<'a> {
    commit: &'a str,
    author: &'a str,
    content: &'a str,
}

/// Each line of the file comes after a tab. Before it are headers, of which the first starts with
/// the commit.
fn parse(porcelain: &str) -> Vec<BlamedLine<'_>> {
    let mut lines = Vec::new();
    let mut commit = None;
    let mut author = "";
    for line in porcelain.split_inclusive('\n') {
        if let Some(content) = line.strip_prefix('\t') {
            lines.push(BlamedLine {
                commit: commit.take().unwrap_or_default(),
                author,
                content: content.trim_end(),
            });
        } else if commit.is_none() {
            commit = line.get(..SHORT_COMMIT_DIGITS);
        } else if let Some(name) = line.strip_prefix("author ") {
            author = name.trim();
        }
    }
    lines
}
