//! The tables of thinking levels, whose form `catalog.toml` describes.

use std::collections::{BTreeMap, BTreeSet};

use depute_types::{Quirk, Thinking, ThinkingLevel, Wire};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Provider, ids::NormalizedId};

/// The output tokens to allow for each [`ThinkingLevel`], in its order, if the level has no budget of its own.
const TOKENS_BY_LEVEL: [u32; 6] = [0, 1024, 2048, 8192, 16_384, 32_768];

/// What a thinking level adds to a request on one wire.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Encoding {
    pub(crate) wire: Wire,
    /// The fields, in which `"$"` stands for the level's value.
    on: Map<String, Value>,
    /// The fields for the level `off`, if that has a form of its own.
    off: Option<Map<String, Value>>,
}

/// Models that have the same thinking levels and quirks. An empty list selects everything.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Family {
    providers: Vec<String>,
    pub(crate) models: Vec<String>,
    /// The names of its encodings, of which a model uses the one for its wire.
    pub(crate) encodings: Vec<String>,
    /// Words such as `low`, or `low=2048` for a level whose value on the wire is not its name.
    pub(crate) levels: String,
    pub(crate) quirks: BTreeSet<Quirk>,
}

impl Family {
    pub(crate) fn includes(&self, provider: &Provider, id: &NormalizedId) -> bool {
        provider.is_selected_by(&self.providers)
            && (self.models.is_empty() || self.models.iter().any(|pattern| id.matches(pattern)))
    }

    pub(crate) fn encode_levels(&self, encoding: &Encoding) -> BTreeMap<ThinkingLevel, Thinking> {
        self.levels
            .split_whitespace()
            .filter_map(|word| encoding.encode(word))
            .collect()
    }
}

impl Encoding {
    /// Encodes one word of a family's `levels`.
    fn encode(&self, word: &str) -> Option<(ThinkingLevel, Thinking)> {
        let (name, value) = word.split_once('=').unwrap_or((word, word));
        let level: ThinkingLevel = name.parse().ok()?;
        let (tokens, value) = match value.parse::<u32>() {
            Ok(budget) => (budget, Value::from(budget)),
            Err(_) => (*TOKENS_BY_LEVEL.get(level as usize)?, Value::from(value)),
        };
        let fields = match &self.off {
            Some(off) if level == ThinkingLevel::Off => off.clone(),
            _ => fill_template(&self.on, &value),
        };
        Some((level, Thinking { fields, tokens }))
    }
}

/// Replaces each `"$"` in `template` with `value`.
fn fill_template(template: &Map<String, Value>, value: &Value) -> Map<String, Value> {
    let fill = |field: &Value| match field {
        Value::Object(inner) => fill_template(inner, value).into(),
        _ if field == "$" => value.clone(),
        _ => field.clone(),
    };
    template
        .iter()
        .map(|(key, field)| (key.clone(), fill(field)))
        .collect()
}
