//! The `read_file` tool.

use std::{fs, io, ops::Range, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::Utf8Path;
use depute_sandbox::Location;
use depute_text::closest;
use depute_types::{Effect, Image, Subject, ToolContext, ToolError, ToolOutput, tool_arguments};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, ToolResult, blocking},
    knowledge, notebook, output,
    page::PageRequest,
    readable::{check_not_withheld, read_subjects},
    text_file::{MAX_FILE_BYTES, TextFile},
    workspace::Workspace,
};

const NOT_UTF8: &str = "\n[This file is not UTF-8, so each \u{fffd} stands for other bytes. Change it only with edit_file.]";
const MAX_IMAGE_BYTES: usize = 5_000_000;
/// How many of a folder's names are compared with that of a missing file.
const MAX_NAMES_COMPARED: usize = 10_000;

tool_arguments! {
    pub(crate) struct ReadFile {
        path: String,
        /// First line, from 1
        offset: Option<usize>,
        /// Number of lines
        limit: Option<usize>,
    }
}

impl BuiltIn for ReadFile {
    const NAME: &str = "read_file";
    const EFFECT: Effect = Effect::Read;
    const DESCRIPTION: &str = "Read a text file, with line numbers; or an image; or list a folder.";

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> ToolResult {
        blocking(move || self.read(&workspace, &context)).await
    }

    fn refusal(
        workspace: &Workspace,
        arguments: &Value,
        context: &ToolContext,
    ) -> Option<ToolError> {
        let error = workspace
            .locate_readable(arguments["path"].as_str()?, context)
            .err()?;
        Some(error.into())
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        read_subjects(arguments)
    }
}

impl ReadFile {
    fn read(&self, workspace: &Workspace, context: &ToolContext) -> ToolResult {
        let location = workspace.locate_readable(&self.path, context)?;
        if location.path().is_dir() {
            return self.list_folder(&location, context);
        }
        check_not_withheld(&location, context)?;
        let bytes = location
            .read(MAX_FILE_BYTES)
            .map_err(|error| with_advice(error, &location))?;
        match image_type(&bytes) {
            Some(media_type) => show_image(&location, &bytes, media_type, workspace, context),
            None => self.show_text(&location, &bytes, workspace, context),
        }
    }

    fn page_request(&self, context: &ToolContext) -> PageRequest {
        PageRequest {
            offset: self.offset,
            limit: self.limit,
            max_bytes: output::content_limit(context),
            has_line_numbers: true,
        }
    }

    fn show_text(
        &self,
        location: &Location,
        bytes: &[u8],
        workspace: &Workspace,
        context: &ToolContext,
    ) -> ToolResult {
        let recorded_path = workspace.recorded_path(location);
        let mut file = TextFile::decode(bytes);
        if file.is_binary() {
            return Err(ToolError::new(format!(
                "`{}` is a binary file of {} bytes, not text",
                location.short_path(),
                bytes.len()
            )));
        }
        if file.text.is_empty() {
            note_read(recorded_path, bytes, &(0..0), 0, context)?;
            return Ok("[The file is empty.]".into());
        }
        if location.path().extension() == Some("ipynb")
            && let Some(cells) = notebook::cells(&file.text)
        {
            file.text = cells.into();
        }
        let mut page = self.page_request(context).page_of(&file.text)?;
        note_read(recorded_path, bytes, &page.range, file.text.len(), context)?;
        if file.is_lossy {
            page.text.push_str(NOT_UTF8);
        }
        Ok(page.text.into())
    }

    fn list_folder(&self, folder: &Location, context: &ToolContext) -> ToolResult {
        let mut lines = Vec::new();
        for entry in fs::read_dir(folder.path())? {
            let entry = entry?;
            let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
            lines.push(format!("{}{slash}\n", entry.file_name().display()));
        }
        if lines.is_empty() {
            return Ok("[The folder is empty.]".into());
        }
        lines.sort_unstable();
        let request = PageRequest {
            has_line_numbers: false,
            ..self.page_request(context)
        };
        Ok(request.page_of(&lines.concat())?.text.into())
    }
}

fn show_image(
    location: &Location,
    bytes: &[u8],
    media_type: &str,
    workspace: &Workspace,
    context: &ToolContext,
) -> ToolResult {
    let path = location.short_path();
    if !context.takes_images {
        return Err(ToolError::new(format!(
            "`{path}` is an image, and this model takes only text"
        )));
    }
    if bytes.len() > MAX_IMAGE_BYTES {
        return Err(ToolError::new(format!(
            "`{path}` is an image larger than the limit of 5 MB"
        )));
    }
    note_read(
        workspace.recorded_path(location),
        bytes,
        &(0..bytes.len()),
        bytes.len(),
        context,
    )?;
    let mut output = ToolOutput::from(format!("The image {path}"));
    output.images = vec![Image::new(media_type, BASE64_STANDARD.encode(bytes))];
    Ok(output)
}

/// Notes what the agent is shown. That matters only for a file that it could write.
fn note_read(
    recorded_path: Option<&Utf8Path>,
    content: &[u8],
    shown: &Range<usize>,
    length: usize,
    context: &ToolContext,
) -> io::Result<()> {
    match recorded_path {
        Some(path) if context.can_write => {
            knowledge::note_read(path, content, shown, length, context)
        }
        _ => Ok(()),
    }
}

/// Adds to the error of a read what the model can do about it.
fn with_advice(error: depute_sandbox::Error, location: &Location) -> ToolError {
    use depute_sandbox::Error::{Missing, NotAFile, TooLarge};

    let advice = match error {
        TooLarge(..) => "search it with grep".into(),
        Missing(_) | NotAFile(_) => match similar_name(location) {
            Some(name) => format!("did you mean `{name}` beside it?"),
            None => "find files with glob".into(),
        },
        _ => return error.into(),
    };
    ToolError::new(format!("{error}; {advice}"))
}

/// The name that is most like that of a missing file, in the same folder of the project.
fn similar_name(missing: &Location) -> Option<String> {
    let name = missing.in_base()?.file_name()?;
    let entries = missing.path().parent()?.read_dir_utf8().ok()?.flatten();
    let names: Vec<String> = entries
        .take(MAX_NAMES_COMPARED)
        .map(|entry| entry.file_name().to_owned())
        .collect();
    let similar = closest(name, names.iter().map(String::as_str))?;
    (similar != name).then(|| similar.to_owned())
}

/// The media type of an image, by the first bytes of its file.
fn image_type(bytes: &[u8]) -> Option<&'static str> {
    if bytes.starts_with(b"\x89PNG") {
        Some("image/png")
    } else if bytes.starts_with(b"\xff\xd8\xff") {
        Some("image/jpeg")
    } else if bytes.starts_with(b"GIF87a") || bytes.starts_with(b"GIF89a") {
        Some("image/gif")
    } else if bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP") {
        Some("image/webp")
    } else {
        None
    }
}
