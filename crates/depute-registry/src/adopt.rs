//! Copies another tool's agent into one of Depute's own folders.

use camino::Utf8PathBuf;
use depute_definition::{Diagnostic, Dialect, Origin, Reading, respelled};

use crate::{AgentFile, EditError, Registry, Scope, edit::name_line, files};

impl AgentFile {
    /// Whether the file is in a dialect that [`Registry::adopt`] can copy.
    pub fn can_be_adopted(&self) -> bool {
        matches!(self.dialect, Dialect::Common | Dialect::Copilot)
    }
}

impl Registry {
    /// Copies another tool's file into Depute's own folder in `scope`, where it wins its name and can be edited.
    pub fn adopt(&self, file: &AgentFile, scope: Scope) -> Result<Utf8PathBuf, EditError> {
        let Some(path) = &file.path else {
            return Err(EditError::Builtin(file.name.clone()));
        };
        let would_differ = || {
            let error =
                Diagnostic::error("a copy would not mean the same outside its own tool's folder")
                    .with_help("edit it there, or write a new agent");
            EditError::Unusable(path.clone(), error)
        };
        if !file.can_be_adopted() {
            return Err(would_differ());
        }
        let original =
            files::read_text(path).map_err(|error| EditError::Unusable(path.clone(), error))?;
        let origin = Origin::imported(&file.name).dialect(file.dialect);
        let mut copy = respelled(&original, origin).ok_or_else(would_differ)?;
        // Only other tools' files may leave the name out.
        if Reading::of(&copy, Origin::native()).name.is_none() {
            insert_name(&mut copy, &file.name);
        }
        self.create(scope, &copy)
    }
}

/// Adds a `name` field after the opening fence, with the fence's own indentation and line end.
fn insert_name(text: &mut String, name: &str) {
    let Some(fence_start) = text.find("---") else {
        return;
    };
    let (before, from_fence) = text.split_at(fence_start);
    let Some((fence, _)) = from_fence.split_once('\n') else {
        return;
    };
    let indent = before.rsplit('\n').next().unwrap_or_default();
    let line_end = if fence.ends_with('\r') { "\r\n" } else { "\n" };
    let line = format!("{indent}{}{line_end}", name_line(name));
    let next_line_start = fence_start + fence.len() + 1;
    text.insert_str(next_line_start, &line);
}
