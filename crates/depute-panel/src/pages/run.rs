//! The page of one run or one of its children, whether it is live or has ended, here or in another process.

use std::time::UNIX_EPOCH;

use axum::response::Response;
use depute::{
    Status,
    host::{AgentKind, AgentView, Detail, RecordedRun, TranscriptItem, Wait},
    types::RunId,
};
use maud::{Markup, html};

use super::{
    composer::{self, Recipient},
    diffs,
    live_run::{Live, awaits_approval, recorded_wait},
    outcome, question, record, transcript, tree, undo,
};
use crate::{
    fault::Fault,
    language::Language,
    layout::{self, Section},
    markdown,
    markup::{Page, notice, shown},
    place::Place,
};

pub(crate) async fn show(place: Place) -> Response {
    place.serve(page).await
}

fn page(place: &Place) -> Result<Page, Fault> {
    let id = RunId::new(place.item());
    // This comes first, so that a turn which ends meanwhile is in the record by the time that it is read.
    let live = Live::of(place, &id.root());
    let run = match record::read(place, place.item(), Detail::Transcripts) {
        Ok(run) => run,
        Err(_) if live.active.is_some() && id.path().is_none() => {
            return Ok(page_without_record(place, &id, &live));
        }
        Err(fault) => return Err(fault),
    };
    let agent = run.agent();
    let conversation = html! {
        (conversation(place, &run, &live))
        (outcome::of(place.words, &live, Some(&run)))
        (undo::undone_files(place, &run, &[]))
        (diffs::kept(place, &run)?)
    };
    let forms = html! {
        @if !live.has_job() { (composer::retry_form(place, agent)) }
        @if agent.kind.has_model() { (composer::message_form(place, agent.id.as_str(), recipient(&run, &live))) }
    };
    let results = html! {
        (diffs::changed(place, &run)?)
        @if live.status(agent) == Status::Completed && agent.kind.has_model() { (test_form(place, agent)) }
    };
    let parts = Parts {
        header: header(place, &run, &live),
        conversation,
        forms,
        results,
        tree: tree::of(place, &run, &live),
    };
    Ok(parts.into_page(place, &run.root().id, &record::label(agent)))
}

fn recipient(run: &RecordedRun, live: &Live) -> Recipient {
    let agent = run.agent();
    if live.status(agent) == Status::Running {
        Recipient::AtWork
    } else if agent.parent.is_none() {
        Recipient::IdleRoot
    } else if live.has_job() || run.root().status == Status::Running {
        Recipient::EndedChildOfLiveRun
    } else {
        Recipient::EndedChild
    }
}

/// A chat has no record until its first turn has begun, and none at all if that could not be written.
fn page_without_record(place: &Place, id: &RunId, live: &Live) -> Page {
    let title = place.words.word("nav.chat");
    let recipient = if live.has_job() {
        Recipient::AtWork
    } else {
        Recipient::IdleRoot
    };
    let parts = Parts {
        header: html! {
            div data-going[live.has_job()] { h1 { (title) } }
            @if live.has_job() { (cancel_button(place, id)) }
        },
        conversation: outcome::of(place.words, live, None),
        forms: composer::message_form(place, id.as_str(), recipient),
        results: html! {},
        tree: html! {},
    };
    parts.into_page(place, id, title)
}

/// The parts of a run's page that follow the run.
struct Parts {
    header: Markup,
    conversation: Markup,
    forms: Markup,
    results: Markup,
    tree: Markup,
}

impl Parts {
    fn into_page(self, place: &Place, run: &RunId, title: &str) -> Page {
        let content = html! {
            header #head .sticky data-live { (self.header) }
            .with-tree {
                section #tree data-live aria-label=(place.words.word("tree.title")) { (self.tree) }
                div {
                    #record data-live { (self.conversation) }
                    #question data-live aria-live="assertive" { (question::form(place, run)) }
                    #notice {}
                    #forms data-live { (self.forms) }
                    #results data-live { (self.results) }
                }
            }
        };
        layout::page(place, Section::Runs, title, &content)
    }
}

fn header(place: &Place, run: &RecordedRun, live: &Live) -> Markup {
    let words = place.words;
    let agent = run.agent();
    let root = run.root();
    let is_root = agent.parent.is_none();
    let is_going = live.has_job() || root.status == Status::Running;
    let has_commands = live.active.as_ref().is_some_and(|active| !active.is_idle());
    let undone = run.undone().filter(|_| is_root);
    html! {
        div data-version=(run.version()) data-going[is_going || has_commands] {
            h1 {
                (record::label(agent)) " " (live.badge(words, agent))
                @if let Some(undone) = undone { " " (undo::undone_badge(words, &undone, agent.changed_files.len())) }
            }
            p.hint { (agent.id) " · " (words.ago(agent.started)) " · " (record::bill(words, agent)) }
        }
        @if !is_root {
            a.button href=(place.link("/run", Some(root.id.as_str()))) { (words.word("run.whole")) }
        }
        @if is_going {
            (cancel_button(place, &root.id))
        } @else {
            @if agent.kind.has_model() { (new_chat_button(place, agent)) }
            @if is_root { (undo::buttons(place, run)) }
        }
    }
}

fn cancel_button(place: &Place, run: &RunId) -> Markup {
    html! {
        form #cancel method="post" action=(place.link("/stop", Some(run.as_str()))) {
            button.danger { (place.words.word("cancel")) }
        }
    }
}

fn new_chat_button(place: &Place, agent: &AgentView) -> Markup {
    let name = (agent.kind == AgentKind::SubAgent).then_some(agent.name.as_str());
    // The record doesn't say which of several files with this name it ran, so the choice is left to their cards.
    if name.is_some_and(|name| place.project().registry().agents().named(name).count() > 1) {
        return html! {};
    }
    html! {
        a.button href={ (place.link("/chat", name)) "&again=" (agent.id) } { (place.words.word("chat.again")) }
    }
}

/// All that was said, and then the reply that is arriving or how the agent ended.
fn conversation(place: &Place, run: &RecordedRun, live: &Live) -> Markup {
    let words = place.words;
    let agent = run.agent();
    let status = live.status(agent);
    let turn = live
        .view
        .turn
        .as_ref()
        .filter(|turn| turn.agent == agent.id);
    let arriving = turn.map_or("", |turn| &turn.reply);
    // Each reply is shown once: as the answer, as it arrives, or in the transcript.
    let is_answer = |reply: &str| {
        status == Status::Completed
            && (agent.output.is_some() || agent.answer.contains(reply.trim()))
    };
    let (items, shows_answer) = match agent.transcript.split_last() {
        Some((TranscriptItem::Reply(last), earlier)) if is_answer(last) => (earlier, true),
        Some((TranscriptItem::Reply(last), earlier)) if last == arriving => (earlier, false),
        _ => (&agent.transcript[..], !agent.kind.has_model()),
    };
    html! {
        (transcript::of(place, items))
        @for text in &agent.unread { .prompt { (shown(text)) p.hint { (words.word("chat.unread")) } } }
        @for warning in &agent.warnings { (notice("warn", words.relay(warning))) }
        @if status == Status::Running {
            @if !arriving.is_empty() { #arriving .reply { (markdown::render(arriving)) } }
            (progress(words, run, live))
        } @else {
            @if let Some(error) = &agent.error { (notice("bad", words.relay(error))) }
            @if shows_answer { (record::answer(agent)) }
        }
    }
}

/// What the page's agent is waiting for, or that it is at work.
fn progress(words: Language, run: &RecordedRun, live: &Live) -> Markup {
    let agent = run.agent();
    let asks_elsewhere =
        !live.has_job() && run.view().subtree(agent).into_iter().any(awaits_approval);
    html! {
        @if asks_elsewhere {
            (notice("warn", words.word("run.asks_elsewhere")))
        } @else if live.view.question.is_none() {
            p #progress .hint {
                @match (live.wait(&agent.id), recorded_wait(agent)) {
                    (Some(wait), _) => { (words.relay(&wait.cause)) " · " (waited_time(words, wait)) }
                    (None, Some(cause)) => (words.relay(cause)),
                    (None, None) => (words.word("run.working")),
                }
            }
        }
    }
}

/// The script counts the seconds up from `data-since`.
fn waited_time(words: Language, wait: &Wait) -> Markup {
    let since = wait.since.duration_since(UNIX_EPOCH).unwrap_or_default();
    html! {
        span data-since=(since.as_millis()) {}
        @if let Some(seconds) = wait.seconds { (words.text("run.wait_of", &[&seconds.ceil()])) }
    }
}

fn test_form(place: &Place, agent: &AgentView) -> Markup {
    let name = place.words.word("tests.name");
    html! {
        form #save-test .row method="post" action=(place.link("/case", Some(agent.id.as_str()))) {
            input name="name" required aria-label=(name) placeholder=(name);
            button { (place.words.word("tests.save")) }
        }
    }
}
