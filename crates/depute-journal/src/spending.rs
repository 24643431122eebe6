//! Reads from a record only what its requests cost.

use std::{collections::HashMap, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{ModelRef, RunId, Usage};
use serde::Deserialize;

use crate::{JournalError, format, lines::Lines};

/// What one attempt at a request used.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Expense {
    /// The name of the agent that made it.
    pub agent: String,
    /// The model that it went to.
    pub model: ModelRef,
    /// The run's project at that time.
    pub project: Utf8PathBuf,
    /// When it ended.
    pub at: SystemTime,
    /// Its tokens and their cost.
    pub usage: Usage,
}

/// The few keys of a line that matter here. Skipping the others spares the copying of every message.
#[derive(Deserialize)]
struct ExpenseLine {
    run: RunId,
    at: u64,
    #[serde(rename = "type")]
    kind: String,
    agent: Option<String>,
    project: Option<Utf8PathBuf>,
    model: Option<ModelRef>,
    tokens: Option<[u64; 5]>,
    cost: Option<f64>,
    format: Option<u64>,
}

/// Every expense in the record in a run's `folder`, in order.
pub(crate) fn read(folder: &Utf8Path) -> Result<Vec<Expense>, JournalError> {
    let (header, mut lines) = Lines::open(folder)?;
    let mut project = header.project;
    let mut names = HashMap::new();
    let mut expenses = Vec::new();
    while let Some(line) = lines.next::<ExpenseLine>()? {
        match &*line.kind {
            "started" => names.extend(line.agent.map(|name| (line.run, name))),
            "moved" => project = line.project.unwrap_or(project),
            "upgraded" => lines.expect_format(line.format.unwrap_or_default())?,
            "used" => {
                let (Some(agent), Some(model), Some(tokens)) =
                    (names.get(&line.run), line.model, line.tokens)
                else {
                    return Err(lines.damaged());
                };
                expenses.push(Expense {
                    agent: agent.clone(),
                    model,
                    project: project.clone(),
                    at: format::time(line.at),
                    usage: format::usage(tokens, line.cost),
                });
            }
            _ => {}
        }
    }
    Ok(expenses)
}
