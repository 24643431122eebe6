//! The checks that take a run of their own: a command, and a judge's verdict.

use depute_definition::Definition;
use depute_host::Project;
use depute_journal::Record;
use depute_runtime::{Session, Spawn, blocking};
use depute_types::{Message, Report};
use serde_json::json;

use super::{Trial, on_model};
use crate::{
    CaseError, CaseResult,
    check::Finding,
    judge,
    recording::{self, Verdict},
};

const COMMAND_MILLISECONDS: u64 = 600_000;

impl Trial {
    async fn forget(copy: &Project, report: &Report) -> Result<(), CaseError> {
        let (journal, id) = (copy.journal(), report.id.clone());
        Ok(blocking(move || journal.remove(&id)).await?)
    }

    /// It is an agent's call like any other, so it takes the same approval and is confined alike.
    pub(super) async fn command(&self, copy: &Project, script: &str) -> Result<Finding, CaseError> {
        let call = recording::Call {
            tool: "bash".into(),
            arguments: json!({"command": script, "timeout": COMMAND_MILLISECONDS}),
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
        let (replies, read_only) = (
            [(recording::FIRST.into(), replies)].into(),
            self.options.read_only,
        );
        let plan = |session: &Session| {
            session.plan_definition(&Definition::new("command", ""), &Spawn::default())
        };
        let (report, record) = self
            .execute(
                copy,
                Some(replies),
                move |it| it.read_only(read_only),
                script.into(),
                plan,
            )
            .await?;
        Self::forget(copy, &report).await?;
        let result = record.root.messages.iter().find_map(|it| {
            if let Message::Results(results) = &**it {
                results.first()
            } else {
                None
            }
        });
        let tail =
            |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(600))..].to_owned();
        Ok(result.map_or((false, "it was stopped".into()), |result| {
            (!result.is_error, tail(&result.text))
        }))
    }

    pub(super) async fn judge(
        &self,
        copy: &Project,
        statement: &str,
        (run, record): (&Report, &Record),
        result: &mut CaseResult,
    ) -> Result<Verdict, CaseError> {
        let (record, project) = (record.clone(), copy.clone());
        let diffs = blocking(move || record.diffs().map(|diffs| project.masked(diffs))).await?;
        let diff = String::from_iter(diffs.into_iter().map(|file| file.diff));
        let mut spawn = on_model(copy.host().session_model().cloned().or(self.model.clone()));
        spawn.model = self.options.judge_model.clone().or(spawn.model);
        let (task, plan) = (
            judge::task(statement, [&self.case.task, &run.answer, &diff]),
            move |it: &Session| it.plan_definition(&judge::definition(), &spawn),
        );
        let (report, _) = self
            .execute(copy, None, |builder| builder, task, plan)
            .await?;
        Self::forget(copy, &report).await?;
        result.usage += report.usage;
        result.judging += report.usage.cost_usd.unwrap_or(0.0);
        Ok(report.error.map_or_else(
            || judge::verdict(&report.answer),
            |error| Verdict {
                passed: false,
                why: format!("the judge failed: {error}"),
            },
        ))
    }
}
