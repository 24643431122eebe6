//! What a model is told of a sub-agent that it spawned.

use camino::Utf8PathBuf;
use depute_text::{count, cut, one_line, quoted};
use depute_types::{Isolation, IsolationState, Report, ToolError, ToolOutput};

use crate::{notices, overflow};

const MAX_ANSWER_BYTES: usize = 16_000;

/// The child's answer, its status, and our own record of its calls and of the files that it changed, in about `max_bytes`. A child that
/// didn't succeed is an error. An answer that is too long is saved whole in `answers_folder`.
pub(crate) async fn describe(
    child: &Report,
    max_bytes: usize,
    answers_folder: Option<Utf8PathBuf>,
) -> Result<ToolOutput, ToolError> {
    let answer = shortened_answer(child, MAX_ANSWER_BYTES.min(max_bytes / 2), answers_folder).await;
    let status = status_line(child, max_bytes / 4);
    let conflicts = child
        .isolation
        .as_ref()
        .map(|isolation| conflicts(isolation, max_bytes / 8))
        .unwrap_or_default();
    let evidence = evidence_line(child);
    let text = format!(
        "{answer}\n\n[{status}]\n{conflicts}[{evidence}]\n[id: {}]",
        child.id
    );
    let text = text.trim_start_matches('\n');
    if child.is_success() {
        Ok(text.into())
    } else {
        Err(ToolError::new(text))
    }
}

async fn shortened_answer(child: &Report, max_bytes: usize, folder: Option<Utf8PathBuf>) -> String {
    let size = child.answer.len();
    if size <= max_bytes {
        return child.answer.clone();
    }
    let start = &child.answer[..child.answer.floor_char_boundary(max_bytes)];
    match overflow::save(folder, &child.id, "md", child.answer.clone()).await {
        Ok(path) => format!("{start}\n\n[Cut here. Read all {size} bytes in the file {path} ]"),
        Err(error) => {
            format!("{start}\n\n[Cut here, of {size} bytes. The rest could not be kept: {error}]")
        }
    }
}

fn status_line(child: &Report, max_file_chars: usize) -> String {
    let mut parts = vec![format!("status: {}", child.status)];
    parts.extend(child.error.clone());
    if !child.changed_files.is_empty() {
        let files: Vec<&str> = child
            .changed_files
            .iter()
            .map(|path| path.as_str())
            .collect();
        parts.push(format!(
            "changed files ({}): {}",
            files.len(),
            cut(&files.join(", "), max_file_chars)
        ));
    }
    if let Some(isolation) = &child.isolation {
        parts.extend(notices::unapplied_change(isolation, &child.id));
        parts.extend(notices::unimported_commits(isolation, &child.id));
        parts.extend(isolation.losses.iter().cloned());
    }
    parts.join("; ")
}

/// What the record shows that the child did, whatever its answer claims.
fn evidence_line(child: &Report) -> String {
    let activity = &child.activity;
    let mut parts = vec![match activity.calls {
        0 => "Made no calls".to_owned(),
        calls => format!("Made {}", count(calls as usize, "call")),
    }];
    if activity.failed > 0 {
        parts.push(format!("{} failed", activity.failed));
    }
    if activity.denied > 0 {
        parts.push(format!("{} denied", activity.denied));
    }
    if !activity.failed_commands.is_empty() {
        let commands = activity
            .failed_commands
            .iter()
            .map(|command| one_line(command, 80));
        parts.push(format!("failed commands: {}", quoted(commands)));
    }
    if let Some(verification) = &child.verification {
        let verdict = if verification.passed {
            "passed"
        } else {
            "had not passed"
        };
        let command = one_line(&verification.command, 80);
        let attempts = count(verification.attempts as usize, "attempt");
        parts.push(format!(
            "the verification `{command}` {verdict} after {attempts}"
        ));
    }
    parts.join("; ")
}

/// The text of [`describe`], whether or not the child succeeded.
pub(crate) async fn text(
    child: &Report,
    max_bytes: usize,
    answers_folder: Option<Utf8PathBuf>,
) -> String {
    match describe(child, max_bytes, answers_folder).await {
        Ok(output) => output.text,
        Err(error) => error.to_string(),
    }
}

/// The lines that collide in a change that conflicts, and how to have that settled.
fn conflicts(isolation: &Isolation, max_chars: usize) -> String {
    if isolation.state != IsolationState::Conflict {
        return String::new();
    }
    let hunks: String = isolation
        .hunks
        .iter()
        .map(|(path, hunks)| format!("In {path}:\n{hunks}"))
        .collect();
    format!(
        "{}\n[To have the agent settle this, `resume` it. It then gets the project as it is now, with its change merged in.]\n",
        cut(hunks.trim_end(), max_chars)
    )
}
