//! Lenient access to providers' JSON, where any field may be missing or of another type.

use serde_json::{Map, Value};

pub(crate) trait JsonExt {
    /// The string, or `""` for any other value.
    fn text(&self) -> &str;
    /// The unsigned integer, or 0 for any other value.
    fn count(&self) -> u64;
    /// The array's items, or none for any other value.
    fn items(&self) -> &[Value];
}

impl JsonExt for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

/// Builds an object by moving its values in. `json!` would copy each one deeply.
pub(super) fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().collect()
}

/// Appends to a string field, which may not exist yet.
pub(super) fn append_text(object: &mut Map<String, Value>, key: &str, more: &str) {
    if let Some(Value::String(text)) = object.get_mut(key) {
        text.push_str(more);
    } else {
        object.insert(key.to_owned(), more.into());
    }
}
