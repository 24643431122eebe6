//! What an agent is to do. A new agent, a resumed one, a follow-up and a turn of a chat are all assignments.

use depute_types::{Message, Transcript};

use crate::{
    plan::Plan, prompts, session_state::SessionState, start_error::StartError, supervisor::Work,
};

pub(crate) struct Assignment {
    pub(crate) plan: Plan,
    pub(crate) origin: Origin,
    pub(crate) reason: StartReason,
    /// Whether a person wrote the task or the prompt. Only then do hooks see it, and can it start a skill.
    pub(crate) is_typed: bool,
    /// The embedded commands of the skills in a new agent's system prompt.
    pub(crate) skill_commands: Vec<String>,
    /// The name that a script or a batch gave the work.
    pub(crate) label: Option<String>,
}

/// What an agent starts from.
pub(crate) enum Origin {
    Task(String),
    /// Its record up to where it stopped, and perhaps a further prompt.
    Record {
        record: Box<Transcript>,
        prompt: Option<String>,
    },
}

impl Origin {
    /// The task of a new agent, or the prompt of a resumed one.
    pub(crate) fn new_prompt(&self) -> Option<&str> {
        match self {
            Self::Task(task) => Some(task),
            Self::Record { prompt, .. } => prompt.as_deref(),
        }
    }

    pub(crate) fn latest_task(&self) -> &str {
        match self {
            Self::Task(task) => task,
            Self::Record { record, prompt } => prompt.as_ref().unwrap_or(&record.brief.task),
        }
    }
}

/// Why an agent is started. For any reason but `Run`, the calls that were pending when it stopped are dropped.
pub(crate) enum StartReason {
    /// It starts its task, or continues where it stopped.
    Run,
    /// It was stopped halfway, and is resumed with a prompt, which may take back what was pending.
    Correction,
    /// Its parent gives it a further task.
    FollowUp,
    /// A person says something to it.
    Turn,
    /// A person has this child run, and the agent is only told what came of that.
    Delegation(Work),
    /// A person has its history summarised.
    Compaction,
}

/// Checks that an assignment can start, and turns it into work. `spawn_agent` is given this function, since it is itself
/// a part of the agent that it would otherwise have to import.
pub(crate) type Launch = fn(&SessionState, Assignment) -> Result<Work, StartError>;

impl Assignment {
    pub(crate) fn fresh(mut plan: Plan, task: String) -> Result<Self, StartError> {
        if task.trim().is_empty() {
            return Err(StartError::EmptyTask);
        }
        Ok(Self {
            skill_commands: plan.fill_skills(&task),
            is_typed: false,
            label: None,
            plan,
            origin: Origin::Task(task),
            reason: StartReason::Run,
        })
    }

    pub(crate) fn resumed(
        session: &SessionState,
        record: Box<Transcript>,
        prompt: Option<String>,
    ) -> Self {
        let has_unread_prompt = record.has_pending_prompt && !record.pending_messages.is_empty();
        let has_prompt = prompt.is_some() || has_unread_prompt;
        Self {
            plan: session.planner.plan_resumed(&record.brief),
            label: record.brief.label.clone(),
            skill_commands: skill_commands_left(&record),
            origin: Origin::Record { record, prompt },
            is_typed: false,
            reason: if has_prompt {
                StartReason::Correction
            } else {
                StartReason::Run
            },
        }
    }

    pub(crate) fn because(self, reason: StartReason) -> Self {
        Self { reason, ..self }
    }

    pub(crate) fn typed_if(self, is_typed: bool) -> Self {
        Self { is_typed, ..self }
    }
}

/// The commands of its skills that an agent has yet to run, since it was stopped before its first request.
fn skill_commands_left(record: &Transcript) -> Vec<String> {
    let is_past_them = record.messages.iter().any(|message| match &**message {
        Message::User(text) => prompts::is_skill_outputs(text),
        _ => true,
    });
    if is_past_them {
        return Vec::new();
    }
    record.brief.skill_commands.clone()
}

/// A further prompt, which may be missing but not blank.
pub(crate) fn optional_prompt(prompt: Option<&str>) -> Result<Option<String>, StartError> {
    match prompt {
        Some(prompt) if prompt.trim().is_empty() => Err(StartError::EmptyTask),
        _ => Ok(prompt.map(Into::into)),
    }
}
