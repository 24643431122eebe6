use std::sync::Arc;

use depute_types::{BoxFuture, Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Workspace, output::Lines, walk::Search, workspace::blocking};

pub(crate) struct Glob(pub(crate) Arc<Workspace>);

#[derive(Deserialize)]
struct Arguments {
    pattern: String,
    path: Option<String>,
}

pub(crate) fn spec() -> ToolSpec {
    let parameters = json!({
        "type": "object",
        "properties": {
            "pattern": {"type": "string", "description": "Such as **/*.rs"},
            "path": {"type": "string", "description": "Folder to search"},
        },
        "required": ["pattern"],
    });
    ToolSpec::new("glob", Effect::Read, "List the files whose paths match a pattern.", parameters)
}

impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        spec()
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        let (workspace, context) = (self.0.clone(), context.clone());
        Box::pin(blocking(move || {
            glob(&workspace, &serde_json::from_value(arguments)?, &context).map(Into::into)
        }))
    }
}

fn glob(workspace: &Workspace, arguments: &Arguments, context: &ToolContext) -> Result<String, ToolError> {
    let files = Search::new(workspace, context, arguments.path.as_deref(), Some(&arguments.pattern))?
        .files(|| |_| true);
    let mut lines = Lines::new(context);
    let shown = files.iter().take_while(|path| lines.push(path.as_str())).count();
    Ok(match files.len() {
        0 if arguments.pattern.contains("**") => "No files match.".into(),
        0 => "No files match. Start the pattern with **/ to look in subfolders too.".into(),
        all if shown < all => {
            format!("{}[{shown} of {all} files. For the rest, narrow the pattern or the path.]", lines.text)
        }
        _ => lines.text,
    })
}
