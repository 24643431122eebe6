//! Converts a call's result into text and at most one image, for a model.

use depute_text::cut;
use depute_types::{Image, ToolError, ToolOutput};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

/// Each kind of image that every provider takes, and how its Base64 starts. A wrong type fails the whole request.
const IMAGES: &[(&str, &str)] = &[
    ("image/png", "iVBORw0KGg"),
    ("image/jpeg", "/9j/"),
    ("image/gif", "R0lGOD"),
    ("image/webp", "UklGR"),
];
/// Five megabytes, in Base64.
const MAX_IMAGE_CHARS: usize = 6_666_668;
const NOT_AN_IMAGE: &str = "it is no image that a model takes";

pub(crate) fn to_output(
    result: CallToolResult,
    takes_images: bool,
) -> Result<ToolOutput, ToolError> {
    let mut converter = Converter {
        takes_images,
        is_error: result.is_error == Some(true),
        image: None,
    };
    let has_text = result
        .content
        .iter()
        .any(|block| matches!(block, ContentBlock::Text(_)));
    let mut texts: Vec<String> = result
        .content
        .into_iter()
        .map(|block| converter.block_text(block))
        .collect();
    // By the protocol, any text block repeats the structured content.
    if !has_text && let Some(structured) = result.structured_content {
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
    output.image = converter.image;
    Ok(output)
}

struct Converter {
    takes_images: bool,
    is_error: bool,
    /// The result's first usable image.
    image: Option<Image>,
}

impl Converter {
    fn block_text(&mut self, block: ContentBlock) -> String {
        match block {
            ContentBlock::Text(block) => block.text,
            ContentBlock::Image(block) => self.add_binary(block.data, &block.mime_type),
            ContentBlock::Audio(block) => not_shown(&block.mime_type, NOT_AN_IMAGE),
            ContentBlock::ResourceLink(link) => format!("[A link to {}: {}]", link.name, link.uri),
            ContentBlock::Resource(block) => match block.resource {
                ResourceContents::TextResourceContents { text, .. } => text,
                ResourceContents::BlobResourceContents {
                    blob, mime_type, ..
                } => self.add_binary(blob, mime_type.as_deref().unwrap_or("data")),
                _ => not_shown("resource", NOT_AN_IMAGE),
            },
            _ => not_shown("content", NOT_AN_IMAGE),
        }
    }

    /// Keeps the data as the result's image if it can be one, and returns the text that stands for it.
    fn add_binary(&mut self, base64: String, stated_type: &str) -> String {
        let Some(&(media_type, _)) = IMAGES.iter().find(|(_, start)| base64.starts_with(start))
        else {
            return not_shown(stated_type, NOT_AN_IMAGE);
        };
        let reason = if !self.takes_images {
            "this model takes only text"
        } else if base64.len() > MAX_IMAGE_CHARS {
            "it is larger than 5 MB"
        } else if self.is_error {
            "the call failed"
        } else if self.image.is_some() {
            "only a result's first image is"
        } else {
            self.image = Some(Image::new(media_type, base64));
            return "[An image.]".to_owned();
        };
        not_shown(stated_type, reason)
    }
}

fn not_shown(what: &str, reason: &str) -> String {
    format!("[Some `{}` is not shown: {reason}.]", cut(what, 60))
}
