//! Brings a tool's schema into a form that every provider takes, since one that any refuses fails the whole request. It
//! only ever loosens a schema: the server checks its own arguments.

use depute_text::one_line;
use serde_json::{Map, Value, json};

/// Writing out references can multiply a schema.
const MAX_SUBSCHEMAS: usize = 2000;
const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 64 << 10;
const COMBINING: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// References are written out, and Gemini adds up every `maxItems`.
const DROPPED: &[&str] = &[
    "$ref",
    "$defs",
    "definitions",
    "$schema",
    "$id",
    "$dynamicRef",
    "maxItems",
    "additionalItems",
];
const NOT_AT_THE_ROOT: &[&str] = &[
    "anyOf", "oneOf", "allOf", "enum", "const", "not", "if", "then", "else",
];
const OF_ONE: &[&str] = &[
    "items",
    "additionalProperties",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "propertyNames",
    "unevaluatedProperties",
    "unevaluatedItems",
];
const OF_MANY: &[&str] = &["anyOf", "oneOf", "allOf", "prefixItems"];
const OF_NAMED: &[&str] = &["properties", "patternProperties", "dependentSchemas"];

struct Mender<'a> {
    root: &'a Value,
    /// The references that are being written out.
    open: Vec<&'a str>,
    room: usize,
}

impl<'a> Mender<'a> {
    fn mend(&mut self, schema: &'a Value, depth: usize) -> Value {
        self.room = self.room.saturating_sub(1);
        let keywords = match schema {
            Value::Object(keywords) if depth < MAX_DEPTH && self.room > 0 => keywords,
            Value::Object(_) => return json!({}),
            other => return other.clone(),
        };
        let mut mended = self.referred(keywords, depth).unwrap_or_default();
        for (keyword, value) in keywords
            .iter()
            .filter(|(keyword, _)| !DROPPED.contains(&keyword.as_str()))
        {
            let mut mend = |inner| self.mend(inner, depth + 1);
            let value = match (keyword.as_str(), value) {
                // Older drafts' forms.
                ("items", Value::Array(_)) => json!({}),
                (
                    "required" | "exclusiveMinimum" | "exclusiveMaximum",
                    Value::Bool(_) | Value::Null,
                ) => {
                    continue;
                }
                (keyword, Value::Object(named)) if OF_NAMED.contains(&keyword) => named
                    .iter()
                    .map(|(name, inner)| (name.clone(), mend(inner)))
                    .collect(),
                (keyword, Value::Array(all)) if OF_MANY.contains(&keyword) => {
                    all.iter().map(mend).collect()
                }
                (keyword, _) if OF_ONE.contains(&keyword) => mend(value),
                _ => value.clone(),
            };
            mended.insert(keyword.clone(), value);
        }
        let is_array = |kind: &Value| {
            kind == "array"
                || kind
                    .as_array()
                    .is_some_and(|all| all.contains(&"array".into()))
        };
        if mended.get("type").is_some_and(is_array) {
            mended.entry("items").or_insert(json!({}));
        }
        mended.into()
    }

    /// What its `$ref` names. One that leads nowhere, elsewhere or round in a circle allows anything.
    fn referred(
        &mut self,
        keywords: &'a Map<String, Value>,
        depth: usize,
    ) -> Option<Map<String, Value>> {
        let pointer = keywords
            .get("$ref")?
            .as_str()?
            .strip_prefix('#')
            .filter(|it| !it.is_empty() && !self.open.contains(it))?;
        let target = self.root.pointer(pointer)?;
        self.open.push(pointer);
        let mended = self.mend(target, depth + 1);
        self.open.pop();
        serde_json::from_value(mended).ok()
    }
}

/// The error says why no provider could be given it.
pub(crate) fn portable(schema: &Map<String, Value>) -> Result<Value, String> {
    let written = Value::from(schema.clone());
    if written.to_string().len() > MAX_BYTES {
        return Err("its schema is larger than 64 KiB".into());
    }
    let mut root = Mender {
        root: &written,
        open: Vec::new(),
        room: MAX_SUBSCHEMAS,
    }
    .mend(&written, 0);
    if root.get("type").is_some_and(|kind| kind != "object") {
        return Err("its arguments are not an object".into());
    }
    let branches = COMBINING
        .iter()
        .filter_map(|keyword| root[keyword].as_array())
        .flatten();
    let all = branches
        .chain([&root])
        .filter_map(|schema| schema["properties"].as_object());
    let properties = Map::from_iter(
        all.flatten()
            .map(|(name, schema)| (name.clone(), schema.clone())),
    );
    let is_taken = |name: &str| {
        (1..=64).contains(&name.len())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    if let Some(name) = properties.keys().find(|name| !is_taken(name)) {
        return Err(format!(
            "providers refuse an argument called `{}`",
            one_line(name, 80)
        ));
    }
    (root["type"], root["properties"]) = ("object".into(), properties.into());
    root.as_object_mut()
        .into_iter()
        .for_each(|root| root.retain(|keyword, _| !NOT_AT_THE_ROOT.contains(&keyword.as_str())));
    if root.to_string().len() > MAX_BYTES {
        return Err("its schema is larger than 64 KiB once its references are written out".into());
    }
    let checked = jsonschema::draft202012::meta::validate(&root)
        .map_err(|error| one_line(&error.to_string(), 200));
    checked
        .map(|()| root)
        .map_err(|fault| format!("its schema is not valid: {fault}"))
}
