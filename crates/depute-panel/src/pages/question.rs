//! A question that waits for the person's answer.

use axum::Form;
use depute::{
    host::{Choice, QuestionSubject, QuestionView},
    text::of_json,
    types::RunId,
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    active::QuestionKey,
    markup::{self, Page, notices_alone},
    place::Place,
};

/// Each answer with its button's value and label. "Deny" comes first, so that Enter in the message never approves.
const BUTTONS: [(Choice, &str, &str); 6] = [
    (Choice::No, "no", "question.no"),
    (Choice::Once, "once", "question.once"),
    (Choice::ForThisRun, "always", "question.always"),
    (Choice::RulesForThisRun, "run", "question.run"),
    (Choice::RulesForThisProject, "project", "question.project"),
    (Choice::SaveRules, "save", "question.save"),
];

#[derive(Deserialize)]
pub(crate) struct AnswerForm {
    choice: String,
    /// With `question`, this names the question that was on the page.
    job: usize,
    question: usize,
    #[serde(default)]
    message: String,
}

/// The form for the open question of `run`, if it has one.
pub(super) fn form(place: &Place, run: &RunId) -> Markup {
    let Some((key, question)) = place.state.active.question_to_show(run) else {
        return html! {};
    };
    let words = place.words;
    let buttons = |buttons: &[(Choice, &str, &'static str)]| {
        html! {
            @for (choice, value, label) in buttons {
                @if question.choices.contains(choice) {
                    button.primary[*choice == Choice::Once] name="choice" value=(value) { (words.word(label)) }
                }
            }
        }
    };
    let (for_this_call, lasting) = BUTTONS.split_at(2);
    html! {
        form.question id={ "question-" (key.job) "-" (key.question) } method="post"
            action=(place.link("/answer", Some(run.as_str()))) data-fixed
        {
            h2 { (words.say("question.wants", &[&asker(&question), &question.tool])) }
            p.hint { (words.word("question.because")) " " (words.relay(&question.reason)) }
            (subject(&question))
            input type="hidden" name="job" value=(key.job);
            input type="hidden" name="question" value=(key.question);
            .row {
                input name="message" aria-label=(words.word("question.message")) placeholder=(words.word("question.why"));
                (buttons(for_this_call))
            }
            .row.lasting { (buttons(lasting)) }
            @for rule in &question.rules { p.hint { (words.say("question.rule", &[rule])) } }
        }
    }
}

/// The name of the agent that asks, and a child's number.
fn asker(question: &QuestionView) -> String {
    question.agent.label(&question.agent_name)
}

fn subject(question: &QuestionView) -> Markup {
    html! {
        @match &question.subject {
            // The diff keeps the lines that name its files, since it may have several.
            QuestionSubject::Change { diff, .. } => (markup::diff(diff, &[])),
            QuestionSubject::Call(arguments) => {
                @for (name, value) in arguments { h3 { (name) } pre { (of_json(value)) } }
            }
        }
    }
}

pub(crate) async fn answer(place: Place, Form(form): Form<AnswerForm>) -> Page {
    let key = QuestionKey {
        job: form.job,
        question: form.question,
    };
    if let Some((choice, ..)) = BUTTONS.iter().find(|(_, value, _)| *value == form.choice) {
        let run = RunId::new(place.item());
        place
            .state
            .active
            .answer(&run, key, choice.answer(&form.message));
    }
    notices_alone(place.words, &html! {})
}
