//! `runs ID`: one run on a screen, all of it, or one of its children.

use anyhow::{Error, Result};
use depute::{
    Host,
    journal::{FileDiff, Journal, Record},
    text::{ago, one_line},
    types::{RunId, Status, Transcript},
};
use serde_json::{Value, json};

use crate::{
    args::Cli,
    commands::run::shown,
    progress::{label, lines},
    terminal::{self, BOLD, DIM, block, count, dollars, inline, quantity, styled},
};

/// The rows that a screen is taken to have, where there is none.
const USUAL_ROWS: u16 = 40;
/// The titles, the gaps between the parts, the notes and the shell's prompt.
const FIXED_ROWS: usize = 14;
/// Of a kept change, which is there to be read.
const KEPT_ROWS: usize = 20;

pub(super) fn show(cli: &Cli, host: &Host, journal: &Journal, id: &str, full: bool) -> Result<()> {
    let (run, number) = RunId::split(id);
    let record = journal.read(run)?;
    let child = number
        .map(|number| record.root.child(number))
        .transpose()
        .map_err(Error::msg)?;
    let agent = child.unwrap_or(&record.root);
    let diffs = child.map_or_else(|| record.diffs(), |child| record.diffs_of(child))?;
    let diffs = host.masked(&record.project, diffs);
    if cli.json {
        let mut json = to_json(host, &record, agent)?;
        json["diffs"] = json!(diffs);
        terminal::print_json(&json);
        return Ok(());
    }
    let mut parts = vec![title(&record, agent)];
    let is_full = full || child.is_some();
    parts.extend(if is_full {
        in_full(agent, &diffs)
    } else {
        in_brief(agent, &diffs)
    });
    for agent in agent.agents() {
        let author = styled(BOLD, label(&agent.own.agent, &agent.own.id));
        let Some(isolation) = &agent.own.isolation else {
            let diff = String::from_iter(kept(host, &record, agent)?.into_iter().map(|it| it.diff));
            if is_full && !diff.is_empty() {
                let notice = format!(
                    "this change was put back; `depute apply {}` takes it",
                    agent.own.id
                );
                parts.push(format!(
                    "{author}: {}.\n{}",
                    inline(notice),
                    block(diff.trim_end())
                ));
            }
            continue;
        };
        parts.extend(
            depute::runtime::notices::unimported_commits(isolation, &agent.own.id)
                .map(|notice| format!("{author}: {}.", inline(notice))),
        );
        let Some(notice) = depute::runtime::notices::unapplied_change(isolation, &agent.own.id)
        else {
            continue;
        };
        let diff = block(
            String::from_iter(kept(host, &record, agent)?.into_iter().map(|it| it.diff)).trim_end(),
        );
        let diff = if is_full {
            diff
        } else {
            within(&diff, KEPT_ROWS, 200)
        };
        parts.push(format!("{author}: {}.\n{diff}", inline(notice)));
    }
    parts.retain(|part| !part.is_empty());
    terminal::print(&parts.join("\n\n"));
    Ok(())
}

fn kept(host: &Host, record: &Record, agent: &Transcript) -> Result<Vec<FileDiff>> {
    Ok(host.masked(
        &record.project,
        record
            .kept(&agent.own.id)?
            .iter()
            .map(FileDiff::from)
            .collect(),
    ))
}

fn title(record: &Record, agent: &Transcript) -> String {
    let undone = record.undone().map(|undone| {
        let left = undone
            .left
            .iter()
            .map(|it| inline(format_args!("Not reverted: {}: {}", it.path, it.reason)));
        let reverted = format!("An undo reverted {}.", count(undone.reverted.len(), "file"));
        String::from_iter(left.chain([reverted]).map(|line| format!("\n{line}")))
    });
    let (id, project) = (inline(&agent.own.id), inline(&record.project));
    format!(
        "Run {id} in {project}, {}{}",
        ago(agent.span.0),
        undone.unwrap_or_default()
    )
}

fn table<'a>(agents: impl IntoIterator<Item = &'a Transcript>) -> String {
    let row = |agent: &Transcript| {
        let (report, seconds) = (
            agent.report(),
            agent
                .span
                .1
                .duration_since(agent.span.0)
                .unwrap_or_default()
                .as_secs_f64(),
        );
        let name = format!(
            "{}{}",
            if report.id.lineage().is_some() {
                "  "
            } else {
                ""
            },
            label(&report.agent, &report.id)
        );
        let (time, tokens) = (format!("{seconds:.1} s"), quantity(report.usage.tokens()));
        [
            name,
            report.status.to_string(),
            inline(&report.model),
            time,
            tokens,
            dollars(report.usage.cost_usd),
        ]
    };
    terminal::table(
        ["AGENT", "STATUS", "MODEL", "TIME", "TOKENS", "COST"],
        &Vec::from_iter(agents.into_iter().map(row)),
    )
}

fn in_brief(root: &Transcript, diffs: &[FileDiff]) -> Vec<String> {
    let (rows, columns) = console::Term::stdout()
        .size_checked()
        .unwrap_or((USUAL_ROWS, 120));
    let (room, columns, report) = (
        usize::from(rows).saturating_sub(FIXED_ROWS).max(8),
        usize::from(columns),
        root.report(),
    );
    // Those that did not complete are the ones to look into.
    let mut children = Vec::from_iter(root.children.iter().enumerate());
    children.sort_by_key(|(_, child)| child.own.status == Status::Completed);
    let hidden = children.len().saturating_sub(room / 3);
    children.truncate(room / 3);
    children.sort_by_key(|&(order, _)| order);
    let mut tree = table(
        [root]
            .into_iter()
            .chain(children.iter().map(|&(_, child)| child)),
    );
    tree.extend((hidden > 0).then(|| format!("\n  and {hidden} more")));

    let error = report
        .error
        .iter()
        .map(|error| format!("{}: {}", lines::status(report.status), inline(error)));
    let notes =
        Vec::from_iter(error.chain(report.warnings.iter().map(|it| terminal::warning_line(it))));
    let (notes, files) = (
        within(&notes.join("\n"), room / 4, columns),
        within(&changes(diffs), room / 4, columns),
    );
    let used = children.len() + notes.lines().count() + files.lines().count();
    let answer = within(
        &shown(report.answer.trim()),
        room.saturating_sub(used).max(2),
        columns,
    );
    let child = root
        .children
        .first()
        .map(|child| format!("; `depute runs {}` shows one child", inline(&child.own.id)));
    let tree = Vec::from_iter(
        tree.lines()
            .map(|row| console::truncate_str(row, columns, "…")),
    )
    .join("\n");
    vec![
        tree,
        notes,
        files,
        answer,
        styled(
            DIM,
            format_args!("--full shows all of it{}.", child.unwrap_or_default()),
        ),
    ]
}

fn changes(diffs: &[FileDiff]) -> String {
    let line = |file: &FileDiff| {
        let marked = |mark| {
            file.diff
                .lines()
                .skip(2)
                .filter(|line| line.starts_with(mark))
                .count()
        };
        format!(
            "changed {}  +{} -{}",
            inline(one_line(file.path.as_str(), 200)),
            marked('+'),
            marked('-')
        )
    };
    Vec::from_iter(diffs.iter().map(line)).join("\n")
}

/// The start of a text that is already safe, in so many rows of a screen, and a note on the rest.
fn within(text: &str, rows: usize, columns: usize) -> String {
    let (mut kept, mut left, mut lines) = (Vec::new(), rows.max(1), text.lines());
    while let Some(line) = (left > 0).then(|| lines.next()).flatten() {
        kept.push(console::truncate_str(line, left * columns, "…").into_owned());
        left = left.saturating_sub(
            console::measure_text_width(line)
                .div_ceil(columns.max(1))
                .max(1),
        );
    }
    kept.extend(
        Some(lines.count())
            .filter(|&rest| rest > 0)
            .map(|rest| styled(DIM, format_args!("… and {} more", count(rest, "line")))),
    );
    kept.join("\n")
}

fn in_full(root: &Transcript, diffs: &[FileDiff]) -> Vec<String> {
    let agents = || root.agents();
    let warnings = Vec::from_iter(
        root.report()
            .warnings
            .iter()
            .map(|it| terminal::warning_line(it)),
    );
    let diffs = diffs.iter().map(|file| block(file.diff.trim_end()));
    [table(agents()), warnings.join("\n")]
        .into_iter()
        .chain(agents().map(transcript))
        .chain(diffs)
        .collect()
}

fn transcript(agent: &Transcript) -> String {
    let said = agent.entries().into_iter().map(|(role, text)| {
        format!(
            "{} {}",
            styled(DIM, format_args!("{role:>6} |")),
            block(text.trim_end()).replace('\n', "\n       | ")
        )
    });
    let end = format!(
        "{} {}",
        lines::status(agent.own.status),
        inline(agent.own.error.as_deref().unwrap_or_default())
    );
    let title = styled(BOLD, label(&agent.own.agent, &agent.own.id));
    Vec::from_iter(
        [title]
            .into_iter()
            .chain(said)
            .chain([end.trim_end().to_owned()]),
    )
    .join("\n")
}

fn to_json(host: &Host, record: &Record, agent: &Transcript) -> Result<Value> {
    let mut shown = json!(agent.report());
    shown["children"] = agent
        .children
        .iter()
        .map(|child| to_json(host, record, child))
        .collect::<Result<_>>()?;
    let kept = kept(host, record, agent)?;
    if agent.own.isolation.is_some() || !kept.is_empty() {
        shown["kept"] = json!(kept);
    }
    shown["transcript"] = agent
        .entries()
        .into_iter()
        .map(|(role, text)| json!({"role": role, "text": text}))
        .collect();
    Ok(shown)
}
