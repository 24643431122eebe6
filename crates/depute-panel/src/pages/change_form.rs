//! The form that undoes, redoes or applies a run's changes, and the lists of what came of that.

use camino::Utf8PathBuf;
use depute::{host::RecordedRun, journal::Left, types::RunId};
use maud::{Markup, html};
use serde::Deserialize;

use super::record;
use crate::{
    fault::Fault,
    language::Language,
    markup::{self, notice},
    place::Place,
};

#[derive(Deserialize)]
pub(crate) struct ChangeForm {
    #[serde(rename = "confirmed")]
    _confirmed: bool,
    /// The version of the record that the person saw.
    version: u64,
    /// Whether an undo reverts the commands' changes too.
    #[serde(default)]
    pub(super) all: bool,
    /// Whether it reverts those too, and what changed while only background commands ran.
    #[serde(default)]
    pub(super) background: bool,
    /// Whether conflicts are written out between markers.
    #[serde(default)]
    pub(super) markers: bool,
    /// Whether it is an agent's commits that are to be applied, as a branch.
    #[serde(default)]
    pub(super) branch: bool,
}

impl ChangeForm {
    /// The page's run, unless that has changed since the page that sent the form.
    pub(super) fn run_as_seen(&self, place: &Place) -> Result<RecordedRun, Fault> {
        let run = record::read_own(place)?;
        if run.version() != self.version {
            return Err(Fault::refused(place.words.word("run.stale")));
        }
        Ok(run)
    }
}

/// What a button that sends a [`ChangeForm`] does.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Undo,
    UndoAll,
    UndoBackground,
    Redo,
    Apply,
    ApplyWithMarkers,
    ImportCommits,
}

impl Action {
    /// The button for this action on the run or agent `id`. It takes two clicks.
    pub(super) fn button(self, place: &Place, run: &RecordedRun, id: &RunId) -> Markup {
        let (path, switch, label) = match self {
            Self::Undo => ("/run", None, "undo.undo"),
            Self::UndoAll => ("/run", Some("all"), "undo.all"),
            Self::UndoBackground => ("/run", Some("background"), "undo.background"),
            Self::Redo => ("/redo", None, "undo.redo"),
            Self::Apply => ("/apply", None, "kept.apply"),
            Self::ApplyWithMarkers => ("/apply", Some("markers"), "kept.markers"),
            Self::ImportCommits => ("/apply", Some("branch"), "kept.import"),
        };
        let version = run.version().to_string();
        let mut fields = vec![("version", version.as_str())];
        if let Some(name) = switch {
            fields.push((name, "true"));
        }
        let label = place.words.word(label);
        markup::confirm_button(
            place.words,
            &place.link(path, Some(id.as_str())),
            &fields,
            label,
            label,
        )
    }
}

/// Lists the files that were left as they are, each with why, in the message `key`.
pub(super) fn left_files(words: Language, key: &'static str, files: &[Left]) -> Markup {
    let lines = html! { @for file in files { (words.say(key, &[&file.path, &words.reword(&file.reason).replace('`', "")])) br; } };
    html! { @if !files.is_empty() { (notice("bad", lines)) } }
}

/// Lists the paths that were changed, each in the message `key`.
pub(super) fn changed_paths(words: Language, key: &'static str, paths: &[Utf8PathBuf]) -> Markup {
    let lines = html! { @for path in paths { (words.say(key, &[path])) br; } };
    html! { @if !paths.is_empty() { (notice("good listing", lines)) } }
}
