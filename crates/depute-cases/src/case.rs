//! One case's file.

use camino::{Utf8Path, Utf8PathBuf};
use depute_frontmatter::{Diagnostic, Document, Field, Reader, Span};
use depute_registry::Agents;
use depute_sandbox::real_path;
use depute_text::suggest;
use depute_types::ToolSpec;
use serde_json::Value;

use crate::check::Check;

pub(crate) const FOLDER: &str = ".bricks/tests";
pub(crate) const MAIN: &str = "main";
const KEYS: [&str; 6] = [
    "agent",
    "files",
    "expect",
    "instructions_file",
    "skill",
    "description",
];

#[derive(Debug, Default)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) path: Utf8PathBuf,
    pub(crate) agent: String,
    pub(crate) task: String,
    /// The real folder that it starts from, unless that is the project.
    pub(crate) files: Option<Utf8PathBuf>,
    pub(crate) instructions_file: Option<Utf8PathBuf>,
    pub(crate) skills: Vec<String>,
    pub(crate) checks: Vec<Check>,
}

/// What a case may name.
pub(crate) struct Known<'a> {
    pub(crate) project: &'a Utf8Path,
    pub(crate) agents: &'a Agents,
    pub(crate) tools: &'a [ToolSpec],
}

impl Known<'_> {
    pub(crate) fn agent(&self, name: &str) -> Result<String, String> {
        self.agents
            .find_definition(name)
            .map(|(entry, _)| entry.name.clone())
            .map_err(|error| error.to_string())
    }
}

pub(crate) fn document(text: &str) -> Option<Document<'_>> {
    Reader::new().read(text)
}

/// The real folder that the `files` of the case at `path` names.
pub(crate) fn files_of(document: &Document<'_>, path: &Utf8Path) -> Option<Utf8PathBuf> {
    let written = document
        .fields
        .iter()
        .find(|field| field.key == "files")?
        .value
        .as_ref()
        .ok()?
        .as_str()?;
    Some(real_path(&path.parent()?.join(written.replace('\\', "/"))))
}

fn fault(field: &Field, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(message).at(field.key_span.clone())
}

impl Case {
    pub(crate) fn read(
        name: String,
        path: &Utf8Path,
        text: &str,
        known: &Known<'_>,
    ) -> Result<Self, Diagnostic> {
        let bare = || {
            Diagnostic::error("this file has no frontmatter")
                .with_help("start it with `---`, or move it into a case's `files`")
        };
        let document = document(text).ok_or_else(bare)?;
        document
            .errors
            .first()
            .map_or(Ok(()), |error| Err(error.clone()))?;
        let task = document.body.trim().replace("\r\n", "\n");
        let mut case = Self {
            name,
            path: path.into(),
            task,
            ..Self::default()
        };
        for (index, field) in document.fields.iter().enumerate() {
            if document.fields[..index]
                .iter()
                .any(|earlier| earlier.key == field.key)
            {
                return Err(
                    fault(field, format!("`{}` stands twice", field.key)).with_help("keep one")
                );
            }
            case.take(field, (text, &document), known)?;
        }
        let lacks = |what: &str, fix: &str| {
            Err(Diagnostic::error(format!("this case has no {what}"))
                .at(document.fence.clone())
                .with_help(fix))
        };
        match &case {
            Self { agent, .. } if agent.is_empty() => lacks("`agent`", "name one, or `main`"),
            Self { checks, .. } if checks.is_empty() => {
                lacks("`expect`", "list some checks, such as `- contains: text`")
            }
            Self { task, .. } if task.is_empty() => lacks("task", "write it below the frontmatter"),
            Self {
                agent,
                instructions_file: Some(_),
                ..
            } if agent == MAIN => lacks("sub-agent for its `instructions_file`", "use `skill`"),
            _ => Ok(case),
        }
    }

    fn take(
        &mut self,
        field: &Field,
        (source, document): (&str, &Document<'_>),
        known: &Known<'_>,
    ) -> Result<(), Diagnostic> {
        let value = field.value.as_ref().map_err(Clone::clone)?;
        let text = |value: &Value| {
            let text = value.as_str().map(str::trim).filter(|it| !it.is_empty());
            text.map(str::to_owned)
                .ok_or_else(|| fault(field, format!("`{}` must be text", field.key)))
        };
        match field.key.as_str() {
            "agent" if text(value)? == MAIN => self.agent = MAIN.into(),
            "agent" => {
                self.agent = known
                    .agent(&text(value)?)
                    .map_err(|why| fault(field, why))?
            }
            "files" => {
                let folder = files_of(document, &self.path)
                    .filter(|it| it.starts_with(known.project) && it.is_dir());
                let missing = || {
                    fault(field, "`files` names no folder in the project")
                        .with_help("it counts from this file's folder")
                };
                self.files = Some(folder.ok_or_else(missing)?);
            }
            "instructions_file" => self.instructions_file = Some(text(value)?.into()),
            "skill" => {
                self.skills = value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
                    .iter()
                    .map(text)
                    .collect::<Result<_, _>>()?
            }
            "expect" => self.checks = checks(field, value, source, known)?,
            "description" => {}
            other => {
                return Err(fault(field, format!("`{other}` is not a key of a case"))
                    .with_help(suggest(other, KEYS)));
            }
        }
        Ok(())
    }

    pub(crate) fn recording(&self) -> Utf8PathBuf {
        self.path.with_extension("recording.json")
    }
}

/// Where each item of a list that has a line for each begins.
fn item_spans(field: &Field, text: &str) -> Vec<Span> {
    let lines = text.split_inclusive('\n').scan(0, |end, line| {
        Some((std::mem::replace(end, *end + line.len()), line))
    });
    let items = Vec::from_iter(
        lines
            .skip(field.key_span.line())
            .filter_map(|(start, line)| {
                let indent = line.len() - line.trim_start().len();
                line.trim_start()
                    .starts_with('-')
                    .then(|| (indent, start + indent..start + line.trim_end().len()))
            }),
    );
    let outermost = items
        .iter()
        .filter(|(indent, _)| *indent == items[0].0 && !field.text.trim_start().starts_with('['));
    outermost
        .map(|(_, bytes)| Span::new(text, bytes.clone()))
        .collect()
}

fn checks(
    field: &Field,
    value: &Value,
    text: &str,
    known: &Known<'_>,
) -> Result<Vec<Check>, Diagnostic> {
    let misshapen = || {
        let help = "write each on a line of its own, as `- contains: text`, and quote a text that has `: `";
        fault(field, "`expect` must list one check or more").with_help(help)
    };
    let (mut checks, spans) = (Vec::new(), item_spans(field, text));
    for (index, item) in value
        .as_array()
        .filter(|items| !items.is_empty())
        .ok_or_else(misshapen)?
        .iter()
        .enumerate()
    {
        let place = || spans.get(index).unwrap_or(&field.key_span).clone();
        for (kind, wanted) in item
            .as_object()
            .filter(|it| !it.is_empty())
            .ok_or_else(|| misshapen().at(place()))?
        {
            checks.push(
                Check::read(kind, wanted, place().source(), known)
                    .map_err(|why| Diagnostic::error(why).at(place()))?,
            );
        }
    }
    Ok(checks)
}
