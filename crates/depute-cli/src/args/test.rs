//! The arguments of `depute test`.

use std::num::NonZeroU32;

use camino::Utf8PathBuf;
use clap::{ArgGroup, Args};

use super::GuardArgs;

#[derive(Args)]
#[command(group = ArgGroup::new("with_model").args(["record", "live"]))]
pub(crate) struct TestArgs {
    /// Cases, or folders of them [default: all]
    #[arg(value_name = "NAME")]
    pub(crate) names: Vec<String>,
    /// Run live the cases whose recording is missing or stale, and save each that passes
    #[arg(long)]
    pub(crate) record: bool,
    /// Run live, and save nothing
    #[arg(long)]
    pub(crate) live: bool,
    /// With --live, run each case so many times
    #[arg(long, value_name = "N", requires = "live", conflicts_with = "record")]
    pub(crate) trials: Option<NonZeroU32>,
    /// Run the agents on this model; with --live, repeat it to compare models
    #[arg(long = "model", value_name = "MODEL", requires = "with_model")]
    pub(crate) models: Vec<String>,
    /// The judge's model [default: the session model]
    #[arg(long, value_name = "MODEL")]
    pub(crate) judge_model: Option<String>,
    /// Make the case NAME and its recording from this run, or `last`
    #[arg(long, value_name = "RUN", conflicts_with = "with_model")]
    pub(crate) from: Option<String>,
    /// Write the results there too, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<Utf8PathBuf>,
    #[command(flatten)]
    pub(crate) guards: GuardArgs,
}
