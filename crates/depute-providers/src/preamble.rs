//! The part of a request's body that comes before the history. It is the same on every turn, and for
//! sibling agents, so it is encoded once.

use std::sync::Arc;

use depute_types::{ModelSpec, Request, ThinkingLevel, ToolSpec};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::{body::append_item, warming::cacheable_prefix_hash, wire::Adapter};

/// Few different agents use one model at the same moment.
const CACHE_CAPACITY: usize = 16;

#[derive(Debug)]
pub(crate) struct Preamble {
    /// The body, up to its first message.
    pub(crate) json: Vec<u8>,
    /// Identifies the prompt's prefix, if the provider would cache it.
    pub(crate) prefix_hash: Option<u64>,
    inputs: Inputs,
}

/// Everything that a preamble's JSON depends on.
#[derive(Debug)]
struct Inputs {
    spec: Arc<ModelSpec>,
    tools: Vec<ToolSpec>,
    system: String,
    cache_key: String,
    options: Options,
}

#[derive(Debug, PartialEq)]
struct Options {
    thinking: Option<ThinkingLevel>,
    temperature: Option<f64>,
    max_output_tokens: Option<u32>,
    searches: bool,
    /// Tells Ollama's own adapter from the one for the spec's wire.
    streams_json_lines: bool,
}

impl Options {
    fn new(adapter: &dyn Adapter, request: &Request<'_>) -> Self {
        Self {
            thinking: request.thinking,
            temperature: request.temperature,
            max_output_tokens: request.max_output_tokens,
            searches: request.searches,
            streams_json_lines: adapter.streams_json_lines(),
        }
    }
}

impl Inputs {
    fn matches(&self, options: &Options, spec: &Arc<ModelSpec>, request: &Request<'_>) -> bool {
        let mut tool_pairs = self.tools.iter().zip(request.tools);
        self.options == *options
            && self.cache_key == cache_key(request)
            && self.system == request.system
            && self.tools.len() == request.tools.len()
            && (Arc::ptr_eq(&self.spec, spec) || self.spec == *spec)
            && tool_pairs.all(|(kept, new)| is_same_tool(kept, new))
    }
}

/// One model's latest preambles.
#[derive(Debug, Default)]
pub(crate) struct PreambleCache {
    newest_first: Mutex<Vec<Arc<Preamble>>>,
}

impl PreambleCache {
    pub(crate) fn get_or_encode(
        &self,
        adapter: &dyn Adapter,
        spec: &Arc<ModelSpec>,
        request: &Request<'_>,
    ) -> Arc<Preamble> {
        let options = Options::new(adapter, request);
        let mut cached = self.newest_first.lock();
        if let Some(hit) = cached
            .iter()
            .find(|preamble| preamble.inputs.matches(&options, spec, request))
        {
            return hit.clone();
        }
        let preamble = Arc::new(Preamble {
            json: encode(adapter, spec, request),
            prefix_hash: cacheable_prefix_hash(spec, request),
            inputs: Inputs {
                spec: spec.clone(),
                tools: request.tools.into(),
                system: request.system.into(),
                cache_key: cache_key(request).into(),
                options,
            },
        });
        cached.truncate(CACHE_CAPACITY - 1);
        cached.insert(0, preamble.clone());
        preamble
    }
}

fn cache_key<'a>(request: &Request<'a>) -> &'a str {
    request.cache_key.unwrap_or(request.conversation)
}

fn is_same_tool(a: &ToolSpec, b: &ToolSpec) -> bool {
    a.name == b.name && a.description == b.description && is_same_json(&a.parameters, &b.parameters)
}

/// Compares objects key by key, in order. `==` ignores the order, and hashes each key to do so.
fn is_same_json(a: &Value, b: &Value) -> bool {
    let (Value::Object(a), Value::Object(b)) = (a, b) else {
        return a == b;
    };
    let mut pairs = a.iter().zip(b);
    a.len() == b.len()
        && pairs.all(|((a_key, a_value), (b_key, b_value))| {
            a_key == b_key && is_same_json(a_value, b_value)
        })
}

fn encode(adapter: &dyn Adapter, spec: &ModelSpec, request: &Request<'_>) -> Vec<u8> {
    let mut envelope = adapter.envelope(spec, request);
    if let Some(thinking) = request.thinking.and_then(|level| spec.thinking.get(&level)) {
        deep_merge(&mut envelope.fields, &thinking.fields);
    }
    let mut json = Value::Object(envelope.fields).to_string().into_bytes();
    // The closing brace makes way for one more field, the history.
    json.pop();
    json.extend(format!(",\"{}\":[", envelope.history_key).bytes());
    if let Some(item) = &envelope.first_item {
        append_item(&mut json, item);
    }
    json
}

fn deep_merge(target: &mut Map<String, Value>, source: &Map<String, Value>) {
    for (key, value) in source {
        if let Some(Value::Object(inner_target)) = target.get_mut(key)
            && let Value::Object(inner_source) = value
        {
            deep_merge(inner_target, inner_source);
        } else {
            target.insert(key.clone(), value.clone());
        }
    }
}
