//! What came of the latest work that the panel did on a run, as far as the record doesn't say.

use depute::{Report, host::RecordedRun};
use maud::{Markup, html};

use super::{change_form::changed_paths, live_run::Live};
use crate::{
    active::Outcome,
    language::Language,
    markup::{notice, shown},
};

pub(super) fn of(words: Language, live: &Live, run: Option<&RecordedRun>) -> Markup {
    let Some(outcome) = live
        .active
        .as_ref()
        .and_then(|active| active.outcome.as_ref())
    else {
        return html! {};
    };
    match outcome {
        Outcome::Turn { error, unsent } => html! {
            // Only an error that could not be recorded is news.
            @if let Some(error) = error.as_ref().filter(|_| run.is_none_or(was_cut_short)) {
                (notice("bad", words.relay(error)))
            }
            @if let Some(text) = unsent {
                .notice.warn role="status" { (words.word("chat.unsent")) pre { (shown(text)) } }
            }
        },
        Outcome::Applied { report, version }
            if run.is_some_and(|run| run.version() == *version) =>
        {
            applied(words, report)
        }
        // The run has changed since, so its files may be otherwise by now.
        Outcome::Applied { .. } => html! {},
        Outcome::Output(output) => {
            html! { @if !output.is_empty() { pre.output { (shown(output)) } } }
        }
    }
}

/// Whether the record ends without saying how the run did.
fn was_cut_short(run: &RecordedRun) -> bool {
    run.root().status == depute::Status::Interrupted && run.root().error.is_none()
}

fn applied(words: Language, report: &Report) -> Markup {
    let has_conflict = |path: &_| {
        let isolation = report.isolation.as_ref();
        isolation.is_some_and(|isolation| isolation.conflicts.contains(path))
    };
    let (marked, clean): (Vec<_>, Vec<_>) =
        report.changed_files.iter().cloned().partition(has_conflict);
    html! {
        @if let Some(error) = &report.error {
            (notice("bad", html! { (words.word("kept.failed")) " " (words.relay(error)) }))
        }
        @for path in &marked { (notice("warn", words.say("kept.marked", &[path]))) }
        (changed_paths(words, "kept.applied", &clean))
    }
}
