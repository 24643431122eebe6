//! A provider's prompt cache, and what it makes of the bill.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::{Request, Wire};

/// Over the price of plain input.
const READ: f64 = 0.1;
const WRITE: f64 = 1.25;

#[derive(Default)]
pub(crate) struct Cache {
    prefixes: HashSet<u64>,
    /// In tokens of plain input.
    pub(crate) billed: f64,
}

/// What a request does to the cache.
pub(crate) struct Charge {
    pub(crate) input: u64,
    pub(crate) read: u64,
    pub(crate) written: u64,
    prefixes: Vec<u64>,
}

impl Cache {
    /// The tools and the system prompt are one prefix, and each step makes a longer one.
    pub(crate) fn charge(&mut self, request: &Request) -> Charge {
        let shortest = if request.model.contains("haiku-4") {
            4096
        } else {
            1024
        };
        let (mut digest, mut bytes, mut prefixes) = (DefaultHasher::new(), 0, Vec::new());
        (&request.model, request.body["prompt_cache_key"].as_str()).hash(&mut digest);
        let start = format!("{}{}", request.body["tools"], request.system);
        for part in [start]
            .into_iter()
            .chain(request.steps.iter().map(|step| format!("{step:?}")))
        {
            part.hash(&mut digest);
            bytes += part.len() as u64;
            prefixes.push((digest.finish(), bytes / 4));
        }
        if request.model.contains("claude") {
            // Only what ends at a marker is cached: the system prompt, or the last message.
            let is_marked =
                |blocks: &serde_json::Value| blocks.to_string().contains("\"cache_control\"");
            let (body, messages) = (&request.body, &request.body["messages"]);
            let system = if request.wire == Some(Wire::Chat) {
                &messages[0]
            } else {
                &body["system"]
            };
            let last = messages.as_array().and_then(|it| it.last()).unwrap();
            prefixes.truncate(
                if is_marked(last) || request.body["cache_control"].is_object() {
                    usize::MAX
                } else {
                    1
                },
            );
            prefixes.drain(..usize::from(!is_marked(system)));
        }
        prefixes.retain(|&(_, tokens)| tokens >= shortest);
        let read = prefixes
            .iter()
            .rfind(|(digest, _)| self.prefixes.contains(digest))
            .map_or(0, |it| it.1);
        let charges_writes = matches!(request.wire, Some(Wire::Messages | Wire::Responses));
        let (input, written) = (
            bytes / 4,
            prefixes
                .last()
                .filter(|_| charges_writes)
                .map_or(0, |it| it.1 - read),
        );
        self.billed +=
            (input - read - written) as f64 + read as f64 * READ + written as f64 * WRITE;
        Charge {
            input,
            read,
            written,
            prefixes: prefixes.into_iter().map(|it| it.0).collect(),
        }
    }

    /// For when the reply begins.
    pub(crate) fn store(&mut self, charge: Charge) {
        self.prefixes.extend(charge.prefixes);
    }
}
