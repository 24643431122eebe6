//! The `write_file` tool. It computes a file's new bytes, and [`change`](crate::change) writes them.

use depute_types::{ToolContext, ToolError, tool_arguments};

use crate::{
    change::{NewContent, WritingTool},
    page::{COPIED_NUMBERS, is_copied_from},
    text_file::TextFile,
    workspace::Workspace,
};

tool_arguments! {
    pub(crate) struct WriteFile {
        path: String,
        content: String,
    }
}

/// Why an existing file can't be replaced. Each message completes "`PATH` was not written: ".
#[derive(Debug, thiserror::Error)]
enum RewriteError {
    #[error(
        "it is not UTF-8, so a rewrite would destroy its other bytes. Use edit_file, which keeps them"
    )]
    NotUtf8,
    #[error("{COPIED_NUMBERS}")]
    CopiedLineNumbers,
}

impl WritingTool for WriteFile {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str = "Create a file, or replace one that you have read.";
    const REQUIRES_FULL_READ: bool = true;

    fn path(&self) -> &str {
        &self.path
    }

    fn apply(
        self,
        old: Option<&[u8]>,
        _: &Workspace,
        _: &ToolContext,
    ) -> Result<NewContent, ToolError> {
        let Self { path, content } = self;
        let Some(old) = old else {
            return Ok(new_content(&path, content.into_bytes(), ""));
        };
        let bytes = rewrite(old, &content)
            .map_err(|error| ToolError::new(format!("`{path}` was not written: {error}")))?;
        let note = if bytes == old {
            " Nothing changed; a rewrite keeps the file's encoding and line ends."
        } else if bytes != content.as_bytes() {
            " It keeps its encoding and line ends."
        } else {
            ""
        };
        Ok(new_content(&path, bytes, note))
    }
}

fn new_content(path: &str, bytes: Vec<u8>, note: &str) -> NewContent {
    let report = format!("Wrote {} bytes to {path}.{note}", bytes.len());
    NewContent { bytes, report }
}

/// Encodes `content` with the encoding and the line endings of the `old` file.
fn rewrite(old: &[u8], content: &str) -> Result<Vec<u8>, RewriteError> {
    let old = TextFile::decode(old);
    if old.is_lossy {
        return Err(RewriteError::NotUtf8);
    }
    if is_copied_from(content, &old.text) {
        return Err(RewriteError::CopiedLineNumbers);
    }
    Ok(old.rewritten(content))
}
