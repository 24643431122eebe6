//! The format that `docs/record-format.md` describes.
//!
//! Stored records must keep opening. So these types are separate from the ones that the code works with, and only
//! ever gain entries and optional keys. The same rule holds for the shared types that are stored as they serialise:
//! `Restrictions`, `Status`, `IsolationState`, `ModelRef`, `ThinkingLevel`, `ChangedFolder`, `ChangedRef`, `Loss`,
//! `KeptRef`, `SpawnedBy`, `Surprise`, `Verification`, `Script`, `CommandResult` and `ResultBounds`.

use std::{
    io::{self, Read},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::Utf8PathBuf;
use depute_text::hex;
use depute_types::{
    AssistantMessage, Brief, ChangedFolder, ChangedRef, CommandResult, Image, IsolationState,
    KeptRef, Loss, ModelRef, Opaque, Restrictions, ResultBounds, RunId, RunKind, Script, SpawnedBy,
    Status, Surprise, ThinkingLevel, ToolCall, ToolError, ToolOutput, ToolResult, ToolSet, Usage,
    Verification,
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

fn is_false(value: &bool) -> bool {
    !value
}

/// The first line of a record.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) format: u64,
    pub(crate) project: Utf8PathBuf,
    pub(crate) at: u64,
}

/// Any line after the header: one entry of the agent `run`, at a time in milliseconds since 1970.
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

/// What a line says. Most variants store the [`Step`](depute_types::Step) of the same name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Entry {
    Started(Box<Start>),
    Resumed {
        prompt: Option<String>,
        /// For a follow-up, the position of its call in the parent's last reply.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call: Option<usize>,
        /// What older records have in place of `call`: the number of the spawn, counted over the whole run.
        #[serde(default, skip_serializing)]
        by: Option<usize>,
    },
    Restricted {
        restrictions: Box<Restrictions>,
    },
    Told {
        text: String,
        /// Whether a person or the calling agent said it. Before format 4, only its having been pending shows that.
        #[serde(default, skip_serializing_if = "is_false")]
        prompt: bool,
    },
    Mailed {
        text: String,
    },
    Rephrased {
        /// Without this, `text` replaces the agent's task.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        typed: Option<String>,
        text: String,
    },
    Awaiting {
        id: RunId,
    },
    Notified {
        ids: Vec<RunId>,
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        failed_commands: Vec<String>,
    },
    Verified(Verification),
    Replied {
        text: String,
        /// The id, the tool and the arguments of each call.
        calls: Vec<[String; 3]>,
        opaque: Option<(ModelRef, Value)>,
    },
    /// What one attempt at a request used. `tokens` are input, output, cache read, cache write and reasoning.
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
        #[serde(default, skip_serializing_if = "is_false")]
        is_denied: bool,
        /// The media type of the first image, and its bytes in Base64.
        image: Option<[String; 2]>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        more_images: Vec<[String; 2]>,
    },
    Saw {
        path: Utf8PathBuf,
        digest: String,
    },
    Bounded(ResultBounds),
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
        /// Whether the agent was stopped alone, so that resuming its run doesn't continue it.
        #[serde(default, skip_serializing_if = "is_false")]
        alone: bool,
    },
    Warned {
        text: String,
    },
    Reopened {
        index: usize,
    },
    Delivered,
    Waiting {
        cause: String,
    },
    Working,
    Phase {
        title: String,
    },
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
    BackgroundCommandBegan {
        snapshot: Utf8PathBuf,
    },
    BackgroundCommandEnded,
    AddedFolderWatched {
        snapshot: Utf8PathBuf,
    },
    AddedFolderRecorded,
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
        /// Which of the record's undos was redone, counted from 0. Before format 4, all were.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        undo: Option<usize>,
        /// The files of that undo that couldn't be restored.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        left: Vec<Utf8PathBuf>,
    },
    /// A person started the child with this number. Only older records have this entry.
    Delegated {
        number: usize,
    },
    Switched {
        model: ModelRef,
        thinking_level: Option<ThinkingLevel>,
    },
    Rerun {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        script: Option<Box<Script>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        void_calls: Vec<usize>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call: Option<usize>,
    },
    ScriptCalling {
        key: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        command: Option<String>,
    },
    ScriptCalled {
        index: usize,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        result: Option<CommandResult>,
    },
}

/// A [`Brief`] as it is stored.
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    skill_commands: Vec<String>,
    #[serde(default)]
    restrictions: Restrictions,
    tools: Vec<String>,
    /// The parent, and its call that started the agent. Older records lack this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) spawned_by: Option<SpawnedBy>,
    /// The sub-agents that the agent was told of. Only a main agent has a roster.
    roster: Option<Vec<(String, String)>>,
    /// The roster of a sub-agent that may delegate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    delegates_to: Option<Vec<(String, String)>>,
    /// The agent's level, if that is more than 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    depth: Option<u32>,
    /// Whether a main agent can find skills. Older records lack this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    finds_skills: Option<bool>,
    output_schema: Option<Value>,
    #[serde(default)]
    is_batch: bool,
    /// Only a workflow has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    script: Option<Box<Script>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    #[serde(flatten, skip_serializing)]
    older: OlderRestrictions,
}

/// The restrictions that older records spell out beside `restrictions`, or in its place.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct OlderRestrictions {
    ask: Vec<String>,
    write_paths: Option<Vec<Utf8PathBuf>>,
    read_only: bool,
    max_turns: Option<u32>,
    timeout: Option<f64>,
}

/// In older records, only this phrase in a main agent's prompt says that it can find skills.
const OLDER_SKILLS_PHRASE: &str = " more, which find_skill finds";

/// A file tool's write. The new version is `middle`, between the bytes that are `kept` from the old one.
/// The old version is either stored under its digest, or is the result of the file's previous write, with `since`
/// applied if there is one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) path: Utf8PathBuf,
    pub(crate) old: Option<String>,
    pub(crate) mode: Option<u32>,
    pub(crate) new: String,
    /// How many bytes are kept from the start of the old version, and from its end.
    pub(crate) kept: [usize; 2],
    /// The bytes that replace the rest of the old version, in Base64.
    pub(crate) middle: String,
    /// How many of the folders above the file are made for it.
    pub(crate) new_folders: usize,
    /// The process that writes the file.
    pub(crate) pid: u32,
    /// What something else has changed in the file since its previous write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) since: Option<Delta>,
}

/// One file's change by a merge, a command or an undo. Each version is the digest of its bytes, and its mode.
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
    /// Whether a version is too large for a diff. Again, only the versions that an undo needs are stored.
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
    /// Whether only background commands were running.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) is_background: bool,
    /// Whether several commands were running.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) is_shared: bool,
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
    /// The files that the undo changed, each from `old` to `new`.
    pub(crate) files: Vec<StoredEdit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) folders: Vec<ChangedFolder>,
    /// The files that the undo couldn't restore, each with the reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) left: Vec<(Utf8PathBuf, String)>,
    /// The project folder in which the undo ran.
    pub(crate) project: Option<Utf8PathBuf>,
    /// The first turn whose changes the undo reverted.
    pub(crate) from_turn: usize,
    /// Whether the undo was to revert what commands changed.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) with_commands: bool,
    /// Whether it was to revert what changed while only background commands ran.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) with_background: bool,
    /// Whether the undo restored all the git history that commands had destroyed since that turn.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) has_recovered: bool,
    /// What formats before 4 have in place of `files`.
    #[serde(skip_serializing)]
    pub(crate) paths: Vec<Utf8PathBuf>,
}

impl Start {
    /// Returns `None` if the brief names no model.
    pub(crate) fn from_brief(brief: &Brief) -> Option<Self> {
        let (model, fallbacks) = brief.models.split_first()?;
        let (roster, finds_skills) = match &brief.kind {
            RunKind::Main {
                roster,
                finds_skills,
            } => (Some(roster.clone()), Some(*finds_skills)),
            _ => (None, None),
        };
        let delegates_to = match &brief.kind {
            RunKind::Delegating { roster } => Some(roster.clone()),
            _ => None,
        };
        Some(Self {
            agent: brief.agent.clone(),
            task: brief.task.clone(),
            model: model.clone(),
            fallbacks: fallbacks.to_vec(),
            thinking_level: brief.thinking_level,
            temperature: brief.temperature,
            system_prompt: brief.system_prompt.clone(),
            skill_commands: brief.skill_commands.clone(),
            restrictions: brief.restrictions.clone(),
            tools: brief.tools.clone(),
            spawned_by: brief.spawned_by.clone(),
            roster,
            delegates_to,
            depth: (brief.depth > 1).then_some(brief.depth),
            finds_skills,
            output_schema: brief.output_schema.clone(),
            is_batch: brief.is_batch(),
            script: brief.script().cloned().map(Box::new),
            label: brief.label.clone(),
            older: OlderRestrictions::default(),
        })
    }
}

impl From<Start> for Brief {
    fn from(start: Start) -> Self {
        let mut brief = Self::new(start.agent, start.task, start.model);
        brief.kind = match start.roster {
            _ if start.is_batch => RunKind::Batch,
            Some(roster) => RunKind::Main {
                roster,
                finds_skills: start
                    .finds_skills
                    .unwrap_or_else(|| start.system_prompt.contains(OLDER_SKILLS_PHRASE)),
            },
            None => match start.delegates_to {
                Some(roster) => RunKind::Delegating { roster },
                None => RunKind::SubAgent,
            },
        };
        if let Some(script) = start.script {
            brief.kind = RunKind::Workflow(script);
        }
        brief.label = start.label;
        brief.depth = start.depth.unwrap_or(1);
        brief.spawned_by = start.spawned_by;
        brief.models.extend(start.fallbacks);
        brief.thinking_level = start.thinking_level;
        brief.temperature = start.temperature;
        brief.system_prompt = start.system_prompt;
        brief.skill_commands = start.skill_commands;
        brief.tools = start.tools;
        brief.output_schema = start.output_schema;
        let older = start.older;
        let timeout = older
            .timeout
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        brief.restrictions = start
            .restrictions
            .ask_unless(&ToolSet::all_but(older.ask))
            .write_within(older.write_paths.as_deref())
            .read_only(older.read_only)
            .turns_at_most(older.max_turns)
            .time_at_most(timeout);
        brief
    }
}

impl Entry {
    pub(crate) fn replied(message: &AssistantMessage) -> Self {
        let stored_call =
            |call: &ToolCall| [call.id.clone(), call.name.clone(), call.arguments.clone()];
        Self::Replied {
            text: message.text.clone(),
            calls: message.calls.iter().map(stored_call).collect(),
            opaque: message
                .opaque
                .clone()
                .map(|opaque| (opaque.model, opaque.data)),
        }
    }

    pub(crate) fn used(model: &ModelRef, usage: Usage, unanswered: bool) -> Self {
        Self::Used {
            model: model.clone(),
            tokens: [
                usage.input_tokens,
                usage.output_tokens,
                usage.cache_read_tokens,
                usage.cache_write_tokens,
                usage.reasoning_tokens,
            ],
            cost: usage.cost_usd,
            unanswered,
        }
    }

    pub(crate) fn called(index: usize, result: &ToolResult) -> Self {
        let images = result.images.iter().cloned();
        let mut images = images.map(|image| [image.media_type, image.base64]);
        Self::Called {
            index,
            text: result.text.clone(),
            is_error: result.is_error,
            is_denied: result.is_denied,
            image: images.next(),
            more_images: images.collect(),
        }
    }
}

/// Rebuilds the message that [`Entry::replied`] stored.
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

/// Rebuilds the result that [`Entry::called`] stored.
pub(crate) fn result(
    call: &ToolCall,
    text: String,
    is_error: bool,
    images: impl Iterator<Item = [String; 2]>,
) -> ToolResult {
    let outcome = if is_error {
        Err(ToolError::new(text))
    } else {
        Ok(ToolOutput::from(text))
    };
    let mut result = ToolResult::new(call, outcome);
    result.images = images
        .map(|[media_type, base64]| Image::new(media_type, base64))
        .collect();
    result
}

/// Rebuilds the usage that [`Entry::used`] stored.
pub(crate) fn usage(tokens: [u64; 5], cost: Option<f64>) -> Usage {
    let [input, output, read, written, reasoning] = tokens;
    let mut usage = Usage::new(input, output);
    usage.cache_read_tokens = read;
    usage.cache_write_tokens = written;
    usage.reasoning_tokens = reasoning;
    usage.cost_usd = cost;
    usage
}
