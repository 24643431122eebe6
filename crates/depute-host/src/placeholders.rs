//! `${NAME}` and `${NAME:-default}` in an MCP server's settings.

use std::convert::Infallible;

/// One `${…}` in a text.
pub(crate) struct Placeholder<'a> {
    pub(crate) name: &'a str,
    pub(crate) default: Option<&'a str>,
}

impl<'a> Placeholder<'a> {
    /// Parses what stands between the braces.
    fn parse(text: &'a str) -> Self {
        // Cursor and VS Code write `${env:NAME}`.
        let text = text.strip_prefix("env:").unwrap_or(text);
        match text.split_once(":-") {
            Some((name, default)) => Self {
                name,
                default: Some(default),
            },
            None => Self {
                name: text,
                default: None,
            },
        }
    }

    /// Whether it stands for the project's folder, in Depute's spelling or another program's.
    pub(crate) fn is_project(&self) -> bool {
        matches!(
            self.name,
            "PROJECT" | "workspaceFolder" | "CLAUDE_PROJECT_DIR" | "PWD"
        )
    }
}

/// Replaces each placeholder for which `lookup` has a value, and leaves the others as they are written.
pub(crate) fn substitute(text: &str, lookup: impl Fn(Placeholder<'_>) -> Option<String>) -> String {
    let Ok(text) = try_substitute::<Infallible>(text, |placeholder| Ok(lookup(placeholder)));
    text
}

/// Replaces placeholders as [`substitute`] does, and stops at the first for which `lookup` fails.
pub(crate) fn try_substitute<E>(
    text: &str,
    lookup: impl Fn(Placeholder<'_>) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let mut result = String::new();
    let mut rest = text;
    while let Some((before, opened)) = rest.split_once("${")
        && let Some((inside, after)) = opened.split_once('}')
    {
        let value = lookup(Placeholder::parse(inside))?;
        result.push_str(before);
        result.push_str(&value.unwrap_or_else(|| format!("${{{inside}}}")));
        rest = after;
    }
    result.push_str(rest);
    Ok(result)
}
