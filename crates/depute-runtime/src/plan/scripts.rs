//! Gets a workflow's script, by its name or its path, and checks it before anything runs.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use depute_registry::WorkflowFile;
use depute_sandbox::{Sandbox, real_path};
use depute_types::{Restrictions, Script, ScriptEngine};
use serde_json::Value;

use super::planner::Planner;
use crate::start_error::WorkflowError;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A request to run a workflow.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkflowRequest {
    /// Where its script is.
    pub source: ScriptSource,
    /// The script's `args`. Without this, they are `undefined`.
    pub args: Option<Value>,
    /// A model is asking, so the script and its agents must be open to models.
    pub by_model: bool,
}

/// Where a workflow's script is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ScriptSource {
    /// It is the saved workflow with this name.
    Name(String),
    /// It is in this file. A relative path starts at the project.
    Path(Utf8PathBuf),
    /// It is this text.
    Text(String),
}

impl WorkflowRequest {
    /// The `args` that a person has written: JSON if they are that, and else text. Blank text is none.
    pub fn parse_args(written: &str) -> Option<Value> {
        if written.trim().is_empty() {
            return None;
        }
        Some(serde_json::from_str(written).unwrap_or_else(|_| written.into()))
    }

    /// A person's request.
    pub fn new(source: ScriptSource, args: Option<Value>) -> Self {
        Self {
            source,
            args,
            by_model: false,
        }
    }
}

impl ScriptSource {
    /// A path if `word` has a `/` or ends as a script's file does, and else a name.
    pub fn name_or_path(word: &str) -> Self {
        if word.contains('/') || WorkflowFile::is_named_like_one(word.as_ref()) {
            Self::Path(word.into())
        } else {
            Self::Name(word.into())
        }
    }
}

/// A script that has passed its check.
#[derive(Debug, Clone)]
pub(crate) struct CheckedScript {
    pub(crate) name: String,
    pub(crate) script: Script,
}

/// Who has named a script's file.
#[derive(Clone, Copy)]
pub(crate) enum Chooser<'a> {
    /// A person may name any file.
    Person,
    /// A model or a script may name only what an agent with these restrictions could read.
    Agent(&'a Restrictions),
}

impl Planner {
    pub(crate) fn engine(&self) -> Result<&Arc<dyn ScriptEngine>, WorkflowError> {
        self.script_engine.as_ref().ok_or(WorkflowError::NoEngine)
    }

    pub(crate) fn load_script(
        &self,
        request: &WorkflowRequest,
        chooser: Chooser<'_>,
    ) -> Result<CheckedScript, WorkflowError> {
        let engine = self.engine()?;
        let (text, path) = match &request.source {
            ScriptSource::Text(text) => (text.clone(), None),
            ScriptSource::Name(name) => {
                let path = self.workflows().find(name)?.path.clone();
                (self.read_script(&path, Chooser::Person)?, Some(path))
            }
            ScriptSource::Path(path) => {
                let path = self.sandbox.base().join(path);
                (self.read_script(&path, chooser)?, Some(path))
            }
        };
        let path = path.map(|path| self.in_project(&path));
        let meta = engine.check(&text).map_err(|error| WorkflowError::Broken {
            path: path.clone(),
            error,
        })?;
        Ok(CheckedScript {
            name: meta.name,
            script: Script {
                text,
                path,
                args: request.args.as_ref().map(Value::to_string),
                by_model: request.by_model,
                max_tokens: None,
            },
        })
    }

    /// The file that a recorded script came from, if that is gone.
    pub(crate) fn lost_file<'a>(&self, script: &'a Script) -> Option<&'a Utf8Path> {
        let path = script.path.as_deref()?;
        (!self.sandbox.base().join(path).exists()).then_some(path)
    }

    /// A recorded script as its file has it now. It is `None` if it had no file, or if that is gone.
    pub(crate) fn reload_script(
        &self,
        earlier: &Script,
        restrictions: &Restrictions,
    ) -> Result<Option<Script>, WorkflowError> {
        let (Some(path), None) = (&earlier.path, self.lost_file(earlier)) else {
            return Ok(None);
        };
        let chooser = match earlier.by_model {
            true => Chooser::Agent(restrictions),
            false => Chooser::Person,
        };
        let request = WorkflowRequest::new(ScriptSource::Path(path.clone()), None);
        let text = self.load_script(&request, chooser)?.script.text;
        Ok(Some(Script {
            text,
            ..earlier.clone()
        }))
    }

    fn read_script(&self, path: &Utf8Path, chooser: Chooser<'_>) -> Result<String, WorkflowError> {
        let unreadable = |cause: String| WorkflowError::Unreadable(self.in_project(path), cause);
        let is_saved = || {
            self.registry
                .workflow_files()
                .iter()
                .any(|file| file.path == path)
        };
        let restrictions = match chooser {
            Chooser::Agent(restrictions) if !is_saved() => restrictions,
            _ if !path.exists() => return Err(unreadable("it was not found".into())),
            _ => return WorkflowFile::read(path).map_err(|error| unreadable(error.to_string())),
        };
        if let Some(ruling) = self
            .rulebook
            .judge(restrictions)
            .withholding_from_prompt(path, false)
        {
            return Err(unreadable(format!("it is off limits: {}", ruling.reason)));
        }
        let plugins = self.registry.folders().plugin_roots();
        let sandbox = plugins.iter().fold(self.sandbox.clone(), Sandbox::allow);
        let bytes = sandbox
            .locate(path)
            .and_then(|file| file.read(MAX_FILE_BYTES));
        let bytes = bytes.map_err(|error| unreadable(error.to_string()))?;
        let text =
            depute_frontmatter::decode(&bytes).map_err(|error| unreadable(error.to_string()))?;
        Ok(text.into_owned())
    }

    /// An absolute path relative to the project, if it lies there. It then still holds once the project has moved.
    fn in_project(&self, path: &Utf8Path) -> Utf8PathBuf {
        let folder = real_path(path.parent().unwrap_or(path));
        match folder.strip_prefix(self.sandbox.base()) {
            Ok(inside) => inside.join(path.file_name().unwrap_or_default()),
            Err(_) => path.into(),
        }
    }
}
