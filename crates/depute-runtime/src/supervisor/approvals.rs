//! One run's queue of questions for a person, and the answers that last.

use std::{collections::HashMap, sync::Arc};

use depute_types::{Answer, Approver, CallPattern, Question, ToolError};
use parking_lot::Mutex;

/// A question, before it is its turn to be put.
pub(crate) struct ApprovalRequest {
    pub(crate) question: Question,
    /// How the user can allow such a call when nobody is there to ask.
    pub(crate) remedy: &'static str,
    /// What any answer settles for the rest of the run, if that is more than this call.
    pub(crate) topic: Option<Topic>,
}

/// What a question shows beside the call. It is worked out when its turn comes, so that it is current.
#[derive(Default)]
pub(crate) struct QuestionDetails {
    pub(crate) diff: Option<String>,
    /// The rules that the person may save.
    pub(crate) rules: Vec<CallPattern>,
}

/// What an answer that lasts for the run is about.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    /// One tool with these arguments.
    Call { tool: String, arguments: String },
    /// Fetching from this host.
    Host(String),
    /// Searching the web.
    Search,
}

/// How a call came to be allowed.
pub(crate) enum Consent {
    /// A rule that was saved meanwhile allows it, so nobody was asked.
    NotNeeded,
    /// A person approved it, now or earlier in the run.
    Approved {
        /// The rules that they chose to save, if they did.
        to_save: Option<RulesToSave>,
    },
}

/// Rules that are to outlast the run.
#[derive(Clone)]
pub(crate) struct RulesToSave {
    pub(crate) rules: Vec<CallPattern>,
    pub(crate) only_in_this_project: bool,
}

/// What a person has said about waiting for a usage limit to end.
#[derive(Default)]
pub(crate) enum WaitConsent {
    #[default]
    NotAsked,
    Until(tokio::time::Instant),
    Refused,
}

pub(super) type LastingAnswers = Mutex<HashMap<Topic, Result<(), ToolError>>>;

#[derive(Default)]
pub(crate) struct Approvals {
    pub(crate) approver: Option<Arc<dyn Approver>>,
    /// Has questions put one at a time, in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    pub(super) lasting: Arc<LastingAnswers>,
}

impl Approvals {
    pub(crate) fn approved_hosts(&self) -> Vec<String> {
        let answers = self.lasting.lock();
        let hosts = answers.iter().filter_map(|entry| match entry {
            (Topic::Host(host), Ok(())) => Some(host.clone()),
            _ => None,
        });
        hosts.collect()
    }

    /// Gets a person's approval, or else the denial for the model.
    ///
    /// `begin_wait` is called if the agent has to wait. `details` is awaited when it is this question's turn, and gives
    /// `None` if there is no longer anything to ask. `allow` gets the rules that the person allows, before the next question is put.
    pub(crate) async fn obtain<Guard>(
        &self,
        request: ApprovalRequest,
        begin_wait: impl FnOnce() -> Guard,
        details: impl Future<Output = Result<Option<QuestionDetails>, ToolError>>,
        allow: impl FnOnce(&[CallPattern]),
    ) -> Result<Consent, ToolError> {
        let ApprovalRequest {
            mut question,
            remedy,
            topic,
        } = request;
        let Some(approver) = &self.approver else {
            let why = format!(
                "{}, and there is nobody to ask for approval. {remedy}",
                question.reason
            );
            return Err(denial(&question.tool, &why));
        };
        let any_answer_lasts = topic.is_some();
        let topic = topic.unwrap_or_else(|| topic_of(&question));
        if let Some(earlier) = self.earlier_answer(&topic) {
            return earlier;
        }

        let _wait = begin_wait();
        let _turn = self.queue.lock().await;
        // The question before this one may have been about the same thing.
        if let Some(earlier) = self.earlier_answer(&topic) {
            return earlier;
        }
        let Some(details) = details.await? else {
            return Ok(Consent::NotNeeded);
        };
        question.diff = details.diff;
        question.rules = details.rules;
        let tool = question.tool.clone();
        let question = question.revealed();

        let answer = approver.ask(&question).await;
        let saves_rules = matches!(answer, Answer::RulesForThisProject | Answer::SaveRules);
        let allows_rules = saves_rules || answer == Answer::RulesForThisRun;
        let outcome = match &answer {
            Answer::Once | Answer::ForThisRun => Ok(()),
            _ if allows_rules => Ok(()),
            Answer::No(message) if !message.trim().is_empty() => {
                Err(denial(&tool, &format!("the user says: {message}")))
            }
            _ => Err(denial(&tool, "the user said no")),
        };
        if any_answer_lasts || answer == Answer::ForThisRun {
            self.lasting.lock().insert(topic, outcome.clone());
        }
        if allows_rules {
            allow(&question.rules);
        }
        let to_save = (saves_rules && !question.rules.is_empty()).then(|| RulesToSave {
            rules: question.rules,
            only_in_this_project: answer == Answer::RulesForThisProject,
        });
        outcome.map(|()| Consent::Approved { to_save })
    }

    fn earlier_answer(&self, topic: &Topic) -> Option<Result<Consent, ToolError>> {
        let answer = self.lasting.lock().get(topic)?.clone();
        Some(answer.map(|()| Consent::Approved { to_save: None }))
    }
}

fn topic_of(question: &Question) -> Topic {
    let mut arguments = question.arguments.clone();
    arguments.sort_all_objects();
    Topic::Call {
        tool: question.tool.clone(),
        arguments: arguments.to_string(),
    }
}

fn denial(tool: &str, why: &str) -> ToolError {
    ToolError::denial(format!("{tool} was denied: {why}"))
}
