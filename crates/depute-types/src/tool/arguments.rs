//! One declaration of a tool's arguments gives both their struct and their JSON Schema.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// Declares a struct of [`Arguments`]. A field's doc comment is what the model reads.
#[macro_export]
macro_rules! tool_arguments {
    ($(#[$meta:meta])* $vis:vis struct $name:ident { $($(#[doc = $doc:literal])? $field:ident: $kind:ty,)* }) => {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        $vis struct $name { $($field: $kind,)* }

        impl $crate::Arguments for $name {
            fn schema() -> serde_json::Value {
                $crate::arguments_schema(&[
                    $((stringify!($field), <$kind as $crate::Argument>::FORM, concat!($($doc)?)),)*
                ])
            }
        }
    };
}

/// The arguments of a tool, as [`tool_arguments!`](crate::tool_arguments) declares them.
pub trait Arguments: DeserializeOwned {
    /// The JSON Schema that the model is given.
    fn schema() -> Value;
}

/// A type that one argument can have.
pub trait Argument {
    /// Its JSON type, and whether it is required.
    const FORM: (&'static str, bool);
}

impl Argument for String {
    const FORM: (&'static str, bool) = ("string", true);
}

impl Argument for bool {
    const FORM: (&'static str, bool) = ("boolean", true);
}

impl Argument for u64 {
    const FORM: (&'static str, bool) = ("integer", true);
}

impl Argument for usize {
    const FORM: (&'static str, bool) = u64::FORM;
}

impl<T: Argument> Argument for Option<T> {
    const FORM: (&'static str, bool) = (T::FORM.0, false);
}

/// The JSON Schema of an object, from each argument's name, [form](Argument::FORM) and description.
pub fn arguments_schema(arguments: &[(&str, (&str, bool), &str)]) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for &(name, (kind, is_required), description) in arguments {
        let mut property = json!({"type": kind});
        if !description.is_empty() {
            property["description"] = description.trim().into();
        }
        properties.insert(name.into(), property);
        if is_required {
            required.push(name);
        }
    }
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
