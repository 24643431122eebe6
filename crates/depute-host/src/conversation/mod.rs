//! A chat that is driven by lines of text, such as prompts, `@agent` and `/undo`.

mod completions;
mod error;
mod input;
mod interjections;
mod lines;
mod own_command;
mod replies;
mod response;
mod shared;
mod tasks;

pub use self::{
    completions::{Completions, SlashCommand},
    error::ConversationError,
    interjections::{Interjection, Interjections},
    lines::Conversation,
    own_command::OwnCommand,
    response::Response,
    shared::{Ending, SharedConversation},
};
