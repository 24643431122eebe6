use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use depute_sandbox::Location;
use depute_text::closest;
use depute_types::{Effect, Image, Subject, ToolContext, ToolError, ToolOutput, tool_arguments};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, Outcome, blocking},
    knowledge::{Knowledge, digest},
    output,
    page::page,
    text_file::TextFile,
    workspace::{Workspace, reading, unless_withheld},
};

/// The largest file that is read or changed whole.
pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
const NOT_UTF8: &str = "\n[This file is not UTF-8, so each \u{fffd} stands for other bytes. Change it only with edit_file.]";
const MAX_IMAGE_BYTES: usize = 5_000_000;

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

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> Outcome {
        blocking(move || read(&workspace, &self, &context)).await
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        reading(arguments)
    }

    fn refusal(
        workspace: &Workspace,
        arguments: &Value,
        context: &ToolContext,
    ) -> Option<ToolError> {
        workspace
            .readable(arguments["path"].as_str()?, context)
            .err()
            .map(Into::into)
    }
}

fn read(workspace: &Workspace, arguments: &ReadFile, context: &ToolContext) -> Outcome {
    let location = workspace.readable(&arguments.path, context)?;
    if location.path().is_dir() {
        return list(&location, arguments, context);
    }
    unless_withheld(&location, context)?;
    let bytes = location.read(MAX_FILE_BYTES).map_err(|error| match error {
        depute_sandbox::Error::TooLarge(..) => {
            ToolError::new(format!("{error}; search it with grep"))
        }
        depute_sandbox::Error::Missing(_) | depute_sandbox::Error::NotAFile(_) => {
            let hint = near_name(&location).map(|name| format!("did you mean `{name}` beside it?"));
            ToolError::new(format!(
                "{error}; {}",
                hint.as_deref().unwrap_or("find files with glob")
            ))
        }
        _ => error.into(),
    })?;
    let path = location.short_path();
    let shown = |part| match location.in_base().filter(|_| context.writes) {
        Some(relative) => Knowledge::add(relative, digest(&bytes), part, context),
        None => Ok(()),
    };
    if let Some(media_type) = image_type(&bytes) {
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
        let mut output = ToolOutput::from(format!("The image {path}"));
        output.image = Some(Image::new(media_type, BASE64_STANDARD.encode(&bytes)));
        shown((0..bytes.len(), bytes.len()))?;
        return Ok(output);
    }
    let TextFile { text, is_lossy, .. } = TextFile::decode(&bytes);
    if text.contains('\0') {
        return Err(ToolError::new(format!(
            "`{path}` is a binary file of {} bytes, not text",
            bytes.len()
        )));
    }
    if text.is_empty() {
        shown((0..0, 0))?;
        return Ok("[The file is empty.]".into());
    }
    let page = page(
        &text,
        arguments.offset,
        arguments.limit,
        output::room(context),
        true,
    )?;
    shown((page.part, text.len()))?;
    Ok((page.text + if is_lossy { NOT_UTF8 } else { "" }).into())
}

fn near_name(missing: &Location) -> Option<String> {
    let (folder, name) = missing
        .path()
        .parent()
        .zip(missing.path().file_name())
        .filter(|_| missing.in_base().is_some())?;
    let names = Vec::from_iter(
        folder
            .read_dir_utf8()
            .ok()?
            .flatten()
            .take(10_000)
            .map(|it| it.file_name().to_owned()),
    );
    closest(name, names.iter().map(String::as_str))
        .filter(|near| *near != name)
        .map(str::to_owned)
}

fn list(folder: &Location, arguments: &ReadFile, context: &ToolContext) -> Outcome {
    let entries = std::fs::read_dir(folder.path())?.map(|entry| {
        let (name, is_folder) =
            entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?.is_dir())))?;
        Ok(format!(
            "{}{}\n",
            name.display(),
            if is_folder { "/" } else { "" }
        ))
    });
    let mut names = entries.collect::<std::io::Result<Vec<_>>>()?;
    if names.is_empty() {
        return Ok("[The folder is empty.]".into());
    }
    names.sort_unstable();
    Ok(page(
        &names.concat(),
        arguments.offset,
        arguments.limit,
        output::room(context),
        false,
    )?
    .text
    .into())
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => Some("image/webp"),
        _ => None,
    }
}
