//! The forms beneath a conversation, by which an agent is spoken to or has another try.

use depute::{
    Status,
    host::{AgentKind, AgentView},
};
use maud::{Markup, html};

use super::settings;
use crate::place::Place;

/// The state of the agent that a message would go to.
pub(super) enum Recipient {
    AtWork,
    IdleRoot,
    EndedChild,
    /// It can take no task until its run has ended too.
    EndedChildOfLiveRun,
}

/// The form that sends the agent `id` a message.
pub(super) fn message_form(place: &Place, id: &str, recipient: Recipient) -> Markup {
    let words = place.words;
    let hint = match recipient {
        Recipient::AtWork => "chat.keys_running",
        Recipient::IdleRoot => "chat.keys",
        Recipient::EndedChild => "chat.keys_child",
        Recipient::EndedChildOfLiveRun => "chat.keys_later",
    };
    html! {
        form #say .composer method="post" action=(place.link("/say", Some(id))) {
            textarea name="text" rows="3" required aria-label=(words.word("chat.message"))
                placeholder=(words.word("chat.message")) {}
            .row {
                p.hint { (words.say(hint, &[])) }
                button.primary { (words.word("chat.send")) }
            }
        }
    }
}

/// The form that has an agent go on from where it failed or was stopped. A run's first agent can take another model.
pub(super) fn retry_form(place: &Place, agent: &AgentView) -> Markup {
    let words = place.words;
    // A batch's reports belong to the program that started it.
    let can_retry = agent.kind != AgentKind::Batch
        && !matches!(agent.status, Status::Completed | Status::Running);
    let takes_model = agent.parent.is_none() && agent.kind.has_model();
    html! {
        @if can_retry {
            form #retry .row method="post" action=(place.link("/retry", Some(agent.id.as_str()))) {
                @if takes_model {
                    input name="model" list="models" aria-label=(words.word("chat.other_model"))
                        placeholder=(words.word("chat.other_model"));
                    (settings::model_list(place))
                }
                button { (words.word("chat.retry")) }
            }
        }
    }
}
