//! `runs`.

use std::time::Duration;

use anyhow::Result;
use depute::{
    Host, Project,
    journal::{Prune, Record},
    text::{ago, cut, one_line, quoted},
};

use crate::{
    Exit,
    args::{Cli, RunsArgs},
    commands::record,
    context,
    terminal::{self, count, dollars, inline, quantity},
};

pub(crate) fn runs(cli: &Cli, args: &RunsArgs) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    match (&args.id, args.prune) {
        (Some(id), _) => record::show(cli, project.host(), &project.journal(), id, args.full)?,
        (None, Some(days)) => prune(cli, &project, days, args)?,
        (None, None) => list(cli, &project),
    }
    Ok(Exit::Done)
}

fn prune(cli: &Cli, project: &Project, days: u32, args: &RunsArgs) -> Result<()> {
    let mut how = Prune::default();
    how.age = Duration::from_secs(u64::from(days) * 86_400);
    how.all_projects = args.all_projects;
    how.unapplied = args.unapplied;
    let pruned = project.prune_runs(how)?;
    let kept = match (pruned.kept, days) {
        (0, _) => String::new(),
        (kept, 0) => format!(" Kept {kept} still going."),
        (kept, _) => format!(
            " Kept {kept} newer than {days} days or still going; `--prune 0` removes all that have stopped."
        ),
    };
    let mut text = format!(
        "Removed {}, {} bytes.{kept}",
        count(pruned.removed.len(), "run"),
        quantity(pruned.bytes)
    );
    if !pruned.unapplied.is_empty() {
        let ids = inline(cut(
            &quoted(pruned.unapplied.iter().map(|id| id.as_str())),
            1000,
        ));
        text.push_str(&format!(
            "\nKept {ids}, for work that was never applied; --unapplied removes such runs too."
        ));
    }
    terminal::answer(cli, &pruned, &text);
    Ok(())
}

fn list(cli: &Cli, project: &Project) {
    let (journal, mut reports, mut rows) = (project.journal(), Vec::new(), Vec::new());
    for id in journal.ids() {
        let Ok(Record { root, .. }) = journal
            .read(id.as_str())
            .inspect_err(|error| terminal::warning(&error.to_string()))
        else {
            continue;
        };
        let (report, task) = (root.report(), one_line(&root.brief.task, 50));
        let cells = [
            id.to_string(),
            ago(root.span.0),
            report.agent.clone(),
            report.status.to_string(),
            dollars(report.usage.cost_usd),
            task,
        ];
        rows.push(cells.map(inline));
        reports.push(report);
    }
    match rows.as_slice() {
        _ if cli.json => terminal::print_json(&reports),
        [] => terminal::print("This project has no runs yet. Start one with `depute run PROMPT`."),
        rows => terminal::print(&terminal::table(
            ["ID", "STARTED", "AGENT", "STATUS", "COST", "TASK"],
            rows,
        )),
    }
}
