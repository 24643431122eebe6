//! The thinking tables, whose form `catalog.toml` describes.

use std::collections::{BTreeMap, BTreeSet};

use depute_types::{Quirk, Thinking, ThinkingLevel, Wire};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The output to allow for each level, where the level isn't itself a number of tokens.
const LEVEL_TOKENS: [u32; 6] = [0, 1024, 2048, 8192, 16_384, 32_768];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Encoding {
    pub(crate) wire: Wire,
    on: Map<String, Value>,
    off: Option<Map<String, Value>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Family {
    pub(crate) providers: Vec<String>,
    pub(crate) models: Vec<String>,
    pub(crate) encodings: Vec<String>,
    pub(crate) levels: String,
    pub(crate) quirks: BTreeSet<Quirk>,
}

impl Family {
    pub(crate) fn levels(&self, encoding: &Encoding) -> BTreeMap<ThinkingLevel, Thinking> {
        let level = |word: &str| {
            let (name, value) = word.split_once('=').unwrap_or((word, word));
            let level: ThinkingLevel = name.parse().ok()?;
            let budget = value.parse::<u32>().ok();
            let mut thinking = Thinking::default();
            thinking.tokens = budget.or(LEVEL_TOKENS.get(level as usize).copied())?;
            thinking.fields = match &encoding.off {
                Some(off) if level == ThinkingLevel::Off => off.clone(),
                _ => fill(
                    &encoding.on,
                    &budget.map_or_else(|| value.into(), Value::from),
                ),
            };
            Some((level, thinking))
        };
        self.levels.split_whitespace().filter_map(level).collect()
    }
}

fn fill(template: &Map<String, Value>, value: &Value) -> Map<String, Value> {
    let filled = |slot: &Value| match slot {
        Value::Object(inner) => fill(inner, value).into(),
        _ if slot == "$" => value.clone(),
        _ => slot.clone(),
    };
    template
        .iter()
        .map(|(key, slot)| (key.clone(), filled(slot)))
        .collect()
}
