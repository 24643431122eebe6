//! Evaluates the checks of a case whose run has ended.

use depute_host::Project;
use depute_policy::Rules;
use depute_types::Status;

use super::running::{Ended, Trial, placeholders};
use crate::{
    CaseError, CaseResult, CaseStatus, check::CheckKind, evidence::Evidence, recording::Recording,
    results::Finding,
};

impl Trial {
    /// Gives a result with the outcome of each check, and adds each new verdict of the judge to `recording`.
    pub(super) async fn evaluate(
        &self,
        copy: &Project,
        ended: &Ended,
        recording: &mut Recording,
    ) -> Result<CaseResult, CaseError> {
        let report = &ended.report;
        let mut result = CaseResult::new(&self.case.name, CaseStatus::Failed);
        result.model = Some(recording.model.clone());
        result.trials = 1;

        let tools = copy.host().tool_specs();
        let evidence = Evidence {
            report,
            transcript: &ended.record.root,
            cost: recording.cost_usd,
            rules: Rules::new(copy.root(), copy.host().environment().home()),
            tools: &tools,
        };
        for check in &self.case.checks {
            let finding = match &check.kind {
                CheckKind::Assertion(assertion) => evidence.evaluate(assertion),
                _ if report.status != Status::Completed => {
                    Finding::failed("not tried, since the run did not complete")
                }
                CheckKind::Command(script) => self.run_command(copy, script).await?,
                CheckKind::Judge(statement) => {
                    if !recording.verdicts.contains_key(statement) {
                        let diffs = ended.diffs.as_deref().unwrap_or_default();
                        let mut verdict = self
                            .ask_judge(copy, statement, report, diffs, &mut result)
                            .await?;
                        verdict.why = placeholders(copy, report).insert(&verdict.why, copy);
                        recording.verdicts.insert(statement.clone(), verdict);
                    }
                    let verdict = &recording.verdicts[statement];
                    Finding::new(verdict.passed, &verdict.why)
                }
            };
            result.push_check(&check.text, finding);
        }
        if let Some(error) = &report.error {
            let detail = format!("it ended as {}: {error}", report.status);
            result.push_check("completed", Finding::failed(detail));
        }
        Ok(result)
    }
}
