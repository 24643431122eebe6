//! The checks that take a run of their own: a command, and a judge's verdict.

use depute_definition::Definition;
use depute_host::Project;
use depute_journal::Record;
use depute_runtime::{Session, Spawn, blocking};
use depute_types::Report;
use serde_json::json;

use super::{Trial, remove_record};
use crate::{
    CaseError, CaseResult, judge,
    recording::{self, Verdict},
    results::Finding,
    transcript,
};

const COMMAND_TIMEOUT_MS: u64 = 600_000;
/// How much of the end of a command's output is shown.
const OUTPUT_TAIL_BYTES: usize = 600;

impl Trial {
    /// Runs a script as the `bash` call of a replayed agent, so that it takes the same approval and is
    /// confined like any other.
    pub(super) async fn run_command(
        &self,
        copy: &Project,
        script: &str,
    ) -> Result<Finding, CaseError> {
        let call = recording::Call {
            tool: "bash".into(),
            arguments: json!({"command": script, "timeout": COMMAND_TIMEOUT_MS}),
            failed: false,
        };
        let replies = vec![
            recording::Reply {
                text: Vec::new(),
                calls: vec![call],
            },
            recording::Reply {
                text: vec!["Done.".into()],
                calls: Vec::new(),
            },
        ];
        let replies = [(recording::ROOT_AGENT_KEY.into(), replies)].into();
        let read_only = self.options.read_only;
        let plan = |session: &Session| {
            session.plan_definition(&Definition::new("command", ""), &Spawn::default())
        };
        let (report, record) = self
            .execute(
                copy,
                Some(replies),
                move |builder| builder.read_only(read_only),
                script.into(),
                plan,
            )
            .await?;
        remove_record(copy, &report).await?;
        let Some(result) = transcript::results(&record.root).next() else {
            return Ok(Finding::failed("it was stopped"));
        };
        let output = &result.text;
        let start = output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_TAIL_BYTES));
        Ok(Finding::new(!result.is_error, &output[start..]))
    }

    /// Asks a model whether `statement` is true of a run, and adds what that cost to `result`.
    pub(super) async fn ask_judge(
        &self,
        copy: &Project,
        statement: &str,
        run: &Report,
        record: &Record,
        result: &mut CaseResult,
    ) -> Result<Verdict, CaseError> {
        let record = record.clone();
        let project = copy.clone();
        let diffs = blocking(move || record.diffs().map(|diffs| project.masked(diffs))).await?;
        let diff: String = diffs.into_iter().map(|file| file.diff).collect();
        let default_model = copy.host().session_model().or(self.model.as_ref());
        let mut spawn = Spawn::default();
        spawn.model = self
            .options
            .judge_model
            .clone()
            .or(default_model.map(ToString::to_string));
        let task = judge::prompt(statement, &self.case.task, &run.answer, &diff);
        let plan = move |session: &Session| session.plan_definition(&judge::definition(), &spawn);
        let (report, _) = self
            .execute(copy, None, |builder| builder, task, plan)
            .await?;
        remove_record(copy, &report).await?;
        result.usage += report.usage;
        result.judge_cost += report.usage.cost_usd.unwrap_or(0.0);
        Ok(report.error.map_or_else(
            || judge::parse_verdict(&report.answer),
            |error| Verdict {
                passed: false,
                why: format!("the judge failed: {error}"),
            },
        ))
    }
}
