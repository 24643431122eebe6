//! A call's result, for a model.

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

pub(crate) fn output(result: CallToolResult, takes_images: bool) -> Result<ToolOutput, ToolError> {
    let (is_error, mut image) = (result.is_error == Some(true), None);
    let mut binary = |data: String, stated: &str| {
        let kind = IMAGES
            .iter()
            .find(|(_, start)| data.starts_with(start))
            .map(|&(kind, _)| kind);
        let obstacles = [
            (kind.is_none(), "it is no image that a model takes"),
            (!takes_images, "this model takes only text"),
            (data.len() > MAX_IMAGE_CHARS, "it is larger than 5 MB"),
            (is_error, "the call failed"),
            (image.is_some(), "only a result's first image is"),
        ];
        match obstacles.into_iter().find(|(applies, _)| *applies) {
            Some((_, why)) => format!("[Some `{}` is not shown: {why}.]", cut(stated, 60)),
            None => {
                image = kind.map(|kind| Image::new(kind, data));
                "[An image.]".to_owned()
            }
        }
    };
    let has_text = result
        .content
        .iter()
        .any(|block| matches!(block, ContentBlock::Text(_)));
    let mut texts = Vec::from_iter(result.content.into_iter().map(|block| match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(block) => binary(block.data, &block.mime_type),
        ContentBlock::Audio(block) => binary(String::new(), &block.mime_type),
        ContentBlock::ResourceLink(link) => format!("[A link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(block) => match block.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            ResourceContents::BlobResourceContents {
                blob, mime_type, ..
            } => binary(blob, mime_type.as_deref().unwrap_or("data")),
            _ => binary(String::new(), "resource"),
        },
        _ => binary(String::new(), "content"),
    }));
    // The text is meant to repeat it.
    texts.extend(
        result
            .structured_content
            .filter(|_| !has_text)
            .map(|value| value.to_string()),
    );
    let text = Some(texts.join("\n"))
        .filter(|text| !text.trim().is_empty())
        .unwrap_or_else(|| "[No output.]".into());
    if is_error {
        return Err(ToolError::new(text));
    }
    let mut output = ToolOutput::from(text);
    output.image = image;
    Ok(output)
}
