//! What came of one of a script's calls.

use depute_types::{CommandResult, Report, RunId, Status, Usage};
use serde_json::{Value, json};

use crate::schema;

pub(super) struct Outcome {
    /// The value that the call gives, or the message that it throws.
    pub(super) result: Result<Value, String>,
    /// What its agent has used.
    pub(super) usage: Usage,
    /// Whether its agent ended without a result.
    pub(super) has_failed: bool,
    /// Its agent, if that completed with a change that the project lacks.
    pub(super) unmerged: Option<RunId>,
    /// What the record is to say once the script gets the result.
    pub(super) to_record: Option<(usize, Option<CommandResult>)>,
}

impl Outcome {
    pub(super) fn of(result: Result<Value, String>) -> Self {
        Self {
            result,
            usage: Usage::default(),
            has_failed: false,
            unmerged: None,
            to_record: None,
        }
    }

    pub(super) fn throwing(message: impl ToString) -> Self {
        Self::of(Err(message.to_string()))
    }

    /// The outcome of an agent that has ended for good.
    pub(super) fn of_agent(report: &Report) -> Self {
        let result = match (report.status, &report.output, &report.error) {
            (Status::Completed, Some(output), _) => Ok(output.clone()),
            (Status::Completed, None, _) => Ok(report.answer.as_str().into()),
            (_, _, Some(error)) if error.starts_with(schema::NEVER_FITTED) => {
                Err(format!("the agent {} failed: {error}", report.id))
            }
            _ => Ok(Value::Null),
        };
        let is_unmerged = report.status == Status::Completed && !report.is_success();
        Self {
            unmerged: is_unmerged.then(|| report.id.clone()),
            usage: report.usage,
            has_failed: report.status != Status::Completed,
            ..Self::of(result)
        }
    }

    pub(super) fn of_command(result: &CommandResult) -> Self {
        Self::of(Ok(json!(result)))
    }

    /// Has this outcome recorded, as that of the call at position `index`, when the script receives it.
    pub(super) fn recorded_on_delivery(
        mut self,
        index: usize,
        result: Option<CommandResult>,
    ) -> Self {
        self.to_record = Some((index, result));
        self
    }
}
