//! A question as an MCP form, and the form's reply as an answer.

use depute::{
    host::{Choice, QuestionSubject, QuestionView},
    types::Answer,
};
use serde_json::{Value, json};

fn label(choice: Choice) -> &'static str {
    match choice {
        Choice::Once => "once",
        Choice::ForThisRun => "this same call, for the whole run",
        Choice::RulesForThisRun => "allow the rule for this run",
        Choice::RulesForThisProject => "save the rule for this project",
        Choice::SaveRules => "save the rule",
        Choice::No => "no",
    }
}

/// The parameters of the `elicitation/create` request that asks this question.
pub(crate) fn form(question: &QuestionView) -> Value {
    let subject = match &question.subject {
        QuestionSubject::Change { diff, .. } => diff.clone(),
        QuestionSubject::Call(arguments) => format!("{:#}", json!(arguments)),
    };
    let mut message = format!(
        "The agent {} wants to use {}; {}.\n{subject}",
        json!(question.agent_name),
        question.tool,
        question.reason
    );
    for rule in &question.rules {
        let rule = json!(rule);
        message.push_str(&format!(
            "\nSaving the rule would allow {rule} in all your projects, unless you choose this run or this project."
        ));
    }
    let labels: Vec<_> = question.choices.iter().copied().map(label).collect();
    let properties = json!({
        "answer": {"type": "string", "title": "Allow it?", "enum": labels, "default": label(Choice::Once)},
        "message": {"type": "string", "title": "A message for the agent, with a no"},
    });
    json!({
        "mode": "form",
        "message": message,
        "requestedSchema": {"type": "object", "properties": properties},
    })
}

/// The answer that a client's reply to the [`form`] gives. Anything but a clear yes is a no.
pub(crate) fn answer(reply: &Value) -> Answer {
    let content = &reply["content"];
    let choice = match content.get("answer") {
        _ if reply["action"] != "accept" => Choice::No,
        None => Choice::Once,
        Some(chosen) => [
            Choice::Once,
            Choice::ForThisRun,
            Choice::RulesForThisRun,
            Choice::RulesForThisProject,
            Choice::SaveRules,
        ]
        .into_iter()
        .find(|&choice| chosen == label(choice))
        .unwrap_or(Choice::No),
    };
    choice.answer(content["message"].as_str().unwrap_or_default())
}
