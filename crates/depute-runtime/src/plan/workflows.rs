//! The saved workflows of a project, by their names.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Severity, Span, name_key};
use depute_registry::{FileStatus, Registry, Scope, WorkflowFile};
use depute_text::{cut, suggest};
use depute_types::{ScriptEngine, ScriptError};
use serde::Serialize;

use crate::start_error::WorkflowError;

/// One workflow's file. Its JSON is what `depute workflow --json` lists.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Workflow {
    /// The name in its `meta`, or else its file's. A plugin's has the form `PLUGIN:NAME`.
    pub name: String,
    /// What it does.
    pub description: Option<String>,
    /// When to use it.
    pub when_to_use: Option<String>,
    /// Whom it serves.
    pub scope: Scope,
    /// Its file.
    pub path: Utf8PathBuf,
    /// The other tool in whose folder the file lies.
    pub imported_from: Option<&'static str>,
    /// Whether it is in use, shadowed or broken.
    pub status: FileStatus,
    /// Why it has that status.
    pub diagnostics: Vec<Diagnostic>,
}

/// How much of each script is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkflowCheck {
    /// Only its `meta`, which is quick.
    Meta,
    /// Its syntax too.
    Whole,
}

/// Every workflow's file at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Workflows {
    /// In order of precedence.
    pub files: Vec<Workflow>,
}

impl Workflow {
    /// Reads the script at `path`, wherever that is. It runs nothing.
    pub fn read(path: &Utf8Path, engine: &dyn ScriptEngine, check: WorkflowCheck) -> Self {
        let mut workflow = Self {
            name: path.file_stem().unwrap_or_default().into(),
            description: None,
            when_to_use: None,
            scope: Scope::Project,
            path: path.into(),
            imported_from: None,
            status: FileStatus::Active,
            diagnostics: Vec::new(),
        };
        if let Err(error) = workflow.fill_in(engine, check) {
            workflow.status = FileStatus::Broken;
            workflow.diagnostics.push(error);
        }
        workflow
    }

    /// What a model is told of it: when to use it, or else what it does.
    pub fn purpose(&self) -> &str {
        let purpose = self.when_to_use.as_ref().or(self.description.as_ref());
        purpose.map_or("", String::as_str)
    }

    fn fill_in(
        &mut self,
        engine: &dyn ScriptEngine,
        check: WorkflowCheck,
    ) -> Result<(), Diagnostic> {
        let text = WorkflowFile::read(&self.path)?;
        let meta = engine
            .read_meta(&text)
            .map_err(|error| diagnostic(&text, error))?;
        self.name = meta.name;
        self.description = Some(meta.description);
        self.when_to_use = meta.when_to_use;
        if check == WorkflowCheck::Whole {
            engine
                .check(&text)
                .map_err(|error| diagnostic(&text, error))?;
        }
        Ok(())
    }

    /// Whether `key` is the workflow's name without its plugin's, or the name of its file.
    fn has_other_name(&self, key: &str) -> bool {
        let without_plugin = self.name.split_once(':').map(|(_, name)| name);
        let names = [without_plugin, self.path.file_stem()];
        names
            .into_iter()
            .flatten()
            .any(|name| name_key(name) == key)
    }
}

fn diagnostic(text: &str, error: ScriptError) -> Diagnostic {
    let diagnostic = Diagnostic::error(error.message);
    let Some(line) = error.line else {
        return diagnostic;
    };
    let earlier_lines = text.split_inclusive('\n').take(line.saturating_sub(1));
    let start = earlier_lines.map(str::len).sum();
    diagnostic.at(Span::new(text, start..text.len()))
}

impl Workflows {
    /// Reads the workflows that serve a registry's project.
    pub fn load(registry: &Registry, engine: &dyn ScriptEngine, check: WorkflowCheck) -> Self {
        let mut files: Vec<Workflow> = Vec::new();
        let mut taken = HashSet::new();
        for file in registry.workflow_files() {
            let mut workflow = Workflow::read(&file.path, engine, check);
            workflow.scope = file.scope;
            workflow.imported_from = file.imported_from;
            if let Some(plugin) = file.plugin {
                workflow.name = format!("{plugin}:{}", workflow.name);
            }
            // A broken file keeps its name too, so that another script never runs in its place.
            if !taken.insert(name_key(&workflow.name)) && workflow.status == FileStatus::Active {
                let note = "another workflow of this name comes first";
                workflow.status = FileStatus::Shadowed;
                workflow
                    .diagnostics
                    .push(Diagnostic::new(Severity::Note, note));
            }
            files.push(workflow);
        }
        Self { files }
    }

    /// The workflows that can be run.
    pub fn active(&self) -> impl Iterator<Item = &Workflow> + Clone {
        self.files
            .iter()
            .filter(|file| file.status == FileStatus::Active)
    }

    /// The file that `name` means, even if that is broken.
    pub fn find(&self, name: &str) -> Result<&Workflow, WorkflowError> {
        let key = name_key(name);
        let by_name = self.files.iter().find(|file| name_key(&file.name) == key);
        let found = by_name.or_else(|| self.files.iter().find(|file| file.has_other_name(&key)));
        found.ok_or_else(|| WorkflowError::Unknown {
            name: cut(name, 200).into(),
            hint: match self.active().next() {
                Some(_) => suggest(name, self.active().map(|file| file.name.as_str())),
                None => "save one as .bricks/workflows/NAME.js".into(),
            },
        })
    }
}
