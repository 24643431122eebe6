//! Puts a run's question to the client, and gives the run its answer.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use depute::{
    RunHandle,
    host::{Choice, QuestionSubject, QuestionView},
    text::{of_json, one_line, quoted},
};
use serde_json::{Value, json};

use crate::{calls, client::Client};

const MAX_TITLE_CHARS: usize = 200;

/// A question that the client has been sent.
pub(crate) struct Asked {
    /// The id of the request.
    pub(crate) request: u64,
    is_approved: Arc<AtomicBool>,
}

impl Asked {
    /// Whether the client has answered, and with a yes.
    pub(crate) fn is_approved(&self) -> bool {
        self.is_approved.load(SeqCst)
    }
}

/// Asks about the tool call `call` of `session`.
pub(crate) fn ask(
    client: &Client,
    run: &RunHandle,
    session: &str,
    call: &str,
    question: &QuestionView,
) -> Asked {
    let options: Vec<_> = question
        .choices
        .iter()
        .map(|&choice| option(choice, question))
        .collect();
    let params = json!({"sessionId": session, "toolCall": tool_call(run, call, question), "options": options});
    let run = run.clone();
    let number = question.number;
    let offered = question.choices.clone();
    let is_approved = Arc::new(AtomicBool::new(false));
    let approval = is_approved.clone();
    let request = client.request("session/request_permission", params, move |result| {
        let outcome = &result["outcome"];
        let is_selected = |choice: &Choice| {
            outcome["outcome"] == "selected" && outcome["optionId"] == id_of(*choice)
        };
        // An error, a cancellation and an option that wasn't offered all mean no.
        let choice = offered.into_iter().find(is_selected).unwrap_or(Choice::No);
        approval.store(choice != Choice::No, SeqCst);
        // The agent may have been stopped meanwhile.
        let _ = run.answer(number, choice.answer(""));
    });
    Asked {
        request,
        is_approved,
    }
}

/// All that is being approved, and why it needs approval.
fn tool_call(run: &RunHandle, id: &str, question: &QuestionView) -> Value {
    let reason = format!(
        "{} needs approval: {}",
        question.agent_name, question.reason
    );
    let mut content = vec![calls::text_content(&reason)];
    let mut call;
    match &question.subject {
        QuestionSubject::Change { path, diff } => {
            call = calls::announcement(id, &question.tool, path, "pending");
            let (diffs, locations) = calls::change_fields(diff, run.project().root());
            content.extend(diffs);
            call["locations"] = locations.into();
        }
        QuestionSubject::Call(arguments) => {
            let main = arguments.get("command").or(arguments.values().next());
            let summary = one_line(&main.map(of_json).unwrap_or_default(), MAX_TITLE_CHARS);
            call = calls::announcement(id, &question.tool, &summary, "pending");
            for (name, value) in arguments {
                content.push(calls::text_content(&format!("{name}: {}", of_json(value))));
            }
            call["rawInput"] = json!(arguments);
        }
    }
    call["content"] = content.into();
    call
}

fn id_of(choice: Choice) -> &'static str {
    match choice {
        Choice::Once => "once",
        Choice::ForThisRun => "same_call",
        Choice::RulesForThisRun => "rule_for_session",
        Choice::RulesForThisProject => "rule_for_project",
        Choice::SaveRules => "rule_for_all_projects",
        Choice::No => "no",
    }
}

fn option(choice: Choice, question: &QuestionView) -> Value {
    let rules = quoted(question.rules.iter().map(ToString::to_string));
    let (name, kind) = match choice {
        Choice::Once => ("Allow once".into(), "allow_once"),
        Choice::ForThisRun => ("Allow this same call in this chat".into(), "allow_always"),
        Choice::RulesForThisRun => (format!("Allow {rules} in this chat"), "allow_always"),
        Choice::RulesForThisProject => (
            format!("Always allow {rules} in this project"),
            "allow_always",
        ),
        Choice::SaveRules => (
            format!("Always allow {rules} in all projects"),
            "allow_always",
        ),
        Choice::No => ("Deny".into(), "reject_once"),
    };
    json!({"optionId": id_of(choice), "name": name, "kind": kind})
}
