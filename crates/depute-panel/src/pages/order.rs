//! A confirmed order to change a run's files, and what came of it.

use camino::Utf8PathBuf;
use depute::{
    journal::{Left, Record},
    types::RunId,
};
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
pub(crate) struct Order {
    #[serde(rename = "confirmed")]
    _confirmed: bool,
    /// That of the record which the person saw.
    version: Option<u64>,
    #[serde(default)]
    pub(super) all: bool,
    #[serde(default)]
    pub(super) markers: bool,
    /// Whether it is an agent's commits that are to be applied, as a branch.
    #[serde(default)]
    pub(super) branch: bool,
}

pub(super) fn confirmed(
    place: &Place,
    record: &Record,
    (path, id): (&str, &RunId),
    flag: Option<&str>,
    label: &'static str,
) -> Markup {
    let (version, label) = (record.version().to_string(), place.words.word(label));
    let fields = Vec::from_iter(
        [("version", version.as_str())]
            .into_iter()
            .chain(flag.map(|name| (name, "true"))),
    );
    markup::twice(&place.link(path, Some(id.as_str())), &fields, label, label)
}

/// The record, unless it has changed since the page that gave the order.
pub(super) fn as_seen(place: &Place, order: &Order) -> Result<Record, Fault> {
    let record = record::read(place, place.item())?;
    record::ensure_ours(place, &record)?;
    match order.version.is_none_or(|seen| seen == record.version()) {
        true => Ok(record),
        false => Err(Fault::refused(place.words.word("undo.stale"))),
    }
}

/// The failures come first.
pub(super) fn outcome(
    words: Language,
    [failed, done]: [&'static str; 2],
    left: &[Left],
    paths: &[Utf8PathBuf],
) -> Markup {
    html! {
        @if !left.is_empty() { (notice("bad", html! { @for it in left { (words.say(failed, &[&it.path, &it.reason])) br; } })) }
        @if !paths.is_empty() { (notice("good listing", html! { @for path in paths { (words.say(done, &[path])) br; } })) }
    }
}
