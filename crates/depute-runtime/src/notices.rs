//! Says, for people and models alike, what isolated agents did that the project lacks.

use camino::Utf8PathBuf;
use depute_text::{cut, quoted};
use depute_types::{Isolation, IsolationState, Report, RunId};

const MAX_LIST_CHARS: usize = 1000;

/// The notices about a run's own agent, and then those about its descendants.
pub fn of_report(report: &Report) -> Vec<String> {
    let mut notices = Vec::new();
    for agent in report.agents() {
        if let Some(isolation) = &agent.isolation {
            notices.extend(unimported_commits(isolation, &agent.id));
            notices.extend(unapplied_change(isolation, &agent.id));
        }
    }
    notices
}

/// If `agent` made commits, says that the project lacks them, and names the command that brings them in.
pub fn unimported_commits(isolation: &Isolation, agent: &RunId) -> Option<String> {
    if isolation.commits.is_empty() {
        return None;
    }
    let names = quoted(isolation.commits.iter().map(|commit| &commit.name));
    Some(format!(
        "the commits that it made on {} are not in the project. They are kept for `depute apply {agent} --branch NAME`",
        cut(&names, MAX_LIST_CHARS)
    ))
}

/// If the change of `agent` is waiting, says which files it has and why it waits, and names the command that applies it.
pub fn unapplied_change(isolation: &Isolation, agent: &RunId) -> Option<String> {
    if !isolation.is_waiting() {
        return None;
    }
    let is_conflict = isolation.state == IsolationState::Conflict;
    let why = if is_conflict {
        format!(
            ", since the project has changed {} too",
            list(&isolation.conflicts)
        )
    } else if let Some(reason) = &isolation.reason {
        format!(", since {}", reason.trim_end_matches('.'))
    } else {
        String::new()
    };
    let flag = if is_conflict { " --markers" } else { "" };
    Some(format!(
        "the change to {} was not applied{why}. It is kept for `depute apply {agent}{flag}`",
        list(&isolation.files)
    ))
}

fn list<'a>(paths: impl IntoIterator<Item = &'a Utf8PathBuf>) -> String {
    cut(&quoted(paths), MAX_LIST_CHARS).into_owned()
}
