//! `runs`.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use depute::{
    Host, Project,
    host::{AgentView, Detail},
    journal::{Prune, Pruned},
    text::{ago, cut, one_line, quoted},
    types::{Report, Status},
};
use serde::Serialize;

use crate::{
    Exit,
    args::{Cli, RunsArgs},
    commands::record,
    context,
    terminal::{self, count, dollars, inline, quantity},
};

const SECONDS_IN_A_DAY: u64 = 86_400;

pub(crate) fn runs(cli: &Cli, args: &RunsArgs) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    match (&args.id, args.prune) {
        (Some(id), _) => record::show(cli, &project, id, args.full)?,
        (None, Some(days)) => prune(cli, &project, days, args)?,
        (None, None) => list(cli, &project),
    }
    Ok(Exit::Done)
}

fn prune(cli: &Cli, project: &Project, days: u32, args: &RunsArgs) -> Result<()> {
    let options = Prune {
        age: Duration::from_secs(u64::from(days) * SECONDS_IN_A_DAY),
        all_projects: args.all_projects,
        unapplied: args.unapplied,
    };
    let pruned = project.prune_runs(options)?;
    terminal::answer(cli, &pruned, &describe_pruned(&pruned, days));
    Ok(())
}

fn describe_pruned(pruned: &Pruned, days: u32) -> String {
    let removed = count(pruned.removed.len(), "run");
    let mut text = format!("Removed {removed}, {} bytes.", quantity(pruned.bytes));
    match (pruned.kept, days) {
        (0, _) => {}
        (kept, 0) => text.push_str(&format!(" Kept {kept} still going.")),
        (kept, _) => text.push_str(&format!(
            " Kept {kept} newer than {days} days or still going; `--prune 0` removes all that have stopped."
        )),
    }
    if !pruned.unapplied.is_empty() {
        let ids = quoted(pruned.unapplied.iter().map(|id| id.as_str()));
        let ids = inline(cut(&ids, 1000));
        text.push_str(&format!(
            "\nKept {ids}, for work that was never applied; --unapplied removes such runs too."
        ));
    }
    text
}

/// A run, as `runs --json` lists it.
#[derive(Serialize)]
struct ListedRun {
    #[serde(flatten)]
    report: Report,
    task: String,
    started_at: String,
    /// It is `None` while the run is going.
    ended_at: Option<String>,
}

impl ListedRun {
    fn new(report: Report, root: &AgentView) -> Self {
        let text = |time: SystemTime| {
            // A damaged record may hold a time past the last one that the format can write.
            let time = time.min(SystemTime::now());
            humantime::format_rfc3339_millis(time).to_string()
        };
        Self {
            task: root.task.clone(),
            started_at: text(root.started),
            ended_at: (report.status != Status::Running).then(|| text(root.last_active)),
            report,
        }
    }
}

fn list(cli: &Cli, project: &Project) {
    let mut reports = Vec::new();
    let mut rows = Vec::new();
    for id in project.journal().ids() {
        match project.read_run(id.as_str(), Detail::Answers) {
            Ok(run) if cli.json => {
                let report = run.view().report(run.root());
                reports.extend(report.map(|report| ListedRun::new(report, run.root())));
            }
            Ok(run) => rows.push(row(run.root())),
            Err(error) => terminal::warning(&error.to_string()),
        }
    }
    if cli.json {
        terminal::print_json(&reports);
    } else if rows.is_empty() {
        terminal::print("This project has no runs yet. Start one with `depute run PROMPT`.");
    } else {
        let titles = ["ID", "STARTED", "AGENT", "STATUS", "COST", "TASK"];
        terminal::print(&terminal::table(titles, &rows));
    }
}

fn row(root: &AgentView) -> [String; 6] {
    let cells = [
        root.id.to_string(),
        ago(root.started),
        root.name.clone(),
        root.status.to_string(),
        dollars(root.usage.cost_usd),
        one_line(&root.task, 50),
    ];
    cells.map(inline)
}
