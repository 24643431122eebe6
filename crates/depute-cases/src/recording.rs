//! A case's recording. People commit these, so every earlier format must stay readable.

use std::{collections::BTreeMap, fs, io};

use camino::Utf8Path;
use depute_host::Project;
use depute_journal::Moment;
use depute_sandbox::Sandbox;
use depute_text::{map_strings, of_json, one_line};
use depute_types::{AssistantMessage, Pace, RunId, ToolCall, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    keys::MARK_START,
    order,
    placeholders::{HOME, Placeholders},
    seen::AllSeen,
    transcript::{ROOT_AGENT_KEY, agent_key, turns},
};

const FORMAT: u64 = 2;
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Recording {
    format: u64,
    pub(crate) model: String,
    pub(crate) cost_usd: Option<f64>,
    /// A digest of each input that the recording depends on.
    pub(crate) inputs: BTreeMap<String, String>,
    /// Each agent's replies, by [`agent_key`].
    pub(crate) replies: BTreeMap<String, Vec<Reply>>,
    /// What each agent was shown. Format 1 has none, and has the files that were read among its inputs instead.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) results: AllSeen,
    /// The key of the agent of each step, with spaces between.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    order: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) paces: BTreeMap<String, Pace>,
    /// The judge's verdicts, by their statements.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) verdicts: BTreeMap<String, Verdict>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reply {
    /// The text in lines, for the sake of diffs.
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
    /// Only format 1 has it.
    #[serde(default, skip_serializing)]
    pub(crate) failed: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) passed: bool,
    pub(crate) why: String,
}

/// Why a recording can't be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("it is no file of at most 64 MiB")]
    NotASmallFile,
    #[error("its format needs a newer Depute")]
    NewerFormat,
    #[error("{0}")]
    Encoding(Box<depute_frontmatter::Diagnostic>),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Reply {
    /// Records a reply. `scrub` removes from a text what must not be in a recording.
    fn new(message: &AssistantMessage, scrub: &dyn Fn(&str) -> String) -> Self {
        let mut reply = Self::default();
        if !message.text.is_empty() {
            reply.text = scrub(&message.text).split('\n').map(Into::into).collect();
        }
        for call in &message.calls {
            let mut arguments = match serde_json::from_str(&call.arguments) {
                Ok(object @ Value::Object(_)) => object,
                _ => call.arguments.clone().into(),
            };
            map_strings(&mut arguments, scrub);
            reply.calls.push(Call {
                tool: call.name.clone(),
                arguments,
                failed: false,
            });
        }
        reply
    }

    /// The reply as a model would give it. `turn` keeps its calls' ids apart from other replies'.
    pub(crate) fn into_message(
        self,
        turn: usize,
        expand: &dyn Fn(&str) -> String,
    ) -> AssistantMessage {
        let mut calls = Vec::new();
        for (index, mut call) in self.calls.into_iter().enumerate() {
            map_strings(&mut call.arguments, expand);
            let id = format!("call_{turn}_{index}");
            calls.push(ToolCall::new(id, call.tool, of_json(&call.arguments)));
        }
        AssistantMessage::new(expand(&self.text.join("\n")), calls)
    }
}

impl Recording {
    /// Records a run's replies and their order. The caller adds the inputs, the results and the verdicts.
    pub(crate) fn from_transcript(
        run: &Transcript,
        timeline: &[(RunId, Moment)],
        placeholders: &Placeholders,
        project: &Project,
    ) -> Self {
        let scrub = |text: &str| placeholders.insert(text, project);
        let mut replies = BTreeMap::new();
        for agent in run.agents() {
            let recorded = turns(agent).map(|(reply, _)| Reply::new(reply, &scrub));
            replies.insert(agent_key(&agent.own.id), recorded.collect());
        }
        Self {
            format: FORMAT,
            model: run.own.model.to_string(),
            cost_usd: run.report().usage.cost_usd,
            replies,
            order: order::of_timeline(timeline).join(" "),
            paces: order::paces(timeline),
            ..Self::default()
        }
    }

    /// A recording of one agent that gives these replies.
    pub(crate) fn of_replies(replies: Vec<Reply>) -> Self {
        Self {
            replies: [(ROOT_AGENT_KEY.into(), replies)].into(),
            ..Self::default()
        }
    }

    /// Whether it knows what its agents were shown, which format 1 doesn't.
    pub(crate) fn has_results(&self) -> bool {
        self.format >= 2
    }

    pub(crate) fn order(&self) -> Vec<String> {
        self.order.split_whitespace().map(String::from).collect()
    }

    /// Whether any reply has a mark in the place of a word that looks like a key.
    pub(crate) fn hides_words(&self) -> bool {
        serde_json::to_string(&self.replies).is_ok_and(|replies| replies.contains(MARK_START))
    }

    /// For format 1, describes the first call that worked when it was recorded and failed in `replay`. The recorded
    /// replies would carry on as if it had worked.
    pub(crate) fn newly_failing_call(&self, replay: &Transcript) -> Option<String> {
        for agent in replay.agents() {
            let Some(replies) = self.replies.get(&agent_key(&agent.own.id)) else {
                continue;
            };
            for (reply, (_, results)) in replies.iter().zip(turns(agent)) {
                for (call, result) in reply.calls.iter().zip(results) {
                    // What lies in a home folder, as built-in skills do, differs between machines.
                    let is_in_home = call.arguments["path"]
                        .as_str()
                        .is_some_and(|path| path.starts_with(HOME));
                    if result.is_error && !call.failed && !is_in_home {
                        return Some(format!(
                            "a call of {} worked when it was recorded, and now gives: {}",
                            call.tool,
                            one_line(&result.text, 400)
                        ));
                    }
                }
            }
        }
        None
    }

    /// Loads the recording at `path`, if there is one.
    pub(crate) fn load(path: &Utf8Path) -> Result<Option<Self>, LoadError> {
        let Ok(metadata) = path.symlink_metadata() else {
            return Ok(None);
        };
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(LoadError::NotASmallFile);
        }
        let bytes = fs::read(path)?;
        let text = depute_frontmatter::decode(&bytes)
            .map_err(|error| LoadError::Encoding(error.into()))?;
        let json: Value = serde_json::from_str(&text)?;
        if json["format"]
            .as_u64()
            .is_some_and(|format| format > FORMAT)
        {
            return Err(LoadError::NewerFormat);
        }
        Ok(Some(serde_json::from_value(json)?))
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
