#![doc = include_str!("../README.md")]

mod definition;
mod git_rights;
mod keys;
mod patterns;
mod reading;
mod restrictions;
mod servers;
mod skill;
mod tool_lists;
mod tool_names;
mod values;
mod verdicts;

pub use definition::{Definition, name_key};
pub use depute_frontmatter::{Diagnostic, Severity, Span};
pub use reading::{Origin, Reading};
pub use skill::SkillHeader;
