//! Measures a release build against scripted models. `docs/performance.md` has the current figures.

mod bills;
mod commands;
mod copies;
mod figure;
mod files;
mod runs;
mod scripts;

use anyhow::{Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use xshell::Shell;

use self::figure::Figure;
use crate::workspace;

/// A benchmark takes the path of the `depute` binary.
type Benchmark = fn(&str) -> Result<Vec<Figure>>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("bill", bills::bill),
    ("children", runs::children),
    ("background", runs::background),
    ("turns", runs::turns),
    ("chat", runs::chat),
    ("cases", runs::cases),
    ("stream", runs::stream),
    ("search", files::search),
    ("list", files::list),
    ("batch", runs::batch),
    ("workflow", runs::workflow),
    ("throttle", runs::throttle),
    ("guards", files::guards),
    ("confinement", commands::confinement),
    ("noticing", copies::noticing),
    ("isolation", copies::isolation),
    ("undo", files::undo),
    ("record", files::record),
    ("roster", files::roster),
];

/// Runs the benchmarks that are named, or all if none is, and fails if a figure misses its target.
pub(crate) fn run(sh: &Shell, names: &[String]) -> Result<()> {
    let known: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    ensure!(
        names.iter().all(|name| known.contains(&name.as_str())),
        "the benchmarks are {}",
        known.join(", ")
    );
    let depute = workspace::build_depute(sh, "release")?;
    // The scripted server holds a connection for each child.
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(4096)), hard)?;

    let mut missed = 0;
    for (name, benchmark) in BENCHMARKS {
        if !names.is_empty() && !names.iter().any(|wanted| wanted == name) {
            continue;
        }
        for figure in benchmark(&depute.to_string_lossy())? {
            let Figure {
                label,
                value,
                limit,
            } = &figure;
            print!("{name:9} {label}: {value:.2} (at most {limit})");
            if figure.misses_its_target() {
                missed += 1;
                print!(" MISSED");
            }
            println!();
        }
    }
    ensure!(missed == 0, "{missed} figures missed their targets");
    Ok(())
}
