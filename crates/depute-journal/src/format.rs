//! The format that `docs/runs.md` describes. Stored records must keep opening, so these types are separate
//! from the ones that the code works with, and only ever gain entries and optional keys. `Restrictions`, `Status`,
//! `IsolationState`, `ModelRef`, `ThinkingLevel`, `ChangedFolder`, `ChangedRef`, `Loss`, `KeptRef` and `Surprise` are
//! stored as they serialise, so the same binds them.

use std::{
    io::{self, Read},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::Utf8PathBuf;
use depute_types::{
    AssistantMessage, Brief, ChangedFolder, ChangedRef, Image, IsolationState, KeptRef, Loss,
    ModelRef, Opaque, Restrictions, RunId, Status, Step, Surprise, ThinkingLevel, ToolCall,
    ToolError, ToolOutput, ToolResult, Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::delta::Delta;

pub(crate) const FORMAT: u64 = 4;
pub(crate) const LOG: &str = "journal.jsonl";
/// Repeats a record's `moved` entries, a JSON string to a line, so that listing needn't read whole records.
pub(crate) const MOVES: &str = "moves.jsonl";

pub(crate) fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis() as u64
}

pub(crate) fn time(milliseconds: u64) -> SystemTime {
    UNIX_EPOCH
        .checked_add(Duration::from_millis(milliseconds))
        .unwrap_or(UNIX_EPOCH)
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// The digest of all that `source` gives, without holding that in memory.
pub(crate) fn digest_of(mut source: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(hex(&hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn is_false(value: &bool) -> bool {
    !value
}

/// The first line.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) format: u64,
    pub(crate) project: Utf8PathBuf,
    pub(crate) at: u64,
}

/// Every other line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Line {
    pub(crate) run: RunId,
    pub(crate) at: u64,
    #[serde(flatten)]
    pub(crate) entry: Entry,
}

impl Line {
    pub(crate) fn new(run: &RunId, entry: Entry) -> Self {
        Self {
            run: run.clone(),
            at: now(),
            entry,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Entry {
    Started(Box<Start>),
    Resumed {
        prompt: Option<String>,
        /// The number of the parent's spawn, for a follow-up.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<usize>,
    },
    Restricted {
        restrictions: Box<Restrictions>,
    },
    Told {
        text: String,
    },
    Replied {
        text: String,
        calls: Vec<[String; 3]>,
        opaque: Option<(ModelRef, Value)>,
    },
    /// Input, output, cache read, cache write and reasoning.
    Used {
        model: ModelRef,
        tokens: [u64; 5],
        cost: Option<f64>,
        /// Whether the attempt failed or was abandoned.
        #[serde(default, skip_serializing_if = "is_false")]
        unanswered: bool,
    },
    Calling {
        index: usize,
    },
    Called {
        index: usize,
        text: String,
        is_error: bool,
        image: Option<[String; 2]>,
    },
    Saw {
        path: Utf8PathBuf,
        digest: String,
    },
    Writing(Change),
    Summarised {
        text: String,
    },
    Finished {
        status: Status,
        error: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        /// At most one, in a list so that `null` can be an output.
        output: Vec<Value>,
    },
    Warned {
        text: String,
    },
    Reopened {
        index: usize,
    },
    Delivered,
    /// What an undo is about to do, in case it is cut short.
    Undoing(StoredUndo),
    Undone(StoredUndo),
    Reverted {
        paths: Vec<Utf8PathBuf>,
    },
    Moved {
        project: Utf8PathBuf,
    },
    /// The lines from here on are in a later format than the header's.
    Upgraded {
        format: u64,
    },
    CommandBegan {
        snapshot: Utf8PathBuf,
    },
    Commanded(StoredCommand),
    CommandEnded,
    PutBack {
        files: Vec<StoredEdit>,
    },
    Copied,
    Kept(StoredKept),
    Imported,
    Merging {
        files: Vec<StoredEdit>,
        pid: u32,
    },
    Settled {
        state: IsolationState,
        conflicts: Vec<Utf8PathBuf>,
        reason: Option<String>,
    },
    Redone {
        paths: Vec<Utf8PathBuf>,
        /// Which of the record's undos it took back, counted from 0. Before format 4, it took back all.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        undo: Option<usize>,
        /// The files of that undo which it couldn't bring back.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        left: Vec<Utf8PathBuf>,
    },
    Delegated {
        number: usize,
    },
    Switched {
        model: ModelRef,
        thinking_level: Option<ThinkingLevel>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Start {
    agent: String,
    task: String,
    model: ModelRef,
    fallbacks: Vec<ModelRef>,
    thinking_level: Option<ThinkingLevel>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    system_prompt: String,
    #[serde(default)]
    restrictions: Restrictions,
    tools: Vec<String>,
    ask: Vec<String>,
    write_paths: Option<Vec<Utf8PathBuf>>,
    read_only: bool,
    max_turns: Option<u32>,
    timeout: Option<f64>,
    roster: Option<Vec<(String, String)>>,
    output_schema: Option<Value>,
    #[serde(default)]
    is_batch: bool,
}

/// The new bytes are the old ones' first and last so many, around `middle`. The old ones are a file named
/// by their digest, or the result of the file's previous change, with `since` applied if there is one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) path: Utf8PathBuf,
    pub(crate) old: Option<String>,
    pub(crate) mode: Option<u32>,
    pub(crate) new: String,
    pub(crate) kept: [usize; 2],
    /// In Base64.
    pub(crate) middle: String,
    /// How many of the folders above the file are made for it.
    pub(crate) new_folders: usize,
    pub(crate) pid: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) since: Option<Delta>,
}

/// Each version is a digest, which names a file with its bytes, and a mode.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredEdit {
    pub(crate) path: Utf8PathBuf,
    pub(crate) old: Option<(String, u32)>,
    pub(crate) new: Option<(String, u32)>,
    /// How many of the folders above the file come or go with it.
    pub(crate) folders: usize,
    /// Whether git ignores the file. Only the versions that an undo needs are then stored.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) is_ignored: bool,
    /// Whether a version is too large for a diff, which has the same effect.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) is_large: bool,
}

impl StoredEdit {
    pub(crate) fn new(
        path: Utf8PathBuf,
        old: Option<(String, u32)>,
        new: Option<(String, u32)>,
    ) -> Self {
        Self {
            path,
            old,
            new,
            folders: 0,
            is_ignored: false,
            is_large: false,
        }
    }
}

/// What changed while commands ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredCommand {
    pub(crate) files: Vec<StoredEdit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) folders: Vec<ChangedFolder>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) losses: Vec<Loss>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) repositories: Vec<StoredRepository>,
    /// Format 3's losses, which have no cause.
    #[serde(skip_serializing)]
    pub(crate) lost: Vec<Utf8PathBuf>,
}

/// A [`ChangedRepository`](depute_types::ChangedRepository), with a digest and a mode for each file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredRepository {
    pub(crate) folder: Utf8PathBuf,
    pub(crate) is_new: bool,
    pub(crate) is_destroyed: bool,
    pub(crate) files: Vec<(Utf8PathBuf, (String, u32))>,
    pub(crate) unsaved_files: usize,
    pub(crate) refs: Vec<ChangedRef>,
}

/// What an agent did in its private copy.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredKept {
    pub(crate) files: Vec<StoredEdit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) surprise: Option<Surprise>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) commits: Vec<StoredCommits>,
}

/// [`KeptCommits`](depute_types::KeptCommits), with a digest for the pack and for each large file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredCommits {
    pub(crate) tree: Utf8PathBuf,
    pub(crate) refs: Vec<KeptRef>,
    pub(crate) pack: String,
    pub(crate) large_files: Vec<(Utf8PathBuf, String)>,
}

/// One undo.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredUndo {
    /// The files that it changed, each from `old` to `new`.
    pub(crate) files: Vec<StoredEdit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) folders: Vec<ChangedFolder>,
    /// The files that it couldn't bring back, each with why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) left: Vec<(Utf8PathBuf, String)>,
    /// The folder in which that was.
    pub(crate) project: Option<Utf8PathBuf>,
    /// The first turn that it was about.
    pub(crate) from_turn: usize,
    /// Whether it brought back all the history that commands had destroyed since then.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) has_recovered: bool,
    /// The files that it changed, as the formats before 4 name them.
    #[serde(skip_serializing)]
    pub(crate) paths: Vec<Utf8PathBuf>,
}

impl Entry {
    /// `None` for a change of a file, which needs the writer's memory.
    pub(crate) fn of(step: Step<'_>) -> Option<Self> {
        Some(match step {
            Step::Started(brief) => {
                let Brief {
                    agent,
                    task,
                    mut models,
                    system_prompt,
                    tools,
                    ask,
                    write_paths,
                    roster,
                    ..
                } = brief.clone();
                Self::Started(Box::new(Start {
                    model: models.first()?.clone(),
                    fallbacks: models.split_off(1),
                    thinking_level: brief.thinking_level,
                    temperature: brief.temperature,
                    restrictions: brief.restrictions.clone(),
                    read_only: brief.read_only,
                    output_schema: brief.output_schema.clone(),
                    is_batch: brief.is_batch,
                    max_turns: brief.max_turns,
                    timeout: brief.timeout.map(|time| time.as_secs_f64()),
                    agent,
                    task,
                    system_prompt,
                    tools,
                    ask,
                    write_paths,
                    roster,
                }))
            }
            Step::Resumed(prompt) => Self::Resumed {
                prompt: prompt.map(Into::into),
                by: None,
            },
            Step::FollowedUp(number, prompt) => Self::Resumed {
                prompt: Some(prompt.into()),
                by: Some(number),
            },
            Step::Delegated(number) => Self::Delegated { number },
            Step::Switched(model, thinking_level) => Self::Switched {
                model: model.clone(),
                thinking_level,
            },
            Step::Told(text) => Self::Told { text: text.into() },
            Step::Replied(message) => Self::Replied {
                text: message.text.clone(),
                calls: message
                    .calls
                    .iter()
                    .map(|call| [&call.id, &call.name, &call.arguments].map(Clone::clone))
                    .collect(),
                opaque: message
                    .opaque
                    .clone()
                    .map(|opaque| (opaque.model, opaque.data)),
            },
            Step::Used(model, it) | Step::Unanswered(model, it) => Self::Used {
                unanswered: matches!(step, Step::Unanswered(..)),
                model: model.clone(),
                tokens: [
                    it.input_tokens,
                    it.output_tokens,
                    it.cache_read_tokens,
                    it.cache_write_tokens,
                    it.reasoning_tokens,
                ],
                cost: it.cost_usd,
            },
            Step::Calling(index) => Self::Calling { index },
            Step::Called(index, result) => Self::Called {
                index,
                text: result.text.clone(),
                is_error: result.is_error,
                image: result
                    .image
                    .clone()
                    .map(|image| [image.media_type, image.base64]),
            },
            Step::Saw(path, digest) => Self::Saw {
                path: path.into(),
                digest: digest.into(),
            },
            Step::Summarised(text) => Self::Summarised { text: text.into() },
            Step::Finished(report) => Self::Finished {
                status: report.status,
                error: report.error.clone(),
                output: Vec::from_iter(report.output.clone()),
            },
            Step::Restricted(further) => Self::Restricted {
                restrictions: further.clone().into(),
            },
            Step::Warned(text) => Self::Warned { text: text.into() },
            Step::Reopened(index) => Self::Reopened { index },
            Step::Delivered => Self::Delivered,
            Step::CommandBegan(snapshot) => Self::CommandBegan {
                snapshot: snapshot.into(),
            },
            Step::CommandEnded => Self::CommandEnded,
            Step::Copied => Self::Copied,
            Step::Imported => Self::Imported,
            Step::Settled(it) => Self::Settled {
                state: it.state,
                conflicts: it.conflicts.clone(),
                reason: it.reason.clone(),
            },
            _ => return None,
        })
    }
}

impl From<Start> for Brief {
    fn from(start: Start) -> Self {
        let mut brief = Self::new(start.agent, start.task, start.model);
        brief.models.extend(start.fallbacks);
        (brief.restrictions, brief.temperature) = (start.restrictions, start.temperature);
        (brief.thinking_level, brief.system_prompt, brief.roster) =
            (start.thinking_level, start.system_prompt, start.roster);
        (brief.tools, brief.ask, brief.write_paths, brief.read_only) =
            (start.tools, start.ask, start.write_paths, start.read_only);
        (brief.max_turns, brief.output_schema, brief.is_batch) =
            (start.max_turns, start.output_schema, start.is_batch);
        brief.timeout = start
            .timeout
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        brief
    }
}

pub(crate) fn reply(
    text: String,
    calls: Vec<[String; 3]>,
    opaque: Option<(ModelRef, Value)>,
) -> AssistantMessage {
    let calls = calls
        .into_iter()
        .map(|[id, name, arguments]| ToolCall::new(id, name, arguments));
    let mut message = AssistantMessage::new(text, calls.collect());
    message.opaque = opaque.map(|(model, data)| Opaque::new(model, data));
    message
}

pub(crate) fn result(
    call: &ToolCall,
    text: String,
    is_error: bool,
    image: Option<[String; 2]>,
) -> ToolResult {
    let mut result = ToolResult::new(
        call,
        if is_error {
            Err(ToolError::new(text))
        } else {
            Ok(ToolOutput::from(text))
        },
    );
    result.image = image.map(|[media_type, base64]| Image::new(media_type, base64));
    result
}

pub(crate) fn usage(
    [input, output, read, written, reasoning]: [u64; 5],
    cost: Option<f64>,
) -> Usage {
    let mut usage = Usage::new(input, output);
    (
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.reasoning_tokens,
        usage.cost_usd,
    ) = (read, written, reasoning, cost);
    usage
}
