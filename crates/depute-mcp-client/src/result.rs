//! Converts a call's result into text and images, for a model.
//!
//! The result is read as plain JSON, since the SDK's types reject all of it for one block of an unknown kind.

use depute_text::cut;
use depute_types::{Image, ToolError, ToolOutput};
use serde_json::Value;

/// Five megabytes, in Base64.
const MAX_IMAGE_CHARS: usize = 6_666_668;
/// Past this many images in a request, providers take only small ones.
const MAX_IMAGES: usize = 20;
/// The keys that say nothing of the value that they hold.
const WRAPPER_KEYS: [&str; 3] = ["result", "content", "text"];
const NOT_AN_IMAGE: &str = "it is no image that a model takes";

pub(crate) fn to_output(result: &Value, takes_images: bool) -> Result<ToolOutput, ToolError> {
    let mut converter = Converter {
        takes_images,
        is_error: result["isError"] == true,
        images: Vec::new(),
    };
    let mut texts: Vec<String> = match &result["content"] {
        Value::Array(blocks) => blocks
            .iter()
            .map(|block| converter.block_text(block))
            .collect(),
        Value::Null => Vec::new(),
        other => vec![converter.block_text(other)],
    };
    let structured = &result["structuredContent"];
    if !is_repeated(structured, &texts) {
        texts.push(structured.to_string());
    }
    let mut text = texts.join("\n");
    if text.trim().is_empty() {
        text = "[No output.]".into();
    }
    if converter.is_error {
        return Err(ToolError::new(text));
    }
    let mut output = ToolOutput::from(text);
    output.images = converter.images;
    Ok(output)
}

/// Whether the `texts` already hold all of the structured content.
fn is_repeated(structured: &Value, texts: &[String]) -> bool {
    // SDKs wrap a value that is no object in one with a single key, and give each item of a list a block.
    let only_field = structured.as_object().filter(|fields| fields.len() == 1);
    let only_value =
        only_field.and_then(|fields| WRAPPER_KEYS.iter().find_map(|key| fields.get(*key)));
    let is_each_item_a_block = only_value.and_then(Value::as_array).is_some_and(|items| {
        items.len() == texts.len()
            && items
                .iter()
                .zip(texts)
                .all(|(item, text)| spells(text, item))
    });
    let mut forms = [structured].into_iter().chain(only_value);
    structured.is_null()
        || (is_each_item_a_block && !texts.is_empty())
        || forms.any(|value| texts.iter().any(|text| spells(text, value)))
}

/// Whether `text` is this string, or this value's JSON in any layout.
fn spells(text: &str, value: &Value) -> bool {
    value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
}

struct Converter {
    takes_images: bool,
    is_error: bool,
    images: Vec<Image>,
}

impl Converter {
    fn block_text(&mut self, block: &Value) -> String {
        let kind = block["type"].as_str().unwrap_or("content");
        let fields = if kind == "resource" {
            &block["resource"]
        } else {
            block
        };
        let field = |name: &str| fields[name].as_str();
        if let Some(text) = field("text").or(block.as_str()) {
            return text.to_owned();
        }
        if let Some(base64) = field("data").or(field("blob")) {
            return self.add_binary(base64, field("mimeType").unwrap_or(kind));
        }
        match field("uri") {
            Some(uri) => format!("[A link to {}: {uri}]", field("name").unwrap_or(kind)),
            None => not_shown(kind, "it is of an unknown kind"),
        }
    }

    /// Keeps the data as one of the result's images if it can be one, and returns the text that stands for it.
    fn add_binary(&mut self, base64: &str, stated_type: &str) -> String {
        let Some(media_type) = image_type(base64) else {
            return not_shown(stated_type, NOT_AN_IMAGE);
        };
        let reason = if !self.takes_images {
            "this model takes only text"
        } else if base64.len() > MAX_IMAGE_CHARS {
            "it is larger than 5 MB"
        } else if self.is_error {
            "the call failed"
        } else if self.images.len() == MAX_IMAGES {
            "only a result's first 20 images are"
        } else {
            self.images.push(Image::new(media_type, base64));
            return "[An image.]".to_owned();
        };
        not_shown(stated_type, reason)
    }
}

fn not_shown(what: &str, reason: &str) -> String {
    format!("[Some `{}` is not shown: {reason}.]", cut(what, 60))
}

/// The type of an image that every provider takes, by how its Base64 starts. A wrong type fails the whole request.
fn image_type(base64: &str) -> Option<&'static str> {
    if base64.starts_with("iVBORw0KGg") {
        Some("image/png")
    } else if base64.starts_with("/9j/") {
        Some("image/jpeg")
    } else if base64.starts_with("R0lGOD") {
        Some("image/gif")
    } else if base64.starts_with("UklGR") && base64.get(12..16) == Some("RUJQ") {
        // Sound and video files start with `RIFF` too, but go on with other letters than `WEBP`.
        Some("image/webp")
    } else {
        None
    }
}
