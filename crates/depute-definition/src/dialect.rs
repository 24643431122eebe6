//! The few things that mean something else in one tool's folder than everywhere.

use depute_frontmatter::Field;
use serde_json::Value;

use crate::{
    Unmet,
    keys::{self, Key, Restriction},
};

/// Factory's categories, where they differ from a tool of that name.
const CATEGORIES: &[(&str, &str)] = &[
    ("read-only", "Read, LS, Grep, Glob"),
    ("edit", "Create, Edit, ApplyPatch"),
    ("mcp", "mcp__*"),
];

/// Whose rules a file is read by.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Common,
    /// Its `edit` also creates files.
    Copilot,
    /// It has categories of tools.
    Factory,
    /// It is TOML.
    Codex,
    /// A Claude Code plugin's agent, which can attach no server.
    Plugin,
}

impl Dialect {
    /// Turns its fields into common ones, and gives what is lost by that.
    pub(crate) fn translate(self, fields: &mut Vec<Field>) -> Vec<Unmet> {
        let mut lost = Vec::new();
        fields.retain_mut(|field| {
            match (self, keys::lookup(&field.key), &mut field.value) {
                (Self::Plugin, Some(Key::Servers), _) => {
                    lost.push(Unmet::new(
                        "key",
                        &field.key,
                        "a plugin's agent gets only the servers that its `tools` name",
                    ));
                    return false;
                }
                (Self::Factory, Some(Key::Restricts(Restriction::Tools)), Ok(tools)) => {
                    expand(tools)
                }
                _ => {}
            }
            true
        });
        lost
    }
}

fn expand(tools: &mut Value) {
    fn expanded(name: &str) -> &str {
        CATEGORIES
            .iter()
            .find(|(category, _)| keys::same_word(category, name) && name.trim() != "Edit")
            .map_or(name, |(_, tools)| tools)
    }
    match tools {
        Value::String(names) => *names = Vec::from_iter(names.split(',').map(expanded)).join(","),
        Value::Array(items) => items.iter_mut().for_each(expand),
        _ => {}
    }
}
