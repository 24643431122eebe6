//! Finds and reads the files of workflows. What they hold is for a JavaScript engine to say.

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::Diagnostic;

use crate::{Registry, Scope, files, source::Source};

/// A file that should hold a workflow's script.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct WorkflowFile {
    /// Where it is.
    pub path: Utf8PathBuf,
    /// Whom it serves.
    pub scope: Scope,
    /// The other tool in whose folder it lies.
    pub imported_from: Option<&'static str>,
    /// The name of the plugin that brings it.
    pub plugin: Option<String>,
}

impl WorkflowFile {
    /// Whether a file has the name of a script.
    pub fn is_named_like_one(path: &Utf8Path) -> bool {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        // Editors and macOS leave `.#name.js` and `._name.js` beside the real file.
        let is_hidden = path.file_name().is_some_and(|name| name.starts_with('.'));
        matches!(extension.as_str(), "js" | "mjs") && !is_hidden
    }

    /// Reads the script at `path`, wherever that is.
    pub fn read(path: &Utf8Path) -> Result<String, Diagnostic> {
        files::read_text(path)
    }
}

impl Registry {
    /// The workflows' files as they are now, in order of precedence.
    pub fn workflow_files(&self) -> Vec<WorkflowFile> {
        let mut files: Vec<WorkflowFile> = Vec::new();
        for source in self.folders().workflow_sources() {
            for path in scripts_in(&source) {
                // The project may be the home folder.
                if files.iter().all(|file| file.path != path) {
                    files.push(WorkflowFile {
                        path,
                        scope: source.rank.scope,
                        imported_from: source.imported_from,
                        plugin: source.plugin.as_ref().map(|plugin| plugin.name.clone()),
                    });
                }
            }
        }
        files
    }
}

/// The scripts directly in a source's folder, by name. A plugin's source may be a single file.
fn scripts_in(source: &Source) -> Vec<Utf8PathBuf> {
    let mut paths: Vec<Utf8PathBuf> = match source.path.read_dir_utf8() {
        Ok(entries) => entries.flatten().map(|entry| entry.into_path()).collect(),
        Err(_) => vec![source.path.clone()],
    };
    paths.retain(|path| WorkflowFile::is_named_like_one(path) && !path.is_dir());
    paths.sort();
    paths
}
