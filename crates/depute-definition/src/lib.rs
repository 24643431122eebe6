#![doc = include_str!("../README.md")]

mod codex;
mod definition;
mod dialect;
mod git_rights;
mod keys;
mod patterns;
mod reading;
mod respelling;
mod restrictions;
mod servers;
mod skill;
mod tool_lists;
mod tool_names;
mod unknown_keys;
mod unmet;
mod values;
mod verdicts;

pub use definition::{Definition, name_key};
pub use depute_frontmatter::{Diagnostic, Severity, Span};
#[doc(hidden)]
pub use dialect::Dialect;
#[doc(hidden)]
pub use keys::own_keys;
pub use reading::{Origin, Reading};
#[doc(hidden)]
pub use respelling::respelled;
pub use skill::SkillHeader;
pub use unmet::Unmet;
