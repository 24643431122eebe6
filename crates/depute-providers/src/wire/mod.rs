//! One adapter for each wire, or format of a provider's API. Nothing here does I/O.

mod adapter;
mod chat;
mod common;
mod gemini;
mod json;
mod messages;
mod ollama;
mod responses;
#[cfg(test)]
mod tests;

use depute_types::Wire;

pub(crate) use self::{
    adapter::{Adapter, EventOutcome, OnOutput, Route},
    json::JsonExt,
    ollama::Ollama,
};

pub(crate) fn adapter_for(wire: Wire) -> Option<&'static dyn Adapter> {
    match wire {
        Wire::Messages => Some(&messages::Messages),
        Wire::Chat => Some(&chat::Chat),
        Wire::Responses => Some(&responses::Responses),
        Wire::Gemini => Some(&gemini::Gemini),
        _ => None,
    }
}
