use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use depute_types::{BoxFuture, Effect, Image, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Workspace, output, workspace::blocking};

/// The largest file that is read or changed whole.
pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_IMAGE_BYTES: usize = 5_000_000;

pub(crate) struct ReadFile(pub(crate) Arc<Workspace>);

#[derive(Deserialize)]
struct Arguments {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

pub(crate) fn spec() -> ToolSpec {
    let parameters = json!({
        "type": "object",
        "properties": {
            "path": {"type": "string"},
            "offset": {"type": "integer", "description": "First line, from 1"},
            "limit": {"type": "integer", "description": "Number of lines"},
        },
        "required": ["path"],
    });
    ToolSpec::new("read_file", Effect::Read, "Read a text file or an image.", parameters)
}

impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        spec()
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        let (workspace, context) = (self.0.clone(), context.clone());
        Box::pin(blocking(move || read(&workspace, &serde_json::from_value(arguments)?, &context)))
    }
}

fn read(
    workspace: &Workspace,
    arguments: &Arguments,
    context: &ToolContext,
) -> Result<ToolOutput, ToolError> {
    let location = workspace.readable(&arguments.path, context)?;
    let bytes = location.read(MAX_FILE_BYTES).map_err(|error| match error {
        depute_sandbox::Error::TooLarge(..) => ToolError::new(format!("{error}; search it with grep")),
        depute_sandbox::Error::Missing(_) | depute_sandbox::Error::NotAFile(_) => {
            ToolError::new(format!("{error}; find files with glob"))
        }
        _ => error.into(),
    })?;
    let path = location.short_path();
    if let Some(relative) = location.in_base().filter(|_| context.writes) {
        context.note_seen(relative, crate::write::digest(&bytes))?;
    }
    if let Some(media_type) = image_type(&bytes) {
        if !context.takes_images {
            return Err(ToolError::new(format!("`{path}` is an image, and this model takes only text")));
        }
        if bytes.len() > MAX_IMAGE_BYTES {
            return Err(ToolError::new(format!("`{path}` is an image larger than the limit of 5 MB")));
        }
        let mut output = ToolOutput::from(format!("The image {path}"));
        output.image = Some(Image::new(media_type, BASE64_STANDARD.encode(&bytes)));
        return Ok(output);
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(ToolError::new(format!("`{path}` is a binary file of {} bytes, not text", bytes.len())));
    }
    page(&text, arguments, output::room(context)).map(Into::into)
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// A line that is longer than a page counts as several, so that `offset` alone reaches every byte.
fn lines(text: &str, room: usize) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').flat_map(move |mut line| {
        std::iter::from_fn(move || {
            let (piece, rest) = line.split_at(line.floor_char_boundary(room));
            line = rest;
            Some(piece).filter(|piece| !piece.is_empty())
        })
    })
}

fn page(text: &str, arguments: &Arguments, room: usize) -> Result<String, ToolError> {
    let (total, first) = (lines(text, room).count(), arguments.offset.unwrap_or(1).max(1));
    if total == 0 {
        return Ok("[The file is empty.]".into());
    }
    if first > total {
        return Err(ToolError::new(format!("offset {first} is past the end: the file has {total} lines")));
    }
    let limit = arguments.limit.filter(|&limit| limit > 0).unwrap_or(total);
    let (mut page, mut next) = (String::new(), first);
    for line in lines(text, room).skip(first - 1).take(limit) {
        if page.len() + line.len() > room {
            break;
        }
        page.push_str(line);
        next += 1;
    }
    if next <= total {
        page.push_str(&format!("\n[Lines {first}-{} of {total}. Read on with offset={next}.]", next - 1));
    }
    Ok(page)
}
