use std::sync::Arc;

use depute_types::{Effect, ToolContext, ToolError, tool_arguments};

use crate::{
    adapter::{BuiltIn, Outcome, blocking},
    output::Lines,
    walk::Search,
    workspace::Workspace,
};

tool_arguments! {
    pub(crate) struct Glob {
        /// Such as **/*.rs
        pattern: String,
        /// Folder to search
        path: Option<String>,
    }
}

impl BuiltIn for Glob {
    const NAME: &str = "glob";
    const EFFECT: Effect = Effect::Read;
    const DESCRIPTION: &str = "List the files whose paths match a pattern.";
    const SHOWS_CONTENT: bool = false;

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> Outcome {
        let arguments = Self {
            pattern: workspace.own_path(self.pattern.into()).into(),
            ..self
        };
        blocking(move || glob(&workspace, &arguments, &context).map(Into::into)).await
    }
}

fn glob(
    workspace: &Workspace,
    arguments: &Glob,
    context: &ToolContext,
) -> Result<String, ToolError> {
    // Only `path` is resolved, so it takes the folders that lead through a link or upward.
    if let Some((folder, rest)) = indirect_start(workspace, arguments) {
        return glob(
            workspace,
            &Glob {
                pattern: rest.to_owned(),
                path: Some(folder),
            },
            context,
        );
    }
    let search = Search::new(
        workspace,
        context,
        arguments.path.as_deref(),
        Some(&arguments.pattern),
    )?;
    let mut files = search.files(|| |_| true);
    if files.is_empty() {
        search.check_pattern()?;
        files.extend(search.named_file());
    }
    let skips = search.skips();
    let mut lines = Lines::new(context, skips.len());
    let shown = files
        .iter()
        .take_while(|path| lines.push(path.as_str()))
        .count();
    let is_folder = || {
        workspace
            .readable(&arguments.pattern, context)
            .is_ok_and(|it| it.path().is_dir())
    };
    let listed = match files.len() {
        0 if is_folder() => {
            format!(
                "That is a folder. List its files with {}/**",
                arguments.pattern.trim_end_matches('/')
            )
        }
        // A bare name asks where the file is.
        0 if !arguments.pattern.contains(['*', '?', '/']) => {
            let at_any_depth = Glob {
                pattern: format!("**/{}", arguments.pattern),
                path: arguments.path.clone(),
            };
            return glob(workspace, &at_any_depth, context);
        }
        0 if arguments.pattern.contains("**") => "No files match.".into(),
        0 => "No files match. Start the pattern with **/ to look in subfolders too.".into(),
        all if shown < all => {
            format!(
                "{}[{shown} of {all} files. For the rest, narrow the pattern or the path.]",
                lines.text
            )
        }
        _ => lines.text,
    };
    Ok(skips + &listed)
}

/// The pattern's first folder, if a walk wouldn't enter it, and the rest of the pattern.
fn indirect_start<'a>(workspace: &Workspace, arguments: &'a Glob) -> Option<(String, &'a str)> {
    let (pattern, root) = (
        &arguments.pattern,
        arguments
            .path
            .as_ref()
            .map(|path| format!("{path}/"))
            .unwrap_or_default(),
    );
    let mut ends = pattern
        .match_indices('/')
        .map(|(at, _)| at)
        .take_while(|&at| !pattern[..at].contains('*'));
    let is_indirect = |folder: &str| {
        let place = workspace.sandbox.base().join(&root).join(folder);
        folder.rsplit('/').next() == Some("..")
            || (folder == "~" && !place.exists())
            || place.is_symlink()
    };
    let end = ends.find(|&at| !pattern.starts_with('/') && is_indirect(&pattern[..at]))?;
    Some((format!("{root}{}", &pattern[..=end]), &pattern[end + 1..]))
}
