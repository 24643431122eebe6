//! What comes before a request's history. Every turn, and every sibling, has the same, so it is encoded once.

use std::sync::Arc;

use depute_types::{ModelSpec, Request, ThinkingLevel, ToolSpec};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::{body::append, warming::cacheable_prefix, wire::Adapter};

/// Few agents use one model at the same moment.
const KEPT: usize = 16;

#[derive(Debug)]
pub(crate) struct Opening {
    /// The body, up to its first message.
    pub(crate) json: Vec<u8>,
    /// Its digest, if the provider would cache it.
    pub(crate) prefix: Option<u64>,
    spec: Arc<ModelSpec>,
    tools: Vec<ToolSpec>,
    system: String,
    key: String,
    options: Options,
}

/// The rest of what an envelope depends on. The last tells a local server's own wire from the usual one.
type Options = (Option<ThinkingLevel>, Option<f64>, Option<u32>, bool, bool);

/// One model's latest, the newest first.
#[derive(Debug, Default)]
pub(crate) struct Openings(Mutex<Vec<Arc<Opening>>>);

impl Openings {
    pub(crate) fn of(
        &self,
        adapter: &dyn Adapter,
        spec: &Arc<ModelSpec>,
        request: &Request<'_>,
    ) -> Arc<Opening> {
        let Request {
            system,
            tools,
            thinking,
            temperature,
            max_output_tokens,
            searches,
            ..
        } = *request;
        let key = request.cache_key.unwrap_or(request.conversation);
        let options = (
            thinking,
            temperature,
            max_output_tokens,
            searches,
            adapter.streams_lines(),
        );
        let fits = |it: &&Arc<Opening>| {
            (it.options, &*it.key, &*it.system, it.tools.len())
                == (options, key, system, tools.len())
                && (Arc::ptr_eq(&it.spec, spec) || it.spec == *spec)
                && it
                    .tools
                    .iter()
                    .zip(tools)
                    .all(|(ours, theirs)| is_sent_alike(ours, theirs))
        };
        let mut kept = self.0.lock();
        if let Some(known) = kept.iter().find(fits) {
            return known.clone();
        }
        let opening = Arc::new(Opening {
            json: encode(adapter, spec, request),
            prefix: cacheable_prefix(spec, request),
            spec: spec.clone(),
            tools: tools.into(),
            system: system.into(),
            key: key.into(),
            options,
        });
        kept.truncate(KEPT - 1);
        kept.insert(0, opening.clone());
        opening
    }
}

fn is_sent_alike(a: &ToolSpec, b: &ToolSpec) -> bool {
    (&a.name, &a.description) == (&b.name, &b.description)
        && is_written_alike(&a.parameters, &b.parameters)
}

/// `==` ignores the order of keys, and hashes each one to do so.
fn is_written_alike(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .zip(b)
                    .all(|(a, b)| a.0 == b.0 && is_written_alike(a.1, b.1))
        }
        _ => a == b,
    }
}

fn encode(adapter: &dyn Adapter, spec: &ModelSpec, request: &Request<'_>) -> Vec<u8> {
    let mut envelope = adapter.envelope(spec, request);
    if let Some(thinking) = request.thinking.and_then(|level| spec.thinking.get(&level)) {
        merge(&mut envelope.fields, &thinking.fields);
    }
    let mut json = Value::Object(envelope.fields).to_string().into_bytes();
    json.pop();
    json.extend(format!(",\"{}\":[", envelope.history_key).bytes());
    append(&mut json, envelope.first_item);
    json
}

fn merge(into: &mut Map<String, Value>, fields: &Map<String, Value>) {
    for (key, value) in fields {
        match (into.get_mut(key), value) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
            _ => drop(into.insert(key.clone(), value.clone())),
        }
    }
}
