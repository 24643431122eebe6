//! A provider's prompt cache, and its effect on the bill.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

use crate::{Request, Wire};

/// The price of a token that is read from the cache, relative to plain input.
const READ_PRICE: f64 = 0.1;
/// The price of a token that is written to the cache, relative to plain input.
const WRITE_PRICE: f64 = 1.25;

#[derive(Default)]
pub(crate) struct Cache {
    prefix_hashes: HashSet<u64>,
    /// What each request has been billed for its input, in tokens at the plain price.
    pub(crate) bills: Vec<f64>,
}

/// A request's input tokens, and what it does to the cache.
pub(crate) struct Charge {
    pub(crate) input: u64,
    pub(crate) read: u64,
    pub(crate) written: u64,
    prefixes: Vec<Prefix>,
}

struct Prefix {
    hash: u64,
    tokens: u64,
}

impl Cache {
    pub(crate) fn charge(&mut self, request: &Request) -> Charge {
        let mut prefixes = prefixes(request);
        let input = prefixes.last().map_or(0, |prefix| prefix.tokens);
        if request.model.contains("claude") {
            keep_marked(&mut prefixes, request);
        }
        // From GPT-5.6 on, the system prompt alone is cached only if it is marked.
        let uses_breakpoints = request.wire == Some(Wire::Responses)
            && (request.model.contains("gpt-6") || request.model.contains("gpt-5.6"));
        if uses_breakpoints
            && request.body["input"][0]["content"][0]["prompt_cache_breakpoint"].is_null()
        {
            prefixes.remove(0);
        }
        let min_tokens = if request.model.contains("haiku-4") {
            4096
        } else {
            1024
        };
        prefixes.retain(|prefix| prefix.tokens >= min_tokens);

        let longest_hit = prefixes
            .iter()
            .rfind(|prefix| self.prefix_hashes.contains(&prefix.hash));
        let read = longest_hit.map_or(0, |prefix| prefix.tokens);
        let charges_writes = matches!(request.wire, Some(Wire::Messages | Wire::Responses));
        let written = match prefixes.last() {
            Some(longest) if charges_writes => longest.tokens - read,
            _ => 0,
        };
        let plain = input - read - written;
        self.bills
            .push(plain as f64 + read as f64 * READ_PRICE + written as f64 * WRITE_PRICE);
        Charge {
            input,
            read,
            written,
            prefixes,
        }
    }

    /// Caches a request's prefixes, as a provider does once its reply begins.
    pub(crate) fn store(&mut self, charge: Charge) {
        self.prefix_hashes
            .extend(charge.prefixes.iter().map(|prefix| prefix.hash));
    }
}

/// The tools and the system prompt are the first prefix, and each step makes a longer one.
fn prefixes(request: &Request) -> Vec<Prefix> {
    let mut parts = vec![format!("{}{}", request.body["tools"], request.system)];
    parts.extend(request.steps.iter().map(|step| format!("{step:?}")));
    let mut hasher = DefaultHasher::new();
    request.model.hash(&mut hasher);
    request.body["prompt_cache_key"].as_str().hash(&mut hasher);
    let mut bytes = 0;
    let mut prefixes = Vec::new();
    for part in parts {
        part.hash(&mut hasher);
        bytes += part.len() as u64;
        prefixes.push(Prefix {
            hash: hasher.finish(),
            tokens: bytes / 4,
        });
    }
    prefixes
}

/// Claude caches only up to a marker, which is on the system prompt or on the last message.
fn keep_marked(prefixes: &mut Vec<Prefix>, request: &Request) {
    let is_marked = |blocks: &Value| blocks.to_string().contains("\"cache_control\"");
    let body = &request.body;
    let messages = body["messages"].as_array().unwrap();
    if !is_marked(messages.last().unwrap()) && !body["cache_control"].is_object() {
        prefixes.truncate(1);
    }
    let system = if request.wire == Some(Wire::Chat) {
        &messages[0]
    } else {
        &body["system"]
    };
    if !is_marked(system) {
        prefixes.remove(0);
    }
}
