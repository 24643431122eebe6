//! How the work at a node ends, whether that is an agent's or a workflow's.

use depute_types::{Report, Status};

use super::{journal_queue::OwnedStep, live_agents::Stopper, node::Node};
use crate::run_error::RunError;

impl Node {
    /// If the agent alone was stopped, or reached its own limit on cost, this says so. Its parent then carries on.
    pub(crate) fn explain_stop(
        &self,
        outcome: Result<(), RunError>,
    ) -> (Result<(), RunError>, bool) {
        let Err(mut error) = outcome else {
            return (outcome, false);
        };
        let is_nested = self
            .id()
            .lineage()
            .is_some_and(|(parent, _)| parent.path().is_some());
        let is_alone = match (error.status, self.stopper()) {
            (Status::Cancelled, Some(stopper)) => {
                error.reason = match stopper {
                    Stopper::User => "the user stopped it".into(),
                    Stopper::Parent => "the agent that spawned it stopped it".into(),
                };
                true
            }
            (Status::Cancelled, None) if is_nested => {
                error.reason = "it was stopped with an agent above it".into();
                false
            }
            (Status::Budget, _) => self.budget.as_ref().is_some_and(|budget| budget.is_spent()),
            _ => false,
        };
        (Err(error), is_alone && !self.is_root())
    }

    /// Gives the report the status and the reason of a failure.
    pub(crate) fn apply_outcome(&self, report: &mut Report, outcome: Result<(), RunError>) {
        if let Err(error) = outcome {
            report.status = error.status;
            report.error = Some(self.secrets().mask(&error.reason).into_owned());
        }
    }

    /// Completes a report with the node's warnings and its children's reports, and waits until it is in the record.
    pub(crate) async fn record_report(&self, mut report: Report, children: Vec<Report>) -> Report {
        report.label.clone_from(&self.placement.label);
        if self.is_root() {
            report
                .changed_files
                .extend(self.supervisor().run_context.changed_files());
        }
        report.warnings = self.warnings();
        for child in children {
            report.adopt(child);
        }

        self.record(|| OwnedStep::Finished(Box::new(report.clone())));
        let recorded = self.flush_record().await;
        self.apply_outcome(&mut report, recorded);
        report
    }
}
