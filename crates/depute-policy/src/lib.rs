#![doc = include_str!("../README.md")]

pub mod file_calls;
mod grant;
mod model;
mod policy;
mod rules;
mod shell;
mod thinking;

pub use grant::{Access, Grant, GrantRule, Guards};
pub use model::{ModelChoice, ModelChoiceError};
pub use policy::{Choice, Policy, Rule};
pub use rules::{Call, Names, Rules, Ruling};
pub use thinking::ThinkingChoice;
