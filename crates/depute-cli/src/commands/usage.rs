//! `usage`: where the money went.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use depute::{
    Host,
    host::{Spending, SpendingBy},
    types::Usage,
};

use crate::{
    Exit,
    args::{Cli, Grouping, UsageArgs},
    context,
    terminal::{self, dollars, inline, quantity},
};

pub(crate) fn usage(cli: &Cli, args: &UsageArgs) -> Result<Exit> {
    let host = Host::from_env()?;
    let project = match args.all_projects {
        true => None,
        false => Some(context::project(cli, &host)?),
    };
    let since = args
        .since
        .and_then(|time| SystemTime::now().checked_sub(time));
    let (by, title) = match args.by {
        Grouping::Agent => (SpendingBy::Agent, "AGENT"),
        Grouping::Model => (SpendingBy::Model, "MODEL"),
        Grouping::Day => (SpendingBy::Day, "DAY"),
        Grouping::Project => (SpendingBy::Project, "PROJECT"),
    };
    let root = project.as_ref().map(|project| project.root());
    let spending = host.spending(root, since.unwrap_or(UNIX_EPOCH), by);
    for error in &spending.unread {
        terminal::warning(&format!("a run is not counted: {error}"));
    }
    terminal::answer(cli, &spending, &describe(&spending, title));
    Ok(Exit::Done)
}

fn describe(spending: &Spending, title: &str) -> String {
    if spending.rows.is_empty() {
        return "No request is recorded for that time.".into();
    }
    let mut rows: Vec<_> = spending
        .rows
        .iter()
        .map(|row| cells(&row.name, row.runs, &row.usage, row.known_cost))
        .collect();
    let known_cost = spending.rows.iter().map(|row| row.known_cost).sum();
    rows.push(cells("total", spending.runs, &spending.total, known_cost));
    terminal::table([title, "RUNS", "INPUT", "CACHED", "OUTPUT", "COST"], &rows)
}

fn cells(name: &str, runs: usize, usage: &Usage, known_cost: f64) -> [String; 6] {
    let cost = match usage.cost_usd {
        None if known_cost > 0.0 => format!("at least {}", dollars(Some(known_cost))),
        cost => dollars(cost),
    };
    [
        inline(name),
        runs.to_string(),
        quantity(usage.input_tokens),
        format!("{}%", usage.cached_percent().unwrap_or(0)),
        quantity(usage.output_tokens),
        cost,
    ]
}
