//! `usage`: where the money went.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use depute::{
    Host,
    host::{Spending, SpendingBy, SpendingRow},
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
    let mut rows: Vec<_> = spending.rows.iter().map(cells).collect();
    rows.push(cells(&spending.total_row("total")));
    terminal::table([title, "RUNS", "INPUT", "CACHED", "OUTPUT", "COST"], &rows)
}

fn cells(row: &SpendingRow) -> [String; 6] {
    let usage = &row.usage;
    let cost = match row.lower_bound() {
        Some(bound) => format!("at least {}", dollars(Some(bound))),
        None => dollars(usage.cost_usd),
    };
    [
        inline(&row.name),
        row.runs.to_string(),
        quantity(usage.input_tokens),
        format!("{}%", usage.cached_percent().unwrap_or(0)),
        quantity(usage.output_tokens),
        cost,
    ]
}
