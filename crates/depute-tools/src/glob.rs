//! The `glob` tool.

use std::sync::Arc;

use camino::Utf8Path;
use depute_types::{Effect, ToolContext, ToolError, tool_arguments};

use crate::{
    adapter::{BuiltIn, ToolResult, blocking},
    output::LineBuffer,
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

    async fn run(mut self, workspace: Arc<Workspace>, context: ToolContext) -> ToolResult {
        self.pattern = workspace.path_in_copy(&self.pattern).into_owned();
        blocking(move || Ok(self.list(&workspace, &context)?.into())).await
    }
}

impl Glob {
    fn list(&self, workspace: &Workspace, context: &ToolContext) -> Result<String, ToolError> {
        if let Some(equivalent) = self.with_indirect_folder_as_path(workspace, context) {
            return equivalent.list(workspace, context);
        }
        let search = Search::new(
            workspace,
            context,
            self.path.as_deref(),
            Some(&self.pattern),
        )?;
        let mut files = search.all_files();
        if files.is_empty() {
            search.check_pattern()?;
            if let Some(file) = search.file_named_by_pattern() {
                files.push(file);
            }
        }
        let skipped = search.take_skipped_note();
        if files.is_empty() {
            return self.without_matches(skipped, &search, workspace, context);
        }

        let mut lines = LineBuffer::new(context, skipped.len());
        let mut shown = 0;
        for file in &files {
            if !lines.push(file.as_str()) {
                break;
            }
            shown += 1;
        }
        let mut result = skipped + &lines.text;
        if shown < files.len() {
            result += &format!(
                "[{shown} of {} files. For the rest, narrow the pattern or the path.]",
                files.len()
            );
        }
        Ok(result)
    }

    /// The result when no file matches. `skipped` is the search's note on what it left out.
    fn without_matches(
        &self,
        skipped: String,
        search: &Search<'_>,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let pattern = &self.pattern;
        let location = workspace.locate_readable(pattern, context);
        if location.is_ok_and(|location| location.path().is_dir()) {
            let folder = pattern.trim_end_matches('/');
            return Ok(format!(
                "{skipped}That is a folder. List its files with {folder}/**"
            ));
        }
        // A bare name asks where the file is.
        if !pattern.contains(['*', '?', '/']) {
            let at_any_depth = Self {
                pattern: format!("**/{pattern}"),
                path: self.path.clone(),
            };
            return at_any_depth.list(workspace, context);
        }
        let ignored = search.note_on_ignored(|_| true);
        if pattern.contains("**") {
            Ok(skipped + "No files match." + &ignored)
        } else {
            Ok(skipped
                + "No files match. Start the pattern with **/ to look in subfolders too."
                + &ignored)
        }
    }

    /// The same call with the start of its pattern moved to `path`, if that start goes through a link, `..` or `~`, or is
    /// an absolute path outside the project.
    ///
    /// A walk follows none of those, but the sandbox resolves them in `path`.
    fn with_indirect_folder_as_path(
        &self,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Option<Self> {
        let base = workspace.sandbox.base();
        let is_absolute = self.pattern.starts_with('/');
        if is_absolute && Utf8Path::new(&self.pattern).starts_with(base) {
            return None;
        }
        let root = self.path.as_ref().filter(|_| !is_absolute);
        let root = root.map(|path| format!("{path}/")).unwrap_or_default();

        let mut moved = None;
        for (slash, _) in self.pattern.match_indices('/') {
            let folder = &self.pattern[..slash];
            if folder.contains('*') {
                break;
            }
            let path = format!("{root}{folder}/");
            let full_path = base.join(&root).join(folder);
            let goes_up = folder.rsplit('/').next() == Some("..");
            let is_home = folder == "~" && !full_path.exists();
            let is_indirect = goes_up || is_home || full_path.is_symlink();
            let is_readable = || {
                workspace
                    .locate_readable(&path, context)
                    .is_ok_and(|it| it.path().is_dir())
            };
            // `../` may be closed where `../library/` is open.
            if (is_indirect && !is_absolute) || ((is_absolute || moved.is_some()) && is_readable())
            {
                let pattern = self.pattern[slash + 1..].to_owned();
                moved = Some(Self {
                    pattern,
                    path: Some(path),
                });
            }
        }
        moved
    }
}
