//! `spawn_agent` as a model meets it, in our main agent or in another's: its spec, its arguments and its result.

use std::sync::LazyLock;

use camino::Utf8PathBuf;
use depute_text as text;
use depute_types::{
    Arguments, Effect, Isolation, IsolationState, Report, RunId, SPAWN_AGENT, ToolError,
    ToolOutput, ToolSpec, tool_arguments,
};
use serde_json::Value;

use crate::{arguments, overflow, planning::Spawn};

const INTRODUCTION: &str = "Give a task to a sub-agent and get its answer. It sees nothing else, so make the task \
    complete. Calls in one turn run side by side. Agents:";
const MAX_ANSWER_BYTES: usize = 16_000;

tool_arguments! {
    struct SpawnAgent {
        agent: String,
        task: String,
        /// Optional: a skill's file that drives the agent
        instructions_file: Option<String>,
        /// Optional: a finished sub-agent's id, to give it a further task. It remembers its work
        resume: Option<String>,
    }
}

pub(crate) fn spec(agents: &str) -> ToolSpec {
    ToolSpec::new(
        SPAWN_AGENT,
        Effect::Read,
        format!("{INTRODUCTION}{agents}"),
        SpawnAgent::schema(),
    )
}

impl Spawn {
    /// What a model asks for with these arguments of [`spawn_agent`](crate::Session::spawn_tool).
    pub fn from_call(arguments: Value) -> Result<Self, ToolError> {
        static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| spec(""));
        let arguments = arguments::check(serde_json::from_value(arguments)?, &SPEC)?;
        let SpawnAgent {
            agent,
            task,
            instructions_file,
            resume,
        } = serde_json::from_value(arguments)?;
        let instructions_file = instructions_file
            .filter(|path| !path.trim().is_empty())
            .map(Into::into);
        let resume = resume
            .as_deref()
            .map(str::trim)
            .filter(|id| !id.is_empty())
            .map(RunId::new);
        Ok(Self {
            instructions_file,
            resume,
            by_model: true,
            ..Self::new(agent, task)
        })
    }
}

/// The answer, the status, and our own record of the files changed, in so many bytes. A longer answer is kept
/// whole in the folder `answers`.
pub(crate) async fn result(
    child: &Report,
    bytes: usize,
    answers: Option<Utf8PathBuf>,
) -> Result<ToolOutput, ToolError> {
    let (start, rest) = child.answer.split_at(
        child
            .answer
            .floor_char_boundary(MAX_ANSWER_BYTES.min(bytes / 2)),
    );
    let mut text = start.to_owned();
    if !rest.is_empty() {
        let size = child.answer.len();
        text.push_str(&match overflow::keep(
            answers,
            format!("{}.md", child.id),
            child.answer.clone(),
        )
        .await
        {
            Ok(path) => format!("\n\n[Cut here. Read all {size} bytes in the file {path} ]"),
            Err(error) => {
                format!("\n\n[Cut here, of {size} bytes. The rest could not be kept: {error}]")
            }
        });
    }
    text.push_str(&format!("\n\n[status: {}", child.status));
    text.extend(child.error.iter().map(|error| format!("; {error}")));
    if !child.changed_files.is_empty() {
        let files = Vec::from_iter(child.changed_files.iter().map(|path| path.as_str())).join(", ");
        text.push_str(&format!(
            "; changed files ({}): {}",
            child.changed_files.len(),
            text::cut(&files, bytes / 4)
        ));
    }
    let notices = child
        .isolation
        .iter()
        .flat_map(|it| [it.notice(&child.id), it.commits_notice(&child.id)]);
    text.extend(notices.flatten().map(|notice| format!("; {notice}")));
    let hunks = child
        .isolation
        .as_ref()
        .map(|it| conflicting_hunks(it, bytes / 8))
        .unwrap_or_default();
    let text = format!(
        "{}]\n{hunks}[id: {}]",
        text.trim_start_matches('\n'),
        child.id
    );
    if child.is_success() {
        Ok(text.into())
    } else {
        Err(ToolError::new(text))
    }
}

/// What collides in a change that conflicts, in about so many bytes, and how to have that settled.
fn conflicting_hunks(isolation: &Isolation, bytes: usize) -> String {
    if isolation.state != IsolationState::Conflict {
        return String::new();
    }
    let hunks = String::from_iter(
        isolation
            .hunks
            .iter()
            .map(|(path, hunks)| format!("In {path}:\n{hunks}")),
    );
    format!(
        "{}\n[To have the agent settle this, `resume` it. It then gets the project as it is now, with its change merged in.]\n",
        text::cut(hunks.trim_end(), bytes)
    )
}
