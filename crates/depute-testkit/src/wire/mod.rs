//! The services' side of each wire. It is handwritten from their documents, and shares no code with the
//! adapters that it tests.

mod chat;
mod gemini;
mod messages;
mod parts;
mod protocol;
mod responses;

use self::parts::text;
pub use self::protocol::Wire;
use crate::{Reply, Request, reply::TokenCounts, rules::Violation};

impl Wire {
    pub(crate) fn parse(self, request: &mut Request) -> Result<(), Violation> {
        let body = request.body.clone();
        request.model = text(&body["model"]);
        match self {
            Self::Messages => messages::parse(&body, request),
            Self::Responses => responses::parse(&body, request),
            Self::Chat => chat::parse(&body, request),
            Self::Gemini => gemini::parse(&body, request),
        }
    }

    /// The events that carry the reply's content, and the events that end it.
    pub(crate) fn events(self, reply: &Reply, usage: TokenCounts) -> (String, String) {
        match self {
            Self::Messages => messages::events(reply, usage),
            Self::Responses => responses::events(reply, usage),
            Self::Chat => chat::events(reply, usage),
            Self::Gemini => gemini::events(reply, usage),
        }
    }
}
