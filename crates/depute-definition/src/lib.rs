#![doc = include_str!("../README.md")]

mod codex;
mod definition;
mod dialect;
mod draft;
mod git_access;
mod hooks;
mod keys;
mod missing_tools;
mod opencode;
mod origin;
mod patterns;
mod reading;
mod respell;
mod restrictions;
mod servers;
mod shell_quoting;
mod skill;
mod template;
mod tool_lists;
mod tool_names;
mod unknown_keys;
mod unmet;
mod values;
mod verdicts;
mod words;

pub use definition::{Definition, name_key};
pub use depute_frontmatter::{Diagnostic, Severity, Span};
pub use dialect::Dialect;
pub use keys::own_keys;
pub use origin::Origin;
pub use reading::Reading;
pub use respell::respelled;
pub use skill::{GeminiCommand, SkillHeader};
pub use template::{Part, Syntax, Values};
pub use unmet::Unmet;
