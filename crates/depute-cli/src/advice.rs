//! Adds to a library's error the command or the flag that gets past it.

use depute::{
    cases::CaseError,
    host::{ConversationError, HostError, RunError},
    journal::JournalError,
    runtime::{FollowUpError, ImportError, NothingKept, StartError},
};

/// The error's message, followed by any advice.
pub(crate) fn message_with_advice(error: &anyhow::Error) -> String {
    let advice = advice(error).unwrap_or_default();
    format!("{error:#}{advice}")
}

/// Text to append to the error's message.
fn advice(error: &anyhow::Error) -> Option<String> {
    if let Some(ConversationError::Run(error)) = error.downcast_ref() {
        return for_run(error);
    }
    if let Some(error) = error.downcast_ref() {
        return for_cases(error);
    }
    if let Some(error) = error.downcast_ref() {
        return for_run(error);
    }
    if let Some(error) = error.downcast_ref() {
        return for_start(error);
    }
    if let Some(error) = error.downcast_ref() {
        return for_journal(error);
    }
    match error.downcast_ref()? {
        HostError::NotAProject(folder) => Some(format!(", or pass `--project {folder}`")),
        _ => None,
    }
}

fn for_cases(error: &CaseError) -> Option<String> {
    match error {
        CaseError::Start(error) => for_start(error),
        CaseError::Journal(error) => for_journal(error),
        _ => None,
    }
}

fn for_run(error: &RunError) -> Option<String> {
    match error {
        RunError::Start(error) => for_start(error),
        RunError::Journal(error) => for_journal(error),
        RunError::NotRunning(id) if id.lineage().is_some() || id.path().is_none() => Some(format!(
            "; `depute resume {id} PROMPT` gives it a further task"
        )),
        RunError::NotRunning(id) => Some(format!(
            "; if it belongs to a chat that is between two turns, use `/stop {}` there",
            id.path()?
        )),
        RunError::CommandRunning(id) => Some(format!(", with `/stop {}`", id.path()?)),
        RunError::NoSuchChild { run, .. } => Some(format!("; `depute runs {run}` lists them")),
        _ => None,
    }
}

fn for_start(error: &StartError) -> Option<String> {
    let advice = match error {
        StartError::NoModel => "\n  - store a key, or sign in, with `depute login PROVIDER`\
            \n  - use a local server, such as `--model ollama/qwen3`"
            .into(),
        StartError::NoPrice(_) => {
            ", or use --max-tokens in place of --max-cost and of the setting `limits.max_cost`"
                .into()
        }
        StartError::IsABatch(run) => format!("; use `depute batch --resume {run}`"),
        StartError::NotABatch(run) => format!("; use `depute resume {run}`"),
        StartError::FollowUp(_, FollowUpError::NotOfThisRun(run)) => {
            format!("; `depute runs {run}` lists them")
        }
        StartError::NothingKept(_, NothingKept::StillInCopy)
        | StartError::Import(_, ImportError::StillInCopy) => {
            ", and `depute resume` continues there".into()
        }
        StartError::NothingKept(_, NothingKept::OnlyCommits) => {
            ", which --branch NAME brings in".into()
        }
        _ => return None,
    };
    Some(advice)
}

fn for_journal(error: &JournalError) -> Option<String> {
    let advice = match error {
        JournalError::Unknown(_) => "; `depute runs` lists this project's".into(),
        JournalError::Project(_) => "; if it has moved, name its new folder with --project".into(),
        JournalError::Elsewhere(project) => {
            format!("; pass `--project {project}`, or `--project .` to resume it here")
        }
        _ => return None,
    };
    Some(advice)
}
