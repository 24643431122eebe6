//! The checks that take a run of their own: a command, and a judge's verdict.

use std::sync::Arc;

use depute_definition::Definition;
use depute_host::Project;
use depute_journal::FileDiff;
use depute_runtime::{SessionBuilder, Spawn};
use depute_types::Report;
use serde_json::json;

use super::running::{Trial, remove_record};
use crate::{
    CaseError, CaseResult, judge,
    recording::{self, Recording, Verdict},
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
        let recording = Arc::new(Recording::of_replies(replies));
        let read_only = self.options.read_only;
        let start = move |builder: SessionBuilder| {
            let session = builder.read_only(read_only).build();
            let plan =
                session.plan_definition(&Definition::new("command", ""), &Spawn::default())?;
            session.start(plan, "Run the command.")
        };
        let (report, record) = self.execute(copy, Some(recording), start).await?;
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
        diffs: &[FileDiff],
        result: &mut CaseResult,
    ) -> Result<Verdict, CaseError> {
        let task = match judge::prompt(statement, &self.case.task, &run.answer, diffs) {
            Ok(task) => task,
            Err(why) => return Ok(Verdict { passed: false, why }),
        };
        let default_model = copy.host().session_model().or(self.model.as_ref());
        let mut spawn = Spawn::default();
        spawn.model = self
            .options
            .judge_model
            .clone()
            .or(default_model.map(ToString::to_string));
        let start = move |builder: SessionBuilder| {
            let session = builder.build();
            session.start(
                session.plan_definition(&judge::definition(), &spawn)?,
                &task,
            )
        };
        let (report, _) = self.execute(copy, None, start).await?;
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
