#![allow(missing_docs, clippy::unwrap_used)]

mod forms;
mod properties;

use depute_frontmatter::Reader;
use serde_json::Value;

fn reader() -> Reader {
    Reader::new()
        .prose_key("description")
        .guarded_keys(|key| key == "tools")
}

/// The fields as one object, or the first error.
fn fields(text: &str) -> Result<Value, String> {
    let document = reader().read(text).ok_or("no frontmatter")?;
    if let Some(error) = document.errors.first() {
        return Err(format!("{}: {}", error.line().unwrap(), error.message));
    }
    document
        .fields
        .into_iter()
        .map(|field| Ok((field.key, field.value.map_err(|error| error.message)?)))
        .collect()
}
