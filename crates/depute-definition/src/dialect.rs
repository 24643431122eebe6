//! The few things that mean something else in one tool's folder than in all the others.

use depute_frontmatter::Field;
use serde_json::Value;

use crate::{
    Unmet,
    keys::{self, Key, Restriction},
    words::normalize,
};

/// The conventions by which a file is read. They follow from the folder in which it lies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Markdown with frontmatter, in any tool's spelling of keys and tools.
    #[default]
    Common,
    /// GitHub Copilot's, whose `edit` tool also creates files.
    Copilot,
    /// Factory's, whose tool lists may name categories such as `read-only`.
    Factory,
    /// Codex's, which is TOML.
    Codex,
    /// That of a Claude Code plugin, whose agents can't have `mcpServers`.
    Plugin,
}

impl Dialect {
    /// Rewrites `fields` into the common dialect, and returns those that it had to drop.
    pub(crate) fn translate(self, fields: &mut Vec<Field>) -> Vec<Unmet> {
        match self {
            Self::Plugin => fields
                .extract_if(.., |field| keys::lookup(&field.key) == Some(Key::Servers))
                .map(|field| Unmet::plugin_servers(&field.key))
                .collect(),
            Self::Factory => {
                for field in fields {
                    if keys::lookup(&field.key) == Some(Key::Restricts(Restriction::Tools))
                        && let Ok(tools) = &mut field.value
                    {
                        expand_factory_categories(tools);
                    }
                }
                Vec::new()
            }
            Self::Common | Self::Copilot | Self::Codex => Vec::new(),
        }
    }
}

fn expand_factory_categories(tools: &mut Value) {
    match tools {
        Value::String(names) => {
            let expanded: Vec<_> = names.split(',').map(expand_factory_category).collect();
            *names = expanded.join(",");
        }
        Value::Array(items) => {
            for item in items {
                expand_factory_categories(item);
            }
        }
        _ => {}
    }
}

/// Only the categories that differ from a tool of the same name need expanding.
fn expand_factory_category(name: &str) -> &str {
    match normalize(name).as_str() {
        "readonly" => "Read, LS, Grep, Glob",
        // `Edit` with a capital is the single tool.
        "edit" if name.trim() != "Edit" => "Create, Edit, ApplyPatch",
        "mcp" => "mcp__*",
        _ => name,
    }
}
