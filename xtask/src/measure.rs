//! Measures what one command costs.
//!
//! A fresh `xtask` process starts the command, since a child inherits its parent's peak memory.

use std::{fs, path::Path, process::Command, time::Instant};

use anyhow::{Context, Result, ensure};
use depute_testkit::World;
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use serde::{Deserialize, Serialize};

pub(crate) const MEBIBYTE: f64 = 1_048_576.0;
/// The bytes in one unit of `ru_maxrss`.
const MAX_RSS_UNIT: f64 = if cfg!(target_os = "macos") {
    1.0
} else {
    1024.0
};
const RUNS_FOR_A_MEDIAN: usize = 5;

/// What a command used.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Cost {
    /// Elapsed time, in seconds.
    pub(crate) wall: f64,
    /// User and system time, in seconds.
    pub(crate) cpu: f64,
    /// Peak resident memory.
    pub(crate) mebibytes: f64,
}

/// Text that a command must print a number of times, so that a run that skips its work can't count.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ExpectedOutput<'a> {
    text: &'a str,
    times: usize,
}

/// Expects a command to print `text` exactly so many times.
pub(crate) fn prints(text: &str, times: usize) -> ExpectedOutput<'_> {
    ExpectedOutput { text, times }
}

/// The `measure` task: runs `command`, and writes its [`Cost`] to the file `report`.
pub(crate) fn run_and_report(report: &Path, command: &[String]) -> Result<()> {
    let (program, arguments) = command.split_first().context("name a command")?;
    let started = Instant::now();
    let status = Command::new(program).args(arguments).status()?;
    let wall = started.elapsed().as_secs_f64();
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    ensure!(status.success(), "{program} ended with {status}");

    let cost = Cost {
        wall,
        cpu: (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6,
        mebibytes: usage.max_rss() as f64 * MAX_RSS_UNIT / MEBIBYTE,
    };
    fs::write(report, serde_json::to_string(&cost)?)?;
    Ok(())
}

/// Measures one run of `command` in `world`.
pub(crate) fn once(world: &World, command: &[&str], expected: ExpectedOutput<'_>) -> Result<Cost> {
    let xtask = std::env::current_exe()?;
    let report = world.root.join("cost");
    let arguments = [&["measure", report.as_str(), "--"], command].concat();
    let output = world
        .command(&xtask.to_string_lossy(), &arguments)
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let ExpectedOutput { text, times } = expected;
    let found = String::from_utf8_lossy(&output.stdout)
        .matches(text)
        .count();
    ensure!(
        found == times,
        "the output has `{text}` {found} times, not {times}"
    );
    Ok(serde_json::from_slice(&fs::read(report)?)?)
}

/// Measures several runs of `command` in `world`, and returns the median of each figure.
pub(crate) fn median(
    world: &World,
    command: &[&str],
    expected: ExpectedOutput<'_>,
) -> Result<Cost> {
    median_of(|| once(world, command, expected))
}

/// The median times of a `small` piece of work, and of one that is ten times as `large`.
///
/// A disk's speed changes from second to second. So the two take turns, and the small one runs ten times in a row, which
/// exposes both for equally long.
pub(crate) fn times_in_turns(
    small: impl Fn() -> Result<Cost>,
    large: impl Fn() -> Result<Cost>,
) -> Result<[f64; 2]> {
    let mut small_times = Vec::new();
    let mut large_times = Vec::new();
    for _ in 0..RUNS_FOR_A_MEDIAN {
        let mut total = 0.0;
        for _ in 0..10 {
            total += small()?.wall;
        }
        small_times.push(total / 10.0);
        large_times.push(large()?.wall);
    }
    Ok([small_times, large_times].map(middle))
}

fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Calls `run` several times, and returns the median of each figure.
pub(crate) fn median_of(run: impl Fn() -> Result<Cost>) -> Result<Cost> {
    let costs: Vec<Cost> = (0..RUNS_FOR_A_MEDIAN)
        .map(|_| run())
        .collect::<Result<_>>()?;
    let median = |figure: fn(&Cost) -> f64| middle(costs.iter().map(figure).collect());
    Ok(Cost {
        wall: median(|cost| cost.wall),
        cpu: median(|cost| cost.cpu),
        mebibytes: median(|cost| cost.mebibytes),
    })
}
