//! Runs the commands that must pass before an agent's answer counts.

use depute_types::{EventKind, Restrictions, Verification};

use crate::{
    copies::{Harvester, Isolated},
    dispatch::{Check, CheckOutcome, Dispatcher, ending_of},
    prompts,
    run_error::RunError,
    supervisor::{Node, OwnedStep},
};

const MAX_ATTEMPTS: u32 = 3;

pub(super) struct Verifier {
    checks: Vec<Check>,
    /// Whether the checks run even if the agent has left its private copy as it was.
    checks_unchanged_copy: bool,
    /// What came of the latest attempt.
    pub(super) outcome: Option<Verification>,
    /// How many answers to the current task have failed.
    failures: u32,
}

impl Verifier {
    /// The user's command is for the agents that a person started, and for those with a private copy of their own.
    pub(super) fn new(node: &Node, restrictions: &Restrictions, has_own_copy: bool) -> Self {
        let is_started_by_person = node.is_started_by_person();
        let users_command = node
            .planner()
            .verify
            .as_ref()
            .filter(|_| is_started_by_person || has_own_copy);

        let mut checks = Vec::new();
        for command in restrictions.verify() {
            if Some(command) != users_command {
                checks.push(Check {
                    command: command.clone(),
                    is_users: false,
                });
            }
        }
        if let Some(command) = users_command {
            checks.push(Check {
                command: command.clone(),
                is_users: true,
            });
        }
        Self {
            checks,
            checks_unchanged_copy: is_started_by_person,
            outcome: None,
            failures: 0,
        }
    }

    pub(super) fn has_checks(&self) -> bool {
        !self.checks.is_empty()
    }

    /// Takes over a record's outcome. Its failures still count for an agent that was stopped between two attempts.
    pub(super) fn restore(&mut self, outcome: Option<Verification>) {
        if let Some(outcome) = &outcome
            && !outcome.passed
            && outcome.attempts < MAX_ATTEMPTS
        {
            self.failures = outcome.attempts;
        }
        self.outcome = outcome;
    }

    /// Checks an answer. If a command fails, this gives the message for the agent, and after the last attempt it fails.
    pub(super) async fn check(
        &mut self,
        node: &Node,
        dispatcher: &Dispatcher,
        isolated: Option<&Isolated>,
    ) -> Result<Option<String>, RunError> {
        if !self.has_checks() {
            return Ok(None);
        }
        let result = match isolated.map(Isolated::harvester) {
            None => self.run_checks(dispatcher).await?,
            Some(Some(harvester)) => self.check_copy(node, dispatcher, harvester).await?,
            // A resumed agent's change has been settled already.
            Some(None) => None,
        };
        let Some((check, outcome)) = result else {
            return Ok(None);
        };
        let command = node.secrets().mask(&check.command).into_owned();

        let attempts = self.failures + 1;
        self.record(
            node,
            Verification {
                command: command.clone(),
                passed: matches!(outcome, CheckOutcome::Passed),
                attempts,
            },
        );
        match outcome {
            CheckOutcome::Passed => Ok(None),
            CheckOutcome::Refused(reason) => Err(RunError::failed(format!(
                "the verification `{command}` could not run: {reason}"
            ))),
            CheckOutcome::Failed(output) if attempts < MAX_ATTEMPTS => {
                self.failures = attempts;
                Ok(Some(prompts::verification_failed(
                    &command,
                    MAX_ATTEMPTS - attempts,
                    &output,
                )))
            }
            CheckOutcome::Failed(output) => Err(RunError::failed(format!(
                "the verification `{command}` failed {MAX_ATTEMPTS} times, last with: {}",
                ending_of(&output)
            ))),
        }
    }

    /// Runs the checks until one fails. It gives that one, or else the last.
    async fn run_checks(
        &self,
        dispatcher: &Dispatcher,
    ) -> Result<Option<(&Check, CheckOutcome)>, RunError> {
        let mut last = None;
        for check in &self.checks {
            let outcome = dispatcher.run_check(check).await?;
            let has_passed = outcome == CheckOutcome::Passed;
            last = Some((check, outcome));
            if !has_passed {
                break;
            }
        }
        Ok(last)
    }

    /// Runs the checks in a private copy, unless there is nothing to check, and notes the change that they passed for.
    async fn check_copy(
        &self,
        node: &Node,
        dispatcher: &Dispatcher,
        harvester: &Harvester,
    ) -> Result<Option<(&Check, CheckOutcome)>, RunError> {
        harvester.set_verified(None);
        // A change that can't be read is reported when the agent ends.
        let Ok(mut before) = harvester.harvest(node).await else {
            return self.run_checks(dispatcher).await;
        };
        // An agent that failed must not get past the check by taking its change back.
        if before.change.edits.is_empty() && !self.checks_unchanged_copy && self.failures == 0 {
            harvester.set_verified(Some(before));
            return Ok(None);
        }

        let mut may_repeat = true;
        loop {
            let result = self.run_checks(dispatcher).await?;
            let after = harvester.harvest_after_check(node, &before).await;
            if !matches!(result, Some((_, CheckOutcome::Passed))) {
                return Ok(result);
            }
            match after {
                // A formatter or a background command has changed files meanwhile, and they have yet to be checked.
                Ok(after) if may_repeat && after.change.edits != before.change.edits => {
                    before = after;
                    may_repeat = false;
                }
                _ => {
                    harvester.set_verified(Some(before));
                    return Ok(result);
                }
            }
        }
    }

    fn record(&mut self, node: &Node, verification: Verification) {
        node.record(|| OwnedStep::Verified(verification.clone()));
        node.emit(|| EventKind::Verified {
            verification: verification.clone(),
        });
        self.outcome = Some(verification);
    }
}
