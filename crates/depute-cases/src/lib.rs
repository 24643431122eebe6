#![doc = include_str!("../README.md")]

mod case;
mod check;
mod comparable;
mod context;
mod discovery;
mod error;
mod evidence;
mod files;
mod freshness;
mod from_run;
mod inputs;
mod judge;
mod junit;
mod keys;
mod observation;
mod options;
mod order;
mod placeholders;
mod recording;
mod replay;
mod results;
mod scratch;
mod seen;
mod suite;
mod template;
mod transcript;
mod trial;

pub use case::MAIN_AGENT;
pub use error::CaseError;
pub use freshness::Fingerprint;
pub use from_run::from_run;
pub use options::{Mode, Options};
pub use results::{CaseResult, CaseStatus, CheckResult, ModelResult, Results};
pub use suite::Suite;
