//! A case's recording. People commit these, so the format only ever gains optional keys.

use std::{collections::BTreeMap, fs, io};

use camino::Utf8Path;
use depute_types::{AssistantMessage, RunId, ToolCall, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::check::{agents, replies};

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
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) passed: bool,
    pub(crate) why: String,
}

/// What differs from run to run, and what stands for it in a recording.
pub(crate) struct Places(pub(crate) [(String, &'static str); 3]);

impl Places {
    pub(crate) fn new(project: &Utf8Path, home: &Utf8Path, run: &RunId) -> Self {
        Self(
            [
                (project.into(), "{{depute:project}}"),
                (home.into(), "{{depute:home}}"),
                (run.to_string().into(), "{{depute:run}}"),
            ]
            .map(|(real, mark): (camino::Utf8PathBuf, _)| (real.into_string(), mark)),
        )
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        self.0
            .iter()
            .filter(|(real, _)| real.len() > 1)
            .fold(text.into(), |text: String, (real, mark)| text.replace(real, mark))
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text: String, (real, mark)| text.replace(mark, real))
    }
}

fn map_texts(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| map_texts(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| map_texts(field, change)),
        _ => {}
    }
}

pub(crate) fn key_of(agent: &RunId) -> String {
    agent.lineage().map_or(FIRST.into(), |(_, number)| number.to_string())
}

impl Reply {
    fn of(message: &AssistantMessage, places: &Places) -> Self {
        let call = |call: &ToolCall| {
            let object = serde_json::from_str(&call.arguments).ok().filter(Value::is_object);
            let mut arguments = object.unwrap_or_else(|| call.arguments.clone().into());
            map_texts(&mut arguments, &|text| places.hide(text));
            Call { tool: call.name.clone(), arguments }
        };
        let text = (!message.text.is_empty())
            .then(|| places.hide(&message.text).split('\n').map(Into::into).collect());
        Self { text: text.unwrap_or_default(), calls: message.calls.iter().map(call).collect() }
    }

    /// `turn` keeps its calls' ids apart from other replies'.
    pub(crate) fn message(self, turn: usize, places: &Places) -> AssistantMessage {
        let call = |(index, Call { tool, mut arguments })| {
            map_texts(&mut arguments, &|text| places.fill(text));
            ToolCall::new(
                format!("call_{turn}_{index}"),
                tool,
                arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned),
            )
        };
        AssistantMessage::new(
            places.fill(&self.text.join("\n")),
            self.calls.into_iter().enumerate().map(call).collect(),
        )
    }
}

impl Recording {
    /// As yet without its inputs and verdicts.
    pub(crate) fn of(run: &Transcript, places: &Places) -> Self {
        let of_agent = |agent| replies(agent).map(|message| Reply::of(message, places)).collect();
        let replies = agents(run).map(|agent| (key_of(&agent.own.id), of_agent(agent))).collect();
        Self {
            format: FORMAT,
            model: run.own.model.to_string(),
            cost_usd: run.report().usage.cost_usd,
            replies,
            ..Self::default()
        }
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
        let draft = path.with_extension(format!("{}.draft", std::process::id()));
        fs::File::create_new(&draft).and_then(|mut file| {
            io::Write::write_all(&mut file, (serde_json::to_string_pretty(self)? + "\n").as_bytes())
        })?;
        fs::rename(draft, path)
    }
}
