//! One run's queue of questions, and the answers that last.

use std::{collections::HashSet, sync::Arc};

use depute_types::{Answer, Approver, CallPattern, Question, ToolError, sync::Lock};

/// What a question shows beside the call.
#[derive(Default)]
pub(crate) struct Details {
    pub(crate) diff: Option<String>,
    pub(crate) rules: Vec<CallPattern>,
}

#[derive(Default)]
pub(crate) struct Approvals {
    pub(crate) approver: Option<Arc<dyn Approver>>,
    /// Fair, so that questions are put in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    for_this_run: Lock<HashSet<(String, String)>>,
}

impl Approvals {
    /// Whether a person approved. `remedy` says how a call can be allowed where nobody can be asked. `details` are awaited
    /// once it is this question's turn, and without any there is nothing left to ask.
    pub(crate) async fn obtain<W>(
        &self,
        mut question: Question,
        remedy: &str,
        begin_wait: impl FnOnce() -> W,
        details: impl Future<Output = Result<Option<Details>, ToolError>>,
        save: impl FnOnce(Vec<CallPattern>),
    ) -> Result<bool, ToolError> {
        let tool = question.tool.clone();
        let denied = |why: &str| Err(ToolError::new(format!("{tool} was denied: {why}")));
        let Some(approver) = &self.approver else {
            return denied(&format!(
                "{}, and there is nobody to ask for approval. {remedy}",
                question.reason
            ));
        };
        let mut arguments = question.arguments.clone();
        arguments.sort_all_objects();
        let call = (question.tool.clone(), arguments.to_string());
        let is_approved = || self.for_this_run.lock().contains(&call);
        if is_approved() {
            return Ok(true);
        }
        let _wait = begin_wait();
        let _turn = self.queue.lock().await;
        if is_approved() {
            return Ok(true);
        }
        let Some(Details { diff, rules }) = details.await? else { return Ok(false) };
        (question.diff, question.rules) = (diff, rules);
        match approver.ask(&question).await {
            Answer::SaveRules => {
                save(question.rules);
                Ok(true)
            }
            Answer::Once => Ok(true),
            Answer::ForThisRun => {
                self.for_this_run.lock().insert(call);
                Ok(true)
            }
            Answer::No(message) if !message.trim().is_empty() => denied(&format!("the user says: {message}")),
            _ => denied("the user said no"),
        }
    }
}
