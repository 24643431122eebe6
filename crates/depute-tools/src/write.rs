use std::sync::Arc;

use depute_types::{Effect, Subject, ToolContext, ToolError, tool_arguments};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, Outcome},
    change::{self, Edited, Needs},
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

impl BuiltIn for WriteFile {
    const NAME: &str = "write_file";
    const EFFECT: Effect = Effect::Write;
    const DESCRIPTION: &str = "Create a file, or replace one that you have read.";

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> Outcome {
        let (path, edit) = (self.path.clone(), self.into_edit());
        change::change(workspace, path, context, Needs::ToHaveReadIt, edit).await
    }

    fn diff(
        self,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Result<Option<String>, ToolError> {
        change::diff(
            workspace,
            &self.path.clone(),
            context,
            Needs::ToHaveReadIt,
            self.into_edit(),
        )
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        change::subjects(arguments)
    }

    fn refusal(
        workspace: &Workspace,
        arguments: &Value,
        context: &ToolContext,
    ) -> Option<ToolError> {
        change::refusal(workspace, arguments, context)
    }

    fn needs_approval(
        workspace: &Workspace,
        arguments: &Value,
        context: &ToolContext,
    ) -> Option<String> {
        change::needs_approval(workspace, arguments, context)
    }
}

impl WriteFile {
    fn into_edit(self) -> impl FnOnce(Option<&[u8]>) -> Edited {
        let Self {
            path: name,
            content,
        } = self;
        move |old: Option<&[u8]>| {
            let rewritten = old
                .map(|old| rewrite(&TextFile::decode(old), &content))
                .transpose();
            let new = rewritten
                .map_err(|why| ToolError::new(format!("`{name}` was not written: {why}")))?;
            let note = match &new {
                Some(new) if Some(&new[..]) == old => {
                    " Nothing changed; a rewrite keeps the file's encoding and line ends."
                }
                Some(new) if new != content.as_bytes() => " It keeps its encoding and line ends.",
                _ => "",
            };
            let new = new.unwrap_or_else(|| content.into_bytes());
            let report = format!("Wrote {} bytes to {name}.{note}", new.len());
            Ok((new, report))
        }
    }
}

fn rewrite(old: &TextFile<'_>, content: &str) -> Result<Vec<u8>, &'static str> {
    if old.is_lossy {
        return Err(
            "it is not UTF-8, so a rewrite would destroy its other bytes. Use edit_file, which keeps them",
        );
    }
    if is_copied_from(content, &old.text) {
        return Err(COPIED_NUMBERS);
    }
    Ok(old.rewritten(content))
}
