//! Reads one case's file.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use depute_frontmatter::{Diagnostic, Document, Field, Reader, Span};
use depute_sandbox::real_path;
use depute_text::suggest;
use serde_json::Value;

use crate::{check::Check, context::CaseContext};

pub(crate) const TESTS_FOLDER: &str = ".bricks/tests";
/// The name by which a case means the main agent.
pub const MAIN_AGENT: &str = "main";
const KEYS: [&str; 10] = [
    "agent",
    "workflow",
    "files",
    "change",
    "staged",
    "isolate",
    "expect",
    "instructions_file",
    "skill",
    "description",
];

#[derive(Debug, Default)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) path: Utf8PathBuf,
    /// It is empty if the case runs a workflow.
    pub(crate) agent: String,
    /// The name of the workflow that it runs, whose `args` the task is.
    pub(crate) workflow: Option<String>,
    pub(crate) task: String,
    /// The real path of the case's fixture: the folder that it starts from, in place of the project.
    pub(crate) files: Option<Utf8PathBuf>,
    /// The real path of the folder or the patch that is laid over its files as uncommitted work.
    pub(crate) change: Option<Utf8PathBuf>,
    /// Whether that work is staged.
    pub(crate) staged: bool,
    /// Whether its agents that write get private copies.
    pub(crate) isolate: bool,
    /// Why the file is no valid case, if it isn't.
    pub(crate) fault: Option<String>,
    pub(crate) instructions_file: Option<Utf8PathBuf>,
    pub(crate) skills: Vec<String>,
    pub(crate) checks: Vec<Check>,
}

pub(crate) fn parse_document(text: &str) -> Option<Document<'_>> {
    Reader::new().read(text)
}

/// The real path that the `key` of the case at `path` names.
pub(crate) fn named_path(
    document: &Document<'_>,
    key: &str,
    path: &Utf8Path,
) -> Option<Utf8PathBuf> {
    let field = document.fields.iter().find(|field| field.key == key)?;
    let relative = field.value.as_ref().ok()?.as_str()?.replace('\\', "/");
    Some(real_path(&path.parent()?.join(relative)))
}

fn error_at(field: &Field, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(message).at(field.key_span.clone())
}

impl Case {
    pub(crate) fn parse(
        name: String,
        path: &Utf8Path,
        source: &str,
        context: &CaseContext<'_>,
    ) -> Result<Self, Diagnostic> {
        let Some(document) = parse_document(source) else {
            return Err(Diagnostic::error("this file has no frontmatter")
                .with_help("start it with `---`, or move it into a case's `files`"));
        };
        if let Some(error) = document.errors.first() {
            return Err(error.clone());
        }
        let mut case = Self {
            name,
            path: path.into(),
            task: document.body.trim().replace("\r\n", "\n"),
            ..Self::default()
        };
        let mut seen = HashSet::new();
        for field in &document.fields {
            if !seen.insert(&field.key) {
                let error = error_at(field, format!("`{}` stands twice", field.key));
                return Err(error.with_help("keep one"));
            }
            case.set_field(field, source, &document, context)?;
        }
        case.check_complete()
            .map_err(|error| error.at(document.fence.clone()))?;
        Ok(case)
    }

    fn check_complete(&self) -> Result<(), Diagnostic> {
        let missing = |what: &str, help: &str| {
            Err(Diagnostic::error(format!("this case has no {what}")).with_help(help))
        };
        let is_workflow = self.workflow.is_some();
        let has_agents_keys =
            !self.agent.is_empty() || !self.skills.is_empty() || self.instructions_file.is_some();
        if is_workflow && has_agents_keys {
            missing(
                "use for `agent`, `skill` or `instructions_file`",
                "its workflow chooses the agents",
            )
        } else if self.agent.is_empty() && !is_workflow {
            missing("`agent`", "name one, or `main`, or a `workflow`")
        } else if self.checks.is_empty() {
            missing("`expect`", "list some checks, such as `- contains: text`")
        } else if self.task.is_empty() && !is_workflow {
            missing("task", "write it below the frontmatter")
        } else if self.agent == MAIN_AGENT && self.instructions_file.is_some() {
            missing("sub-agent for its `instructions_file`", "use `skill`")
        } else {
            Ok(())
        }
    }

    fn set_field(
        &mut self,
        field: &Field,
        source: &str,
        document: &Document<'_>,
        context: &CaseContext<'_>,
    ) -> Result<(), Diagnostic> {
        let value = field.value.as_ref().map_err(Clone::clone)?;
        let text = |value: &Value| match value.as_str().map(str::trim) {
            Some(text) if !text.is_empty() => Ok(text.to_owned()),
            _ => Err(error_at(field, format!("`{}` must be text", field.key))),
        };
        let switch = || {
            value
                .as_bool()
                .ok_or_else(|| error_at(field, format!("`{}` must be true or false", field.key)))
        };
        match field.key.as_str() {
            "agent" if text(value)? == MAIN_AGENT => self.agent = MAIN_AGENT.into(),
            "agent" => {
                let name = context.agent_name(&text(value)?);
                self.agent = name.map_err(|error| error.at(field.key_span.clone()))?;
            }
            "files" => {
                self.files = named_path(document, "files", &self.path)
                    .filter(|folder| folder.starts_with(context.project) && folder.is_dir());
                if self.files.is_none() {
                    let error = error_at(field, "`files` names no folder in the project");
                    return Err(error.with_help("it counts from this file's folder"));
                }
            }
            "change" => {
                self.change = named_path(document, "change", &self.path)
                    .filter(|path| path.starts_with(context.project) && path.exists());
                if self.change.is_none() {
                    let error = error_at(field, "`change` names no folder or patch in the project");
                    return Err(error.with_help("it counts from this file's folder"));
                }
            }
            "workflow" => self.workflow = Some(text(value)?),
            "staged" => self.staged = switch()?,
            "isolate" => self.isolate = switch()?,
            "instructions_file" => self.instructions_file = Some(text(value)?.into()),
            "skill" => {
                self.skills = match value {
                    Value::Array(names) => names.iter().map(text).collect::<Result<_, _>>()?,
                    name => vec![text(name)?],
                };
            }
            "expect" => self.checks = parse_checks(field, value, source, context)?,
            "description" => {}
            other => {
                let error = error_at(field, format!("`{other}` is not a key of a case"));
                return Err(error.with_help(suggest(other, KEYS)));
            }
        }
        Ok(())
    }

    /// A file that is no valid case. It fails with this message.
    pub(crate) fn broken(name: String, path: &Utf8Path, error: &Diagnostic) -> Self {
        Self {
            name,
            path: path.into(),
            fault: Some(format!("{path}:{}: {error}", error.line().unwrap_or(1))),
            ..Self::default()
        }
    }

    /// A workflow's `args`: the task, parsed if it is JSON.
    pub(crate) fn args(&self) -> Option<Value> {
        depute_runtime::WorkflowRequest::parse_args(&self.task)
    }

    pub(crate) fn recording_path(&self) -> Utf8PathBuf {
        self.path.with_extension("recording.json")
    }
}

/// The first line of each item in a field's block list. A list in brackets gives none.
fn item_spans(field: &Field, source: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    if field.text.trim_start().starts_with('[') {
        return spans;
    }
    let mut list_indent = None;
    let mut offset = 0;
    for (index, line) in source.split_inclusive('\n').enumerate() {
        let is_below_key = index >= field.key_span.line();
        if is_below_key && line.trim_start().starts_with('-') {
            let indent = line.len() - line.trim_start().len();
            if *list_indent.get_or_insert(indent) == indent {
                spans.push(Span::new(
                    source,
                    offset + indent..offset + line.trim_end().len(),
                ));
            }
        }
        offset += line.len();
    }
    spans
}

fn parse_checks(
    field: &Field,
    value: &Value,
    source: &str,
    context: &CaseContext<'_>,
) -> Result<Vec<Check>, Diagnostic> {
    let malformed = || {
        let help = "write each on an indented line of its own, as `- contains: text`, and quote a text that has `: `";
        error_at(field, "`expect` must list one check or more").with_help(help)
    };
    let Some(items) = value.as_array().filter(|items| !items.is_empty()) else {
        return Err(malformed());
    };
    let spans = item_spans(field, source);
    let mut checks = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let span = spans.get(index).unwrap_or(&field.key_span);
        let Some(entries) = item.as_object().filter(|entries| !entries.is_empty()) else {
            return Err(malformed().at(span.clone()));
        };
        for (key, value) in entries {
            let check = Check::parse(key, value, span.source(), context);
            checks.push(check.map_err(|error| error.at(span.clone()))?);
        }
    }
    Ok(checks)
}
