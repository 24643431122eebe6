//! The subcommands. Each prints its result, and returns the exit code.

pub(crate) mod batch;
pub(crate) mod changes;
pub(crate) mod check;
pub(crate) mod config;
pub(crate) mod explain;
mod import;
pub(crate) mod list;
pub(crate) mod login;
pub(crate) mod manage;
pub(crate) mod models;
mod record;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod serve;
pub(crate) mod servers;
mod setup_table;
pub(crate) mod skills;
pub(crate) mod steer;
pub(crate) mod test;
pub(crate) mod trust;
pub(crate) mod usage;
pub(crate) mod workflow;
