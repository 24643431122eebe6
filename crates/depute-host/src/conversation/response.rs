//! What a conversation gives back.

use depute_journal::FileDiff;

use super::own_command::OwnCommand;
use crate::Turn;

/// What came of a person's input.
#[non_exhaustive]
pub enum Response {
    /// A turn, to be finished before the next input. Its report counts the whole conversation's usage, files and
    /// children. Cancelling it ends only the turn.
    Turn(Box<Turn>),
    /// The input has joined the turn that is under way. Only a [`SharedConversation`](crate::SharedConversation) gives this.
    Joined,
    /// A command of the user's own, to be run before the next input.
    Command(OwnCommand),
    /// Plain text to show.
    Text(String),
    /// What the conversation has changed.
    Diffs(Vec<FileDiff>),
    /// The person wants to leave.
    End,
}

impl Response {
    /// What there is to show, as plain text. Only a text and diffs have any.
    pub fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Diffs(diffs) => diffs.into_iter().map(|file| file.diff).collect(),
            Self::Turn(_) | Self::Joined | Self::Command(_) | Self::End => String::new(),
        }
    }
}
