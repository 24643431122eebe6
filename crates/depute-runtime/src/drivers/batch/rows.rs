//! A batch's text, read and planned in full before anything runs.

use std::{collections::BTreeMap, sync::Arc};

use depute_text::{one_line, suggest};
use depute_types::{Status, Transcript};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::{
    jobs::{FreshJob, Job, JobPlanner, check_model},
    plan::Spawn,
    session_state::SessionState,
    start_error::{RowFault, StartError},
};

const KEYS: [&str; 7] = [
    "agent",
    "task",
    "instructions_file",
    "id",
    "model",
    "label",
    "verify",
];

/// One line of a batch.
#[derive(Debug, Clone)]
pub struct Row {
    /// Its line, from 1.
    pub line: usize,
    /// Its `id`, or `null`.
    pub id: Value,
}

pub(super) struct PlannedRow {
    pub(super) row: Row,
    pub(super) remainder: Remainder,
}

/// What is left to do for a row.
pub(super) enum Remainder {
    Job(Job),
    /// It completed, but its report may have reached nobody.
    Delivery(Box<Transcript>),
}

/// Why a line can't be run.
#[derive(Debug, thiserror::Error)]
enum RowError {
    #[error("this is not a JSON object on one line: {}", .0.to_string().replace(" at line 1 column", " at column"))]
    NotAnObject(serde_json::Error),
    #[error("`{}` is not a key of a row; {}", one_line(.0, 100), suggest(.0, KEYS))]
    UnknownKey(String),
    #[error("a key appears twice")]
    RepeatedKey,
    #[error("this `id` might not come back as written; put it in quotes")]
    InexactId,
    #[error("`{0}` must be a string")]
    NotAString(&'static str),
    #[error("`{0}` is missing or empty")]
    Missing(&'static str),
    #[error(transparent)]
    Start(Arc<StartError>),
}

/// Deserialising this fails where a key is repeated, which a map would ignore.
#[derive(serde::Deserialize)]
#[expect(dead_code)]
struct UniqueKeys {
    agent: Option<IgnoredAny>,
    task: Option<IgnoredAny>,
    instructions_file: Option<IgnoredAny>,
    id: Option<IgnoredAny>,
    model: Option<IgnoredAny>,
    label: Option<IgnoredAny>,
    verify: Option<IgnoredAny>,
}

/// What one line asks for.
struct Fields {
    /// It has no task, so that rows can share its plan.
    spawn: Spawn,
    task: String,
    id: Value,
    label: Option<String>,
    verify: Option<String>,
}

fn parse(text: &str) -> Result<Fields, RowError> {
    let mut fields: Map<String, Value> =
        serde_json::from_str(text).map_err(RowError::NotAnObject)?;
    if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
        return Err(RowError::UnknownKey(key.clone()));
    }
    serde_json::from_str::<UniqueKeys>(text).map_err(|_| RowError::RepeatedKey)?;
    let id = fields.remove("id").unwrap_or_default();
    if id.is_f64() {
        return Err(RowError::InexactId);
    }

    let mut take_string = |key: &'static str| match fields.remove(key).unwrap_or_default() {
        Value::String(text) if !text.trim().is_empty() => Ok(Some(text)),
        Value::String(_) | Value::Null => Ok(None),
        _ => Err(RowError::NotAString(key)),
    };
    let agent = take_string("agent")?.ok_or(RowError::Missing("agent"))?;
    let task = take_string("task")?.ok_or(RowError::Missing("task"))?;
    let mut spawn = Spawn::new(agent, "");
    spawn.instructions_file = take_string("instructions_file")?.map(Into::into);
    spawn.model = take_string("model")?;
    Ok(Fields {
        spawn,
        task,
        id,
        label: take_string("label")?,
        verify: take_string("verify")?,
    })
}

/// Plans the rows that have something left to do. `records` has those that started before a resume, by their lines.
pub(super) fn plan(
    session: &Arc<SessionState>,
    text: &str,
    schema: Option<&Value>,
    mut records: BTreeMap<usize, Transcript>,
) -> Result<Vec<PlannedRow>, StartError> {
    let mut planner = RowPlanner {
        session,
        jobs: JobPlanner::new(session.clone()),
        schema,
    };
    let mut rows = Vec::new();
    let mut faults = Vec::new();
    for (line, text) in (1..)
        .zip(text.lines())
        .filter(|(_, text)| !text.trim().is_empty())
    {
        match planner.plan_row(line, text, records.remove(&line)) {
            Ok(row) => rows.extend(row),
            Err(error) => faults.push(RowFault {
                line,
                message: error.to_string(),
            }),
        }
    }
    if faults.is_empty() {
        Ok(rows)
    } else {
        Err(StartError::Batch(faults))
    }
}

struct RowPlanner<'a> {
    session: &'a SessionState,
    jobs: JobPlanner,
    schema: Option<&'a Value>,
}

impl RowPlanner<'_> {
    /// It gives `None` for a row that has completed and was delivered.
    fn plan_row(
        &mut self,
        line: usize,
        text: &str,
        record: Option<Transcript>,
    ) -> Result<Option<PlannedRow>, RowError> {
        let mut fields = parse(text)?;
        let remainder = match record {
            None => {
                fields.spawn.output_schema = self.schema.cloned();
                Remainder::Job(Job::Fresh(FreshJob {
                    plan: self.jobs.plan(&fields.spawn).map_err(RowError::Start)?,
                    task: fields.task,
                    label: fields.label,
                    verify: fields.verify,
                }))
            }
            Some(record) if record.own.status != Status::Completed => {
                let plan = self.session.planner.plan_resumed(&record.brief);
                check_model(self.session, &plan)
                    .map_err(|error| RowError::Start(Arc::new(error)))?;
                Remainder::Job(Job::Unfinished(Box::new(record)))
            }
            Some(record) if record.delivered => return Ok(None),
            Some(record) => Remainder::Delivery(Box::new(record)),
        };
        let row = Row {
            line,
            id: fields.id,
        };
        Ok(Some(PlannedRow { row, remainder }))
    }
}
