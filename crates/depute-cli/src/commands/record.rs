//! `runs ID`: one run on a screen, all of it, or one of its children.

use anyhow::Result;
use depute::{
    Project, RunView, Status,
    host::{AgentView, Detail, RecordedRun},
    journal::FileDiff,
    runtime::notices,
    text::{ago, one_line},
};
use serde_json::{Value, json};

use crate::{
    answer::render_answer,
    args::Cli,
    progress::{label, lines},
    terminal::{self, BOLD, DIM, block, count, dollars, inline, quantity, styled},
};

/// The rows and columns that a screen is taken to have, where there is none.
const USUAL_SIZE: (u16, u16) = (40, 120);
/// The rows of the titles, the gaps between the parts, the notes and the shell's prompt.
const FIXED_ROWS: usize = 14;
/// A kept change is there to be read, so it gets this much room even in the brief form.
const KEPT_ROWS: usize = 20;
const KEPT_COLUMNS: usize = 200;

pub(super) fn show(cli: &Cli, project: &Project, id: &str, full: bool) -> Result<()> {
    let run = project.read_run(id, Detail::Transcripts)?;
    let agent = run.agent();
    let is_child = agent.parent.is_some();
    let diffs = if is_child {
        run.diffs_by(agent)?
    } else {
        run.diffs()?
    };
    if cli.json {
        let mut json = to_json(&run, agent)?;
        json["diffs"] = json!(diffs);
        terminal::print_json(&json);
        return Ok(());
    }
    let is_full = full || is_child;
    let mut parts = vec![title(&run, agent)];
    if is_full {
        parts.extend(in_full(run.view(), agent, &diffs));
    } else {
        parts.extend(in_brief(run.view(), agent, &diffs));
    }
    for agent in run.view().subtree(agent) {
        parts.extend(kept_work(&run, agent, is_full)?);
    }
    parts.retain(|part| !part.is_empty());
    terminal::print(&parts.join("\n\n"));
    Ok(())
}

fn title(run: &RecordedRun, agent: &AgentView) -> String {
    let id = inline(&agent.id);
    let project = inline(&run.view().project);
    let mut lines = vec![format!("Run {id} in {project}, {}", ago(agent.started))];
    if let Some(undone) = run.undone() {
        for file in &undone.left {
            lines.push(inline(format_args!(
                "Not reverted: {}: {}",
                file.path, file.reason
            )));
        }
        for path in &undone.partly_reverted {
            lines.push(inline(format_args!("Partly reverted: {path}")));
        }
        lines.push(format!(
            "An undo reverted {}.",
            count(undone.reverted.len(), "file")
        ));
    }
    lines.join("\n")
}

/// A paragraph for each piece of an agent's work that is not in the project: its commits, and its change.
fn kept_work(run: &RecordedRun, agent: &AgentView, is_full: bool) -> Result<Vec<String>> {
    let author = styled(BOLD, label(&agent.name, &agent.id));
    let kept_diff = || -> Result<String> {
        let diffs = run.kept_diffs(agent)?;
        let whole: String = diffs.into_iter().map(|file| file.diff).collect();
        Ok(block(whole.trim_end()))
    };
    let mut paragraphs = Vec::new();
    let Some(isolation) = &agent.isolation else {
        let diff = kept_diff()?;
        if is_full && !diff.is_empty() {
            let id = inline(&agent.id);
            paragraphs.push(format!(
                "{author}: this change was put back; `depute apply {id}` takes it.\n{diff}"
            ));
        }
        return Ok(paragraphs);
    };
    if let Some(notice) = notices::unimported_commits(isolation, &agent.id) {
        paragraphs.push(format!("{author}: {}.", inline(notice)));
    }
    if let Some(notice) = notices::unapplied_change(isolation, &agent.id) {
        let mut diff = kept_diff()?;
        if !is_full {
            diff = first_rows(&diff, KEPT_ROWS, KEPT_COLUMNS);
        }
        paragraphs.push(format!("{author}: {}.\n{diff}", inline(notice)));
    }
    Ok(paragraphs)
}

fn table(agents: &[&AgentView]) -> String {
    let row = |agent: &&AgentView| {
        let indent = "  ".repeat(agent.id.as_str().matches('.').count());
        let mut place = match &agent.label {
            Some(label) => format!(" {}", inline(one_line(label, 40))),
            None => String::new(),
        };
        if agent.background {
            place.push_str(" (background)");
        }
        let model = agent.model.as_ref().filter(|_| agent.kind.has_model());
        [
            format!("{indent}{}{place}", label(&agent.name, &agent.id)),
            agent.status.to_string(),
            model.map(inline).unwrap_or_default(),
            time(agent),
            quantity(agent.usage.tokens()),
            dollars(agent.usage.cost_usd),
            evidence(agent),
        ]
    };
    let rows: Vec<_> = agents.iter().map(row).collect();
    terminal::table(
        [
            "AGENT", "STATUS", "MODEL", "TIME", "TOKENS", "COST", "CALLS",
        ],
        &rows,
    )
}

/// How long the agent worked, and how long it waited if that is enough to show.
fn time(agent: &AgentView) -> String {
    let worked = agent.periods.worked().as_secs_f64();
    match agent.periods.notable_wait() {
        Some(waited) => format!("{worked:.1} s, waited {:.1} s", waited.as_secs_f64()),
        None => format!("{worked:.1} s"),
    }
}

/// How the agent's own calls went, and its verification.
fn evidence(agent: &AgentView) -> String {
    let activity = &agent.activity;
    let mut parts = vec![activity.calls.to_string()];
    if activity.failed > 0 {
        parts.push(format!("{} failed", activity.failed));
    }
    if activity.denied > 0 {
        parts.push(format!("{} denied", activity.denied));
    }
    if let Some(verification) = &agent.verification {
        parts.push(
            if verification.passed {
                "verified"
            } else {
                "verification failed"
            }
            .into(),
        );
    }
    parts.join(", ")
}

/// The parts of a summary that fits on one screen.
fn in_brief(view: &RunView, root: &AgentView, diffs: &[FileDiff]) -> Vec<String> {
    let (rows, columns) = console::Term::stdout().size_checked().unwrap_or(USUAL_SIZE);
    let room = usize::from(rows).saturating_sub(FIXED_ROWS).max(8);
    let columns = usize::from(columns);

    let children = children_to_show(view, root, room / 3);
    let mut tree = table(&[&[root], &children[..]].concat());
    let descendants = view.subtree(root).len() - 1;
    if children.len() < descendants {
        tree.push_str(&format!("\n  and {} more", descendants - children.len()));
    }
    let tree: Vec<_> = tree
        .lines()
        .map(|row| console::truncate_str(row, columns, "…"))
        .collect();

    let mut notes = Vec::new();
    if let Some(error) = &root.error {
        notes.push(format!("{}: {}", lines::status(root.status), inline(error)));
    }
    notes.extend(warning_lines(root));
    let notes = first_rows(&notes.join("\n"), room / 4, columns);
    let files = first_rows(&diff_stats(diffs), room / 4, columns);

    let used = children.len() + notes.lines().count() + files.lines().count();
    let answer_rows = room.saturating_sub(used).max(2);
    let answer = first_rows(&render_answer(root.answer.trim()), answer_rows, columns);
    let hint = match root.children.first() {
        Some(child) => format!(
            "--full shows all of it; `depute runs {}` shows one child.",
            inline(child)
        ),
        None => "--full shows all of it.".into(),
    };
    vec![tree.join("\n"), notes, files, answer, styled(DIM, hint)]
}

/// At most so many descendants, in order. Those that did not complete are the ones to look into, so they come first.
fn children_to_show<'a>(view: &'a RunView, root: &'a AgentView, most: usize) -> Vec<&'a AgentView> {
    let mut children: Vec<_> = view.subtree(root).into_iter().skip(1).enumerate().collect();
    children.sort_by_key(|(_, child)| child.status == Status::Completed);
    children.truncate(most);
    children.sort_by_key(|&(order, _)| order);
    children.into_iter().map(|(_, child)| child).collect()
}

fn warning_lines(agent: &AgentView) -> Vec<String> {
    let warnings = agent.warnings.iter();
    warnings
        .map(|warning| terminal::warning_line(warning))
        .collect()
}

/// A line for each file, with how many lines were added and removed.
fn diff_stats(diffs: &[FileDiff]) -> String {
    let line = |file: &FileDiff| {
        let lines_with = |mark| {
            let body = file.diff.lines().skip(2);
            body.filter(|line| line.starts_with(mark)).count()
        };
        let path = inline(one_line(file.path.as_str(), 200));
        format!("changed {path}  +{} -{}", lines_with('+'), lines_with('-'))
    };
    diffs.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The start of a text that is safe to show, in so many rows of a screen, and a note on the rest.
fn first_rows(text: &str, rows: usize, columns: usize) -> String {
    let mut kept = Vec::new();
    let mut rows_left = rows.max(1);
    let mut lines = text.lines();
    while rows_left > 0
        && let Some(line) = lines.next()
    {
        kept.push(console::truncate_str(line, rows_left * columns, "…").into_owned());
        let height = console::measure_text_width(line).div_ceil(columns.max(1));
        rows_left = rows_left.saturating_sub(height.max(1));
    }
    let rest = lines.count();
    if rest > 0 {
        kept.push(styled(
            DIM,
            format_args!("… and {} more", count(rest, "line")),
        ));
    }
    kept.join("\n")
}

fn in_full(view: &RunView, top: &AgentView, diffs: &[FileDiff]) -> Vec<String> {
    let agents = view.subtree(top);
    let mut parts = vec![table(&agents), warning_lines(top).join("\n")];
    parts.extend(agents.into_iter().map(transcript));
    parts.extend(diffs.iter().map(|file| block(file.diff.trim_end())));
    parts
}

fn transcript(agent: &AgentView) -> String {
    let mut rows = vec![styled(BOLD, label(&agent.name, &agent.id))];
    for item in &agent.transcript {
        let role = styled(DIM, format_args!("{:>6} |", item.role()));
        let text = block(item.text().trim_end()).replace('\n', "\n       | ");
        rows.push(format!("{role} {text}"));
    }
    let error = inline(agent.error.as_deref().unwrap_or_default());
    let ending = format!("{} {error}", lines::status(agent.status));
    rows.push(ending.trim_end().into());
    rows.join("\n")
}

/// An agent's report, with its kept change and its transcript, and the same for each child.
fn to_json(run: &RecordedRun, agent: &AgentView) -> Result<Value> {
    let mut json = json!(run.view().report(agent));
    json["children"] = run
        .view()
        .children(agent)
        .map(|child| to_json(run, child))
        .collect::<Result<_>>()?;
    let kept = run.kept_diffs(agent)?;
    if agent.isolation.is_some() || !kept.is_empty() {
        json["kept"] = json!(kept);
    }
    json["transcript"] = agent
        .transcript
        .iter()
        .map(|item| json!({"role": item.role(), "text": item.text()}))
        .collect();
    Ok(json)
}
