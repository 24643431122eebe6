//! The only module that uses `serde_yaml`. It adds the limits on size that `serde_yaml` lacks.

use std::{cell::Cell, fmt};

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_json::{Map, Value};

/// Nesting takes the scanner quadratic time, and quotes hide the true depth, so all brackets count.
const MAX_BRACKETS: usize = 1000;
const MAX_EXPANDED_BYTES: usize = 256 * 1024;

pub(crate) enum YamlError {
    /// The text is not YAML, for this reason.
    Invalid(String),
    TooBig(Limit),
}

/// A limit that a text has passed.
#[derive(Clone, Copy)]
pub(crate) enum Limit {
    Brackets,
    Aliases,
    Nesting,
}

impl Limit {
    pub(crate) fn message(self) -> &'static str {
        match self {
            Self::Brackets => "the frontmatter has more than 1,000 opening brackets",
            Self::Aliases => "the frontmatter's aliases expand to more than 256 KiB",
            Self::Nesting => "the frontmatter is nested more than 128 levels deep",
        }
    }
}

/// Parses YAML into JSON values. All the texts that one parser reads share the limit on their expanded size.
pub(crate) struct YamlParser {
    expanded_bytes: Cell<usize>,
}

impl YamlParser {
    pub(crate) fn new() -> Self {
        Self {
            expanded_bytes: Cell::new(0),
        }
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Value, YamlError> {
        let brackets = text
            .bytes()
            .filter(|byte| matches!(byte, b'[' | b'{'))
            .count();
        if brackets > MAX_BRACKETS {
            return Err(YamlError::TooBig(Limit::Brackets));
        }
        self.deserialize(serde_yaml::Deserializer::from_str(text))
            .map_err(|error| self.classify(&error))
    }

    /// Only the message of a `serde_yaml` error shows its kind.
    fn classify(&self, error: &serde_yaml::Error) -> YamlError {
        let message = error.to_string();
        if self.is_over_limit() || message.contains("repetition limit exceeded") {
            return YamlError::TooBig(Limit::Aliases);
        }
        if message.contains("recursion limit exceeded") {
            return YamlError::TooBig(Limit::Nesting);
        }
        // The position is relative to the fragment, and the caller knows the real one.
        let cause = message.split(" at line ").next().unwrap_or_default();
        YamlError::Invalid(cause.to_owned())
    }

    fn count_bytes<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.expanded_bytes
            .set(self.expanded_bytes.get().saturating_add(bytes));
        if self.is_over_limit() {
            return Err(E::custom("too big"));
        }
        Ok(())
    }

    fn is_over_limit(&self) -> bool {
        self.expanded_bytes.get() > MAX_EXPANDED_BYTES
    }
}

/// A string without its quotes, and any other value as JSON.
pub(crate) fn to_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl<'de> DeserializeSeed<'de> for &YamlParser {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.count_bytes(1)?;
        deserializer.deserialize_any(self)
    }
}

/// A number that JSON can't hold becomes a string, since `null` would read as "not set".
impl<'de> Visitor<'de> for &YamlParser {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(if number.is_finite() {
            number.into()
        } else {
            number.to_string().into()
        })
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.count_bytes(text.len())?;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some((key, value)) = access.next_entry_seed(self, self)? {
            let key = to_text(&key);
            if map.contains_key(&key) {
                return Err(de::Error::custom(format!("`{key}` appears twice")));
            }
            map.insert(key, value);
        }
        Ok(Value::Object(map))
    }

    /// A tagged value becomes `{"!tag": value}`.
    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<Value, A::Error> {
        let (tag, variant): (String, _) = access.variant()?;
        self.count_bytes(tag.len())?;
        let mut map = Map::new();
        map.insert(format!("!{tag}"), variant.newtype_variant_seed(self)?);
        Ok(Value::Object(map))
    }
}
