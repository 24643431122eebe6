//! Makes another tool's agent one of our own.

use camino::Utf8PathBuf;
use depute_definition::{Diagnostic, Dialect, Origin, Reading, respelled};

use crate::{AgentFile, EditError, Registry, Scope, edit::name_line, files};

impl AgentFile {
    /// Whether it is of a kind that [`Registry::adopt`] copies.
    #[doc(hidden)]
    pub fn can_be_adopted(&self) -> bool {
        [Dialect::Common, Dialect::Copilot].contains(&self.dialect)
    }
}

impl Registry {
    /// Copies another tool's file into a scope's own folder, where it wins and can be edited.
    pub fn adopt(&self, entry: &AgentFile, scope: Scope) -> Result<Utf8PathBuf, EditError> {
        let path = entry
            .path
            .as_ref()
            .ok_or_else(|| EditError::Builtin(entry.name.clone()))?;
        let would_differ = || {
            let fault =
                Diagnostic::error("a copy would not mean the same outside its own tool's folder");
            EditError::Unusable(
                path.clone(),
                fault.with_help("edit it there, or write a new agent"),
            )
        };
        if !entry.can_be_adopted() {
            return Err(would_differ());
        }
        let text = files::read(path)
            .and_then(|bytes| Ok(depute_frontmatter::decode(&bytes)?.into_owned()));
        let text = text.map_err(|fault| EditError::Unusable(path.clone(), fault))?;
        let origin = Origin::imported(&entry.name).dialect(entry.dialect);
        let mut text = respelled(&text, origin).ok_or_else(would_differ)?;
        // Only other tools' files may leave the name out.
        if Reading::of(&text, Origin::native()).name.is_none()
            && let Some((fence, end)) = text
                .find("---")
                .and_then(|at| Some((at, at + text[at..].find('\n')?)))
        {
            let indent = text[..fence].rsplit('\n').next().unwrap_or_default();
            let line = format!(
                "{indent}{}{}",
                name_line(&entry.name),
                if text[..end].ends_with('\r') {
                    "\r\n"
                } else {
                    "\n"
                }
            );
            text.insert_str(end + 1, &line);
        }
        self.create(scope, &text)
    }
}
