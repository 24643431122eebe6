//! Lets the replay of a run repeat the commands that a person has already let that run make.

use std::{collections::BTreeSet, future::ready, sync::Arc};

use depute_host::Project;
use depute_types::{Answer, Approver, BoxFuture, CallPattern, Question, Transcript};
use serde_json::Value;

use crate::transcript;

/// Approves those commands while they stay confined to the case's copy, and nothing else.
pub(super) struct SameCommands(BTreeSet<String>);

impl SameCommands {
    /// There is none where nothing confines commands, or where the run had none.
    pub(super) fn of(run: &Transcript, project: &Project) -> Option<Arc<dyn Approver>> {
        let mut commands = BTreeSet::new();
        for agent in run.agents() {
            let calls = transcript::turns(agent)
                .flat_map(|(reply, results)| reply.calls.iter().zip(results));
            for (call, _) in calls
                .filter(|(call, result)| call.name == CallPattern::COMMAND && !result.is_denied)
            {
                let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
                commands.extend(arguments["command"].as_str().map(String::from));
            }
            let ran = agent
                .script_calls
                .iter()
                .filter(|call| call.result.is_some());
            commands.extend(ran.filter_map(|call| call.command.clone()));
            commands.extend(
                agent
                    .own
                    .verification
                    .iter()
                    .map(|verification| verification.command.clone()),
            );
        }
        let is_of_use = !commands.is_empty() && !project.guards().unconfined;
        is_of_use.then(|| Arc::new(Self(commands)) as _)
    }
}

impl Approver for SameCommands {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        let arguments = &question.arguments;
        let is_same = question.tool == CallPattern::COMMAND
            && arguments["access"].is_null()
            && arguments["command"]
                .as_str()
                .is_some_and(|command| self.0.contains(command));
        let refusal = "it needs an approval that the run's own doesn't cover; pass the flags that the run had";
        Box::pin(ready(if is_same {
            Answer::Once
        } else {
            Answer::No(refusal.into())
        }))
    }
}
