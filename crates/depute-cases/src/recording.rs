//! A case's recording. People commit these, so the format only ever gains optional keys.

use std::{collections::BTreeMap, fs, io, sync::LazyLock};

use camino::Utf8Path;
use depute_host::Project;
use depute_sandbox::Sandbox;
use depute_text::{of_json, one_line};
use depute_types::{AssistantMessage, Message, RunId, ToolCall, ToolResult, Transcript};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const FORMAT: u64 = 1;
const MAX_BYTES: u64 = 64 << 20;
/// The key of the replies of the agent that the case names. A child's is its number.
pub(crate) const FIRST: &str = "agent";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Recording {
    format: u64,
    pub(crate) model: String,
    pub(crate) cost_usd: Option<f64>,
    /// A digest for each thing that it depends on.
    pub(crate) inputs: BTreeMap<String, String>,
    pub(crate) replies: BTreeMap<String, Vec<Reply>>,
    /// By their statements.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) verdicts: BTreeMap<String, Verdict>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reply {
    /// In lines, for the sake of diffs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) text: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) calls: Vec<Call>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) tool: String,
    /// An object, or the text that wasn't one.
    pub(crate) arguments: Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) failed: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) passed: bool,
    pub(crate) why: String,
}

/// How the best-known services' keys and tokens look.
static KEY_SHAPES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"\b(sk-[\w-]{20,}|AIza[\w-]{30,}|gh[opsu]_\w{30,}|github_pat_\w{30,}|AKIA[0-9A-Z]{16})",
    )
    .ok()
});
const KEY: &str = "{{depute:key}}";
const HOME: &str = "{{depute:home}}";
/// A shorter one would be found all over.
const MIN_KEY_BYTES: usize = 8;

/// What differs from run to run, and what stands for it in a recording.
pub(crate) struct Places([(String, &'static str); 3]);

impl Places {
    pub(crate) fn new(project: &Utf8Path, home: &Utf8Path, run: &RunId) -> Self {
        Self([
            (project.to_string(), "{{depute:project}}"),
            (home.to_string(), HOME),
            (run.to_string(), "{{depute:run}}"),
        ])
    }

    /// Keys go too, for good.
    pub(crate) fn hide(&self, text: &str, project: &Project) -> String {
        let places = self.0.iter().filter(|(real, _)| real.len() > 1);
        places.fold(without_keys(text, project), |text, (real, mark)| {
            text.replace(real, mark)
        })
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        self.0
            .iter()
            .fold(text.into(), |text: String, (real, mark)| {
                text.replace(mark, real)
            })
    }
}

pub(crate) fn without_keys(text: &str, project: &Project) -> String {
    let keys = project
        .host()
        .keys()
        .filter(|key| key.len() >= MIN_KEY_BYTES);
    let text = keys.fold(text.to_owned(), |text, key| text.replace(key, KEY));
    project.secrets().look(false);
    let mut text = project.secrets().mask(&text).into_owned();
    // A replayed call that held a mask would be refused.
    while let Some(mask) = depute_secrets::mask_in(&text).map(str::to_owned) {
        text = text.replace(&mask, KEY);
    }
    KEY_SHAPES
        .iter()
        .fold(text, |text, shapes| shapes.replace_all(&text, KEY).into())
}

fn map_texts(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| map_texts(item, change)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| map_texts(field, change)),
        _ => {}
    }
}

pub(crate) fn key_of(agent: &RunId) -> String {
    agent
        .lineage()
        .map_or(FIRST.into(), |(_, number)| number.to_string())
}

/// Each reply of an agent's, with the results of its calls.
fn turns(agent: &Transcript) -> impl Iterator<Item = (&AssistantMessage, &[ToolResult])> {
    agent
        .messages
        .iter()
        .enumerate()
        .filter_map(|(index, message)| {
            match (&**message, agent.messages.get(index + 1).map(|it| &**it)) {
                (Message::Assistant(reply), Some(Message::Results(results))) => {
                    Some((reply, &results[..]))
                }
                (Message::Assistant(reply), _) => Some((reply, &[][..])),
                _ => None,
            }
        })
}

impl Reply {
    fn of(
        message: &AssistantMessage,
        results: &[ToolResult],
        hide: &dyn Fn(&str) -> String,
    ) -> Self {
        let call = |(index, call): (usize, &ToolCall)| {
            let object = serde_json::from_str(&call.arguments)
                .ok()
                .filter(Value::is_object);
            let mut arguments = object.unwrap_or_else(|| call.arguments.clone().into());
            map_texts(&mut arguments, hide);
            Call {
                tool: call.name.clone(),
                arguments,
                failed: results.get(index).is_none_or(|it| it.is_error),
            }
        };
        let text = (!message.text.is_empty())
            .then(|| hide(&message.text).split('\n').map(Into::into).collect());
        Self {
            text: text.unwrap_or_default(),
            calls: message.calls.iter().enumerate().map(call).collect(),
        }
    }

    /// `turn` keeps its calls' ids apart from other replies'.
    pub(crate) fn message(self, turn: usize, places: &Places) -> AssistantMessage {
        let call = |(
            index,
            Call {
                tool,
                mut arguments,
                ..
            },
        )| {
            map_texts(&mut arguments, &|text| places.fill(text));
            ToolCall::new(format!("call_{turn}_{index}"), tool, of_json(&arguments))
        };
        AssistantMessage::new(
            places.fill(&self.text.join("\n")),
            self.calls.into_iter().enumerate().map(call).collect(),
        )
    }
}

impl Recording {
    /// As yet without its inputs and verdicts.
    pub(crate) fn of(run: &Transcript, places: &Places, project: &Project) -> Self {
        let of_agent = |agent| {
            turns(agent)
                .map(|(reply, results)| {
                    Reply::of(reply, results, &|text| places.hide(text, project))
                })
                .collect()
        };
        let replies = run
            .agents()
            .map(|agent| (key_of(&agent.own.id), of_agent(agent)))
            .collect();
        Self {
            format: FORMAT,
            model: run.own.model.to_string(),
            cost_usd: run.report().usage.cost_usd,
            replies,
            ..Self::default()
        }
    }

    /// The first call that worked when it was recorded and failed in this replay, since no later reply would notice.
    pub(crate) fn departure(&self, replay: &Transcript) -> Option<String> {
        let of_agent = |agent: &Transcript| {
            let both = self
                .replies
                .get(&key_of(&agent.own.id))?
                .iter()
                .zip(turns(agent));
            let mut calls = both.flat_map(|(then, (_, now))| then.calls.iter().zip(now));
            // What lies in a home folder, as Depute's own skills do, differs from machine to machine.
            let (call, now) = calls.find(|(then, now)| {
                now.is_error && !then.failed && !then.arguments.to_string().contains(HOME)
            })?;
            Some(format!(
                "a call of {} worked when it was recorded, and now gives: {}",
                call.tool,
                one_line(&now.text, 400)
            ))
        };
        replay.agents().find_map(of_agent)
    }

    /// `None` if there is none, and else why it can't be used.
    pub(crate) fn load(path: &Utf8Path) -> Option<Result<Self, String>> {
        let facts = path.symlink_metadata().ok()?;
        let read = || {
            (facts.is_file() && facts.len() <= MAX_BYTES)
                .then_some(())
                .ok_or("it is no file of at most 64 MiB")?;
            let bytes = fs::read(path)?;
            let json: Value = serde_json::from_str(
                &depute_frontmatter::decode(&bytes).map_err(|fault| fault.to_string())?,
            )?;
            (json["format"].as_u64() <= Some(FORMAT))
                .then_some(())
                .ok_or("its format needs a newer Depute")?;
            Ok::<_, Box<dyn std::error::Error>>(serde_json::from_value(json)?)
        };
        Some(read().map_err(|why| format!("the recording can't be read: {why}")))
    }

    pub(crate) fn save(&self, path: &Utf8Path) -> io::Result<()> {
        // It is replaced, so that a link in its place is never written through.
        let (folder, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(io::ErrorKind::InvalidInput)?;
        let text = serde_json::to_string_pretty(self)? + "\n";
        let saved = Sandbox::new(folder).and_then(|folder| {
            folder
                .entry(name.into())?
                .set(Some((text.as_bytes(), None)))
        });
        saved.map_err(io::Error::other)
    }
}
