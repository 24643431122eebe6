//! Adds up what the recorded runs have cost.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use camino::Utf8Path;
use depute_journal::{Expense, JournalError};
use depute_types::Usage;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

use crate::Host;

/// What the rows of a [`Spending`] stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpendingBy {
    /// The agent that made the requests. A parent's row leaves out its children.
    Agent,
    /// The model that they went to.
    Model,
    /// The day on which they were made, in this machine's time zone.
    Day,
    /// The project's folder.
    Project,
}

/// Where the money went. Its JSON is what `depute usage --json` prints.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Spending {
    /// The dearest first, or days in their order.
    pub rows: Vec<SpendingRow>,
    /// The sum of the rows.
    pub total: Usage,
    /// How many runs have a part in it.
    #[serde(skip)]
    pub runs: usize,
    /// Why each record that isn't counted couldn't be read.
    #[serde(skip)]
    pub unread: Vec<JournalError>,
}

/// What one agent, model, day or project has used.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SpendingRow {
    /// Its name.
    pub name: String,
    /// How many runs it had a part in.
    pub runs: usize,
    /// Its tokens and their cost.
    pub usage: Usage,
    /// The US dollars of those of its requests that had a price.
    #[serde(skip)]
    pub known_cost: f64,
}

impl Spending {
    /// The sum of the rows, as a row with this `name`.
    pub fn total_row(&self, name: &str) -> SpendingRow {
        SpendingRow {
            name: name.into(),
            runs: self.runs,
            usage: self.total,
            known_cost: self.rows.iter().map(|row| row.known_cost).sum(),
        }
    }
}

impl SpendingRow {
    /// The least that it has cost, if some of its requests had a price and others had none.
    pub fn lower_bound(&self) -> Option<f64> {
        (self.usage.cost_usd.is_none() && self.known_cost > 0.0).then_some(self.known_cost)
    }
}

impl Host {
    /// Adds up the requests that were made from `since` on, in the runs of `project` or, without one, in all runs.
    pub fn spending(
        &self,
        project: Option<&Utf8Path>,
        since: SystemTime,
        by: SpendingBy,
    ) -> Spending {
        let journal = self.journal(project.unwrap_or("".into()));
        let ids = match project {
            Some(_) => journal.ids(),
            None => journal.versions().into_keys().collect(),
        };
        let zone = TimeZone::system();
        let mut spending = Spending::default();
        let mut rows: BTreeMap<String, SpendingRow> = BTreeMap::new();
        for id in ids {
            let expenses = journal.expenses(&id, since).unwrap_or_else(|error| {
                spending.unread.push(error);
                Vec::new()
            });
            spending.runs += usize::from(!expenses.is_empty());
            let mut names_in_run = BTreeSet::new();
            for expense in expenses {
                let name = name_of(&expense, by, &zone);
                let row = rows.entry(name.clone()).or_default();
                row.runs += usize::from(names_in_run.insert(name));
                row.usage += expense.usage;
                row.known_cost += expense.usage.cost_usd.unwrap_or(0.0);
                spending.total += expense.usage;
            }
        }

        let named = rows
            .into_iter()
            .map(|(name, row)| SpendingRow { name, ..row });
        spending.rows = named.collect();
        if by != SpendingBy::Day {
            spending
                .rows
                .sort_by(|a, b| b.known_cost.total_cmp(&a.known_cost));
        }
        spending
    }
}

fn name_of(expense: &Expense, by: SpendingBy, zone: &TimeZone) -> String {
    match by {
        SpendingBy::Agent => expense.agent.clone(),
        SpendingBy::Model => expense.model.to_string(),
        SpendingBy::Project => expense.project.to_string(),
        SpendingBy::Day => {
            let time = Timestamp::try_from(expense.at).unwrap_or(Timestamp::MAX);
            zone.to_datetime(time).date().to_string()
        }
    }
}
