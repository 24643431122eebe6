//! One run's queue of questions, and the answers that last.

use std::{collections::HashMap, sync::Arc};

use depute_types::{Answer, Approver, CallPattern, Question, ToolError};
use parking_lot::Mutex;

pub(crate) struct Asking {
    pub(crate) question: Question,
    /// How the call can be allowed where nobody can be asked.
    pub(crate) remedy: &'static str,
    /// A host, or searching, on which any answer holds for the rest of the run.
    pub(crate) topic: Option<String>,
}

/// What a question shows beside the call.
#[derive(Default)]
pub(crate) struct Details {
    pub(crate) diff: Option<String>,
    pub(crate) rules: Vec<CallPattern>,
}

pub(super) type Answers = Mutex<HashMap<Matter, Result<(), ToolError>>>;

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Matter {
    /// A tool and its arguments.
    Call(String, String),
    Topic(String),
}

#[derive(Default)]
pub(crate) struct Approvals {
    pub(crate) approver: Option<Arc<dyn Approver>>,
    /// Fair, so that questions are put in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    pub(super) for_this_run: Arc<Answers>,
}

impl Approvals {
    pub(crate) fn approved_hosts(&self) -> Vec<String> {
        let answers = self.for_this_run.lock();
        let approved = answers.iter().filter(|(_, answer)| answer.is_ok());
        approved
            .filter_map(|(matter, _)| {
                if let Matter::Topic(host) = matter {
                    Some(host.clone())
                } else {
                    None
                }
            })
            .collect()
    }

    /// Whether a person approved. `details` are awaited once it is this question's turn, and without any there is nothing
    /// left to ask.
    pub(crate) async fn obtain<W>(
        &self,
        Asking {
            mut question,
            remedy,
            topic,
        }: Asking,
        begin_wait: impl FnOnce() -> W,
        details: impl Future<Output = Result<Option<Details>, ToolError>>,
        save: impl FnOnce(Vec<CallPattern>),
    ) -> Result<bool, ToolError> {
        let tool = question.tool.clone();
        let denial = |why: &str| ToolError::new(format!("{tool} was denied: {why}"));
        let Some(approver) = &self.approver else {
            return Err(denial(&format!(
                "{}, and there is nobody to ask for approval. {remedy}",
                question.reason
            )));
        };
        let mut arguments = question.arguments.clone();
        arguments.sort_all_objects();
        let matter = topic.map_or_else(
            || Matter::Call(tool.clone(), arguments.to_string()),
            Matter::Topic,
        );
        let earlier = || self.for_this_run.lock().get(&matter).cloned();
        if let Some(answer) = earlier() {
            return answer.map(|()| true);
        }
        let _wait = begin_wait();
        let _turn = self.queue.lock().await;
        if let Some(answer) = earlier() {
            return answer.map(|()| true);
        }
        let Some(Details { diff, rules }) = details.await? else {
            return Ok(false);
        };
        (question.diff, question.rules) = (diff, rules);
        let question = question.revealed();
        let answer = approver.ask(&question).await;
        let outcome = match &answer {
            Answer::Once | Answer::ForThisRun | Answer::SaveRules => Ok(()),
            Answer::No(message) if !message.trim().is_empty() => {
                Err(denial(&format!("the user says: {message}")))
            }
            _ => Err(denial("the user said no")),
        };
        if answer == Answer::SaveRules {
            save(question.rules);
        }
        if answer == Answer::ForThisRun || matches!(matter, Matter::Topic(_)) {
            self.for_this_run.lock().insert(matter, outcome.clone());
        }
        outcome.map(|()| true)
    }
}
