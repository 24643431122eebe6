//! Brings a tool's schema into a form that every provider takes, since one that any refuses fails the whole request. It
//! only ever loosens a schema: the server checks its own arguments.

use depute_text::one_line;
use serde_json::{Map, Value, json};

/// Inlining references can multiply a schema's size.
const MAX_SUBSCHEMAS: usize = 2000;
const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 64 << 10;
const COMBINATORS: [&str; 2] = ["anyOf", "allOf"];
/// The keywords that are removed. References are inlined, and Gemini adds up every `maxItems`. Those from `not` on would
/// get stricter where another part is loosened.
const DROPPED: &[&str] = &[
    "$ref",
    "$defs",
    "definitions",
    "$schema",
    "$id",
    "$dynamicRef",
    "maxItems",
    "additionalItems",
    "dependencies",
    "not",
    "if",
    "then",
    "else",
    "unevaluatedProperties",
    "unevaluatedItems",
];
const NOT_AT_THE_ROOT: &[&str] = &["anyOf", "allOf", "enum", "const"];
/// The keywords whose value is a schema.
const SCHEMA_KEYWORDS: &[&str] = &["items", "additionalProperties", "contains", "propertyNames"];
/// The keywords whose value is an array of schemas.
const SCHEMA_ARRAY_KEYWORDS: &[&str] = &["anyOf", "oneOf", "allOf", "prefixItems"];
/// The keywords whose value maps names to schemas.
const SCHEMA_MAP_KEYWORDS: &[&str] = &["properties", "patternProperties", "dependentSchemas"];

/// Why a schema can be given to no provider.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SchemaError {
    #[error("its schema is larger than 64 KiB")]
    TooLarge,
    #[error("its schema is larger than 64 KiB once its references are written out")]
    TooLargeInlined,
    #[error("its arguments are not an object")]
    NotAnObject,
    #[error("providers refuse an argument called `{0}`")]
    InvalidArgumentName(String),
    #[error("its schema is not valid: {0}")]
    Invalid(String),
}

struct Simplifier<'a> {
    root: &'a Value,
    /// The references that are being inlined, outermost first.
    open_references: Vec<&'a str>,
    /// How many more subschemas may be visited.
    budget: usize,
}

impl<'a> Simplifier<'a> {
    fn simplify(&mut self, schema: &'a Value, depth: usize) -> Value {
        self.budget = self.budget.saturating_sub(1);
        let keywords = match schema {
            Value::Object(keywords) if depth < MAX_DEPTH && self.budget > 0 => keywords,
            // Ollama refuses `true` and `false` in the place of a schema.
            Value::Object(_) | Value::Bool(_) => return json!({}),
            other => return other.clone(),
        };
        let mut simplified = self.inline_reference(keywords, depth).unwrap_or_default();
        for (keyword, value) in keywords
            .iter()
            .filter(|(keyword, _)| !DROPPED.contains(&keyword.as_str()))
        {
            let mut simplify = |inner| self.simplify(inner, depth + 1);
            let value = match (keyword.as_str(), value) {
                // Older drafts' forms.
                ("items", Value::Array(_)) => json!({}),
                ("additionalProperties", Value::Bool(_)) => value.clone(),
                (
                    "required" | "exclusiveMinimum" | "exclusiveMaximum",
                    Value::Bool(_) | Value::Null,
                ) => {
                    continue;
                }
                (keyword, Value::Object(named)) if SCHEMA_MAP_KEYWORDS.contains(&keyword) => named
                    .iter()
                    .map(|(name, inner)| (name.clone(), simplify(inner)))
                    .collect(),
                (keyword, Value::Array(schemas)) if SCHEMA_ARRAY_KEYWORDS.contains(&keyword) => {
                    schemas.iter().map(simplify).collect()
                }
                (keyword, _) if SCHEMA_KEYWORDS.contains(&keyword) => simplify(value),
                _ => value.clone(),
            };
            match (simplified.get_mut(keyword), value) {
                // The target of a `$ref` keeps its properties beside those that stand next to it.
                (Some(Value::Object(inherited)), Value::Object(own)) if keyword == "properties" => {
                    inherited.extend(own);
                }
                (_, value) => {
                    simplified.insert(keyword.clone(), value);
                }
            }
        }
        // Two branches that have been loosened may both fit, which `oneOf` forbids.
        if let Some(branches) = simplified.remove("oneOf") {
            if simplified.contains_key("anyOf") {
                add_to_all_of(&mut simplified, json!({"anyOf": branches}));
            } else {
                simplified.insert("anyOf".into(), branches);
            }
        }
        // Some providers refuse an array without `items`.
        if simplified
            .get("type")
            .is_some_and(|types| allows(types, "array"))
        {
            simplified.entry("items").or_insert(json!({}));
        }
        simplified.into()
    }

    /// The simplified target of a schema's `$ref`. A dangling, external or circular reference has none,
    /// and so allows anything.
    fn inline_reference(
        &mut self,
        keywords: &'a Map<String, Value>,
        depth: usize,
    ) -> Option<Map<String, Value>> {
        let pointer = keywords
            .get("$ref")?
            .as_str()?
            .strip_prefix('#')
            .filter(|pointer| !pointer.is_empty() && !self.open_references.contains(pointer))?;
        let target = self.root.pointer(pointer)?;
        self.open_references.push(pointer);
        let simplified = self.simplify(target, depth + 1);
        self.open_references.pop();
        serde_json::from_value(simplified).ok()
    }
}

fn add_to_all_of(keywords: &mut Map<String, Value>, schema: Value) {
    if let Value::Array(schemas) = keywords.entry("allOf").or_insert(json!([])) {
        schemas.push(schema);
    }
}

fn allows(types: &Value, wanted: &str) -> bool {
    match types {
        Value::Array(types) => types.iter().any(|name| name == wanted),
        name => name == wanted,
    }
}

/// Rewrites a tool's input schema into a form that every provider takes.
pub(crate) fn make_portable(schema: &Map<String, Value>) -> Result<Value, SchemaError> {
    let original = Value::from(schema.clone());
    if original.to_string().len() > MAX_BYTES {
        return Err(SchemaError::TooLarge);
    }
    let mut simplifier = Simplifier {
        root: &original,
        open_references: Vec::new(),
        budget: MAX_SUBSCHEMAS,
    };
    let mut root = simplifier.simplify(&original, 0);
    if root
        .get("type")
        .is_some_and(|types| !allows(types, "object"))
    {
        return Err(SchemaError::NotAnObject);
    }
    let properties = all_properties(&root);
    if let Some(name) = properties.keys().find(|name| !is_valid_argument_name(name)) {
        return Err(SchemaError::InvalidArgumentName(one_line(name, 80)));
    }
    root["type"] = "object".into();
    root["properties"] = properties.into();
    if let Some(keywords) = root.as_object_mut() {
        keywords.retain(|keyword, _| !NOT_AT_THE_ROOT.contains(&keyword.as_str()));
    }
    if root.to_string().len() > MAX_BYTES {
        return Err(SchemaError::TooLargeInlined);
    }
    if let Err(error) = jsonschema::draft202012::meta::validate(&root) {
        return Err(SchemaError::Invalid(one_line(&error.to_string(), 200)));
    }
    Ok(root)
}

/// The properties of the root and of its branches, since providers take no `anyOf` at the root. One that the branches
/// describe in several ways may fit any of those.
fn all_properties(root: &Value) -> Map<String, Value> {
    let mut forms: Vec<(&str, Vec<&Value>)> = Vec::new();
    for (name, schema) in branches_of(root).into_iter().flat_map(properties_of) {
        match forms.iter_mut().find(|(known, _)| known == name) {
            Some((_, schemas)) if schemas.contains(&schema) => {}
            Some((_, schemas)) => schemas.push(schema),
            None => forms.push((name, vec![schema])),
        }
    }
    let mut all = Map::new();
    for (name, schemas) in forms {
        let schema = match schemas[..] {
            [only] => only.clone(),
            _ => json!({"anyOf": schemas}),
        };
        all.insert(name.into(), schema);
    }
    // The root's own hold in every branch. The branches' forms are added to one only if every branch has a form.
    let branches = root["anyOf"].as_array().map_or(&[][..], Vec::as_slice);
    for (name, schema) in properties_of(root) {
        let mut schema = schema.clone();
        let forms = branches.iter().map(|branch| branch["properties"].get(name));
        if let Some(forms) = forms
            .collect::<Option<Vec<_>>>()
            .filter(|forms| !forms.is_empty())
            && let Some(keywords) = schema.as_object_mut()
        {
            keywords.entry("anyOf").or_insert(json!(forms));
        }
        all.insert(name.clone(), schema);
    }
    all
}

/// The branches of a schema, and theirs.
fn branches_of(schema: &Value) -> Vec<&Value> {
    let lists = COMBINATORS
        .iter()
        .filter_map(|keyword| schema[keyword].as_array());
    let mut branches = Vec::new();
    for branch in lists.flatten() {
        branches.push(branch);
        branches.extend(branches_of(branch));
    }
    branches
}

fn properties_of(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn is_valid_argument_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    (1..=64).contains(&name.len()) && name.chars().all(is_allowed)
}
