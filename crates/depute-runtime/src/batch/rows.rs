//! A batch's text, read and planned in full before anything runs.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use camino::Utf8PathBuf;
use depute_text::{one_line, suggest};
use depute_types::{Status, Transcript};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::{
    agent::ModelClient,
    error::StartError,
    planning::{Plan, Spawn},
    shared::Shared,
};

const KEYS: [&str; 4] = ["agent", "task", "instructions_file", "id"];
const MAX_FAULTS_TOLD: usize = 20;

/// One line of a batch.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Row {
    /// Its line, from 1.
    pub line: usize,
    /// Its `id`, or `null`.
    pub id: Value,
}

pub(super) enum Job {
    /// A plan, shared by the rows that have the same agent and instructions file, and a task.
    Fresh(Arc<Plan>, String),
    Unfinished(Box<Transcript>),
    /// It completed, but its report may have reached nobody.
    Undelivered(Box<Transcript>),
}

/// Reading this fails where a key is repeated, which a map would pass over.
#[derive(serde::Deserialize)]
#[expect(dead_code)]
struct EachOnce {
    agent: Option<IgnoredAny>,
    task: Option<IgnoredAny>,
    instructions_file: Option<IgnoredAny>,
    id: Option<IgnoredAny>,
}

fn parse(text: &str) -> Result<(Spawn, Value), String> {
    let mut fields: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
        format!(
            "this is not a JSON object on one line: {}",
            error.to_string().replace(" at line 1 column", " at column")
        )
    })?;
    if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
        return Err(format!(
            "`{}` is not a key of a row; {}",
            one_line(key, 100),
            suggest(key, KEYS)
        ));
    }
    serde_json::from_str::<EachOnce>(text).map_err(|_| "a key appears twice")?;
    if fields.get("id").is_some_and(Value::is_f64) {
        return Err("this `id` might not come back as written; put it in quotes".into());
    }
    let mut string = |key: &str| match fields.remove(key).unwrap_or_default() {
        Value::String(text) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
        Value::Null => Ok(None),
        _ => Err(format!("`{key}` must be a string")),
    };
    let mut spawn = Spawn::new(
        string("agent")?.ok_or("`agent` is missing or empty")?,
        string("task")?.ok_or("`task` is missing or empty")?,
    );
    spawn.instructions_file = string("instructions_file")?.map(Into::into);
    Ok((spawn, fields.remove("id").unwrap_or_default()))
}

/// The rows that have something left to do, given the `records` of those that started, by their lines.
pub(super) fn plan(
    session: &Shared,
    text: &str,
    schema: Option<&Value>,
    mut records: BTreeMap<usize, Transcript>,
) -> Result<Vec<(Row, Job)>, StartError> {
    let (agents, moment) = (session.planner.registry.agents(), session.planner.moment());
    let callable = |plan: Plan| {
        ModelClient::open(session, plan.models(), plan.thinking_level).map(|_| Arc::new(plan))
    };
    let mut plans: HashMap<(String, Option<Utf8PathBuf>), Result<Arc<Plan>, String>> =
        HashMap::new();
    let mut row = |line, text| {
        let (mut spawn, id) = parse(text)?;
        let job = match records.remove(&line) {
            Some(record) if record.own.status != Status::Completed => {
                callable(session.planner.resumed(&record.brief))
                    .map_err(|error| error.to_string())?;
                Job::Unfinished(record.into())
            }
            Some(record) if record.delivered => return Ok(None),
            Some(record) => Job::Undelivered(record.into()),
            None => {
                let plan = plans
                    .entry((spawn.agent.clone(), spawn.instructions_file.clone()))
                    .or_insert_with(|| {
                        spawn.output_schema = schema.cloned();
                        session
                            .planner
                            .named(&agents, &spawn, &moment)
                            .and_then(callable)
                            .map_err(|error| error.to_string())
                    });
                Job::Fresh(plan.clone()?, spawn.task)
            }
        };
        Ok::<_, String>(Some((Row { line, id }, job)))
    };
    let (mut rows, mut faults, mut count) = (Vec::new(), String::new(), 0);
    for (line, text) in (1..)
        .zip(text.lines())
        .filter(|(_, text)| !text.trim().is_empty())
    {
        match row(line, text) {
            Ok(row) => rows.extend(row),
            Err(fault) => {
                count += 1;
                faults.extend(
                    (count <= MAX_FAULTS_TOLD).then(|| format!("\n  line {line}: {fault}")),
                );
            }
        }
    }
    faults.extend(
        (count > MAX_FAULTS_TOLD).then(|| format!("\n  and {} more", count - MAX_FAULTS_TOLD)),
    );
    if count == 0 {
        Ok(rows)
    } else {
        Err(StartError::Batch(faults))
    }
}
