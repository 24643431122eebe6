//! The only module that knows `serde_yaml`, and the bounds that it lacks.

use std::{cell::Cell, fmt};

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_json::{Map, Value};

/// Nesting takes the scanner quadratic time, and quotes hide the true depth, so all brackets count.
const MAX_BRACKETS: usize = 1000;
const MAX_EXPANDED_BYTES: usize = 256 * 1024;

pub(crate) enum Fault {
    Invalid(String),
    TooBig(&'static str),
}

/// Parses texts against one allowance for what their aliases expand to.
pub(crate) struct Yaml {
    allowance: Cell<Option<usize>>,
}

impl Yaml {
    pub(crate) fn new() -> Self {
        Self {
            allowance: Cell::new(Some(MAX_EXPANDED_BYTES)),
        }
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Value, Fault> {
        if text
            .bytes()
            .filter(|byte| matches!(byte, b'[' | b'{'))
            .count()
            > MAX_BRACKETS
        {
            return Err(Fault::TooBig(
                "the frontmatter has more than 1,000 opening brackets",
            ));
        }
        self.deserialize(serde_yaml::Deserializer::from_str(text))
            .map_err(|error| {
                let cause = error.to_string();
                if self.allowance.get().is_none() || cause.contains("repetition limit exceeded") {
                    Fault::TooBig("the frontmatter's aliases expand to more than 256 KiB")
                } else if cause.contains("recursion limit exceeded") {
                    Fault::TooBig("the frontmatter is nested more than 128 levels deep")
                } else {
                    // The position is relative to the fragment, and the caller knows the real one.
                    Fault::Invalid(
                        cause
                            .split(" at line ")
                            .next()
                            .unwrap_or_default()
                            .to_owned(),
                    )
                }
            })
    }

    fn spend<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.allowance.set(
            self.allowance
                .get()
                .and_then(|left| left.checked_sub(bytes)),
        );
        self.allowance
            .get()
            .map(drop)
            .ok_or_else(|| E::custom("too big"))
    }
}

impl<'de> DeserializeSeed<'de> for &Yaml {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(1)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($kind:ty) => $convert:expr;)*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Value, E> {
            Ok($convert(value))
        }
    )*};
}

fn spelled(value: impl ToString) -> Value {
    Value::String(value.to_string())
}

impl<'de> Visitor<'de> for &Yaml {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    scalars! {
        visit_bool(bool) => Value::from;
        visit_i64(i64) => Value::from;
        visit_u64(u64) => Value::from;
        visit_i128(i128) => spelled;
        visit_u128(u128) => spelled;
        // JSON has no infinity, and `null` would read as "not set".
        visit_f64(f64) => |number: f64| if number.is_finite() { number.into() } else { spelled(number) };
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.spend(text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some((key, value)) = access.next_entry_seed(self, self)? {
            let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            if map.insert(key.clone(), value).is_some() {
                return Err(de::Error::custom(format!("`{key}` appears twice")));
            }
        }
        Ok(Value::Object(map))
    }

    /// A tagged value becomes `{"!tag": value}`.
    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<Value, A::Error> {
        let (tag, variant): (String, _) = access.variant()?;
        self.spend(tag.len())?;
        Ok(Value::Object(Map::from_iter([(
            format!("!{tag}"),
            variant.newtype_variant_seed(self)?,
        )])))
    }
}
