//! What one command costs. A fresh process starts it, since a child inherits its parent's peak memory.

use std::{fs, path::Path, process::Command, time::Instant};

use anyhow::{Context, Result, ensure};
use depute_testkit::World;
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) wall: f64,
    pub(crate) cpu: f64,
    pub(crate) mebibytes: f64,
}

pub(crate) fn wrap(report: &Path, command: &[String]) -> Result<()> {
    let (program, arguments) = command.split_first().context("name a command")?;
    let started = Instant::now();
    let status = Command::new(program).args(arguments).status()?;
    let (wall, used) = (
        started.elapsed().as_secs_f64(),
        getrusage(UsageWho::RUSAGE_CHILDREN)?,
    );
    ensure!(status.success(), "{program} ended with {status}");
    let cpu = (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6;
    let bytes = used.max_rss() as f64
        * if cfg!(target_os = "macos") {
            1.0
        } else {
            1024.0
        };
    Ok(fs::write(
        report,
        serde_json::to_string(&[wall, cpu, bytes / 1_048_576.0])?,
    )?)
}

/// One run, whose output must hold `proof` so many times, so that a run that skipped its work can't count.
pub(crate) fn once(world: &World, command: &[&str], (proof, times): (&str, usize)) -> Result<Cost> {
    let (xtask, report) = (std::env::current_exe()?, world.root.join("cost"));
    let output = world
        .command(
            &xtask.to_string_lossy(),
            &[&["measure", report.as_str(), "--"], command].concat(),
        )
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let found = String::from_utf8_lossy(&output.stdout)
        .matches(proof)
        .count();
    ensure!(
        found == times,
        "the output has `{proof}` {found} times, not {times}"
    );
    let [wall, cpu, mebibytes] = serde_json::from_slice(&fs::read(report)?)?;
    Ok(Cost {
        wall,
        cpu,
        mebibytes,
    })
}

/// Each figure's median over five runs.
pub(crate) fn median(world: &World, command: &[&str], proof: (&str, usize)) -> Result<Cost> {
    median_of(|| once(world, command, proof))
}

pub(crate) fn median_of(run: impl Fn() -> Result<Cost>) -> Result<Cost> {
    let costs = (0..5).map(|_| run()).collect::<Result<Vec<_>>>()?;
    let of = |figure: fn(&Cost) -> f64| {
        let mut values = Vec::from_iter(costs.iter().map(figure));
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    Ok(Cost {
        wall: of(|cost| cost.wall),
        cpu: of(|cost| cost.cpu),
        mebibytes: of(|cost| cost.mebibytes),
    })
}
