//! Merges the three versions of one file.

use depute_diff::merge::{self, MAX_TEXT_BYTES, MergedText, Sides};
use depute_types::Content;

/// How the project's and the agent's changes to one file conflict.
pub(crate) enum Conflict {
    /// They changed the same lines, which this text shows between markers.
    Lines(String),
    /// They set different modes.
    Mode,
    RemovedByProject,
    RemovedByAgent,
    /// They both changed a link, a binary file or a very long text.
    NotMergeableByLines,
}

impl Conflict {
    /// Describes the conflict for whoever has to resolve it.
    pub(crate) fn description(&self) -> &str {
        match self {
            Self::Lines(hunks) => hunks,
            Self::Mode => "Each gave it another mode.\n",
            Self::RemovedByProject => "The project has removed it, and the agent changed it.\n",
            Self::RemovedByAgent => "The agent removed it, and the project has changed it.\n",
            Self::NotMergeableByLines => "Both changed it, and it can't be merged by lines.\n",
        }
    }
}

/// The result of merging one file.
pub(super) enum FileMerge {
    /// The file gets this content or, for `None`, is removed.
    Clean(Option<Content>),
    /// The sides conflict, and this content shows both between markers. Of two modes, it has the agent's.
    Marked(Content, Conflict),
    /// The sides conflict in a way that markers can't show.
    Unmarkable(Conflict),
}

/// Merges a file, of which the project has `ours` and the agent `theirs`. Conflict markers call the
/// agent's side `label`.
pub(super) fn merge_file(sides: Sides<Option<&Content>>, label: &str) -> FileMerge {
    if let Some(content) = sides.pick() {
        return FileMerge::Clean(content.cloned());
    }
    let Some(ours) = sides.ours else {
        return FileMerge::Unmarkable(Conflict::RemovedByProject);
    };
    let Some(theirs) = sides.theirs else {
        return FileMerge::Unmarkable(Conflict::RemovedByAgent);
    };
    let holds_for_all =
        |test: fn(&Content) -> bool| test(ours) && test(theirs) && sides.base.is_none_or(test);
    if !holds_for_all(|content| content.mode != Content::LINK) {
        return FileMerge::Unmarkable(Conflict::NotMergeableByLines);
    }

    let bytes = sides.map(|content| content.map_or(&[][..], |content| &content.bytes));
    let text = if let Some(bytes) = bytes.pick() {
        MergedText::Clean(bytes.to_vec())
    } else if holds_for_all(|content| content.is_text() && content.bytes.len() <= MAX_TEXT_BYTES) {
        merge::merge(bytes, label)
    } else {
        return FileMerge::Unmarkable(Conflict::NotMergeableByLines);
    };
    let modes = sides.map(|content| content.map(|content| content.mode));
    match (text, modes.pick().flatten()) {
        (MergedText::Clean(bytes), Some(mode)) => {
            FileMerge::Clean(Some(Content::from((bytes, mode))))
        }
        (MergedText::Clean(bytes) | MergedText::Conflicted(bytes), mode) => {
            let hunks = merge::conflicting_hunks(&bytes, label);
            let conflict = if hunks.is_empty() {
                Conflict::Mode
            } else {
                Conflict::Lines(hunks)
            };
            let content = Content::from((bytes, mode.unwrap_or(theirs.mode)));
            FileMerge::Marked(content, conflict)
        }
    }
}
