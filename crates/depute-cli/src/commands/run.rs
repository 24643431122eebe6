//! `run`, `spawn` and `resume`.

use std::{
    io::{self, Read},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use depute::{
    Report, Spawn, Status,
    runtime::Run,
    types::{Cancel, Event},
};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    Exit,
    approver::TerminalApprover,
    args::{Cli, ResumeArgs, RunArgs, SpawnArgs, SpawnOptions},
    context,
    progress::{Progress, label},
    terminal,
};

const MAX_PROMPT_BYTES: usize = 8 << 20;

pub(crate) fn run(cli: &Cli, args: &RunArgs) -> Result<Exit> {
    let session = context::session(cli, &args.guards, args.model.as_deref())?;
    let plan = session.plan_main(args.thinking_level)?;
    conclude(cli, session.start(plan, &prompt(&args.prompt)?)?)
}

pub(crate) fn spawn(cli: &Cli, args: &SpawnArgs) -> Result<Exit> {
    let session = context::session(cli, &args.options.guards, args.options.session_model.as_deref())?;
    let plan = session.plan(&request(&args.agent, &args.options))?;
    conclude(cli, session.start(plan, &prompt(&args.task)?)?)
}

pub(crate) fn resume(cli: &Cli, args: &ResumeArgs) -> Result<Exit> {
    let project = context::project(cli, &context::host(&args.guards, None)?)?;
    let prompt = args.prompt.as_deref().map(prompt).transpose()?;
    let (record, recorder) = project.journal().reopen(&args.id)?;
    let home = &record.project;
    ensure!(home == project.root(), "that run belongs to another project; pass `--project {home}`");
    conclude(
        cli,
        project.session().read_only(args.guards.read_only).resume(
            record.root,
            recorder,
            prompt.as_deref(),
        )?,
    )
}

pub(crate) fn request(agent: &str, options: &SpawnOptions) -> Spawn {
    let mut spawn = Spawn::new(agent, "");
    spawn.instructions_file.clone_from(&options.instructions_file);
    spawn.model.clone_from(&options.model);
    spawn.thinking_level = options.thinking_level;
    spawn
}

fn prompt(argument: &str) -> Result<String> {
    if argument != "-" {
        return Ok(argument.to_owned());
    }
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_PROMPT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .context("standard input can't be read")?;
    ensure!(
        bytes.len() <= MAX_PROMPT_BYTES,
        "the prompt is larger than 8 MiB; put it in a file, and name that"
    );
    Ok(depute::frontmatter::decode(&bytes).context("standard input")?.into_owned())
}

/// Runs `work` on one thread, which is plenty: agents mostly wait. A signal throws the switch.
pub(crate) fn until_signalled<T>(work: impl AsyncFnOnce(Cancel) -> T) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let cancel = Cancel::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signals, cancel) = (signal(kind)?, cancel.clone());
            tokio::spawn(async move { signals.recv().await.map(|()| cancel.cancel()) });
        }
        Ok(work(cancel).await)
    });
    // Time for a write that is under way, but not for a name lookup that hangs.
    runtime.shutdown_timeout(Duration::from_millis(500));
    outcome
}

fn conclude(cli: &Cli, run: Run) -> Result<Exit> {
    let progress = Progress::start(!cli.events);
    let mut run = run.observer(progress.clone());
    if cli.events {
        run = run.observer(Arc::new(|event: &Event| drop(terminal::print_json(event))));
    }
    if let Some(approver) = TerminalApprover::new(progress.clone()) {
        run = run.approver(Arc::new(approver));
    }
    let report = until_signalled(async |cancel| run.cancel_on(cancel).finish().await)?;
    progress.finish();
    let printed = print(cli, &report);
    terminal::status(&progress.summary(&report));
    if let Err(error) = printed {
        terminal::error(&format!("the answer could not be written: {error}"));
        return Ok(Exit::Incomplete);
    }
    Ok(match report.status {
        Status::Completed => Exit::Done,
        Status::Cancelled => Exit::Interrupted,
        _ => Exit::Incomplete,
    })
}

fn print(cli: &Cli, report: &Report) -> io::Result<bool> {
    // A run that stops at its budget has paid for its children's answers.
    let paid_for = report
        .children
        .iter()
        .filter(|child| report.status == Status::Budget && child.status == Status::Completed);
    let children = paid_for
        .map(|child| format!("\n\n## {}\n\n{}", label(&child.agent, &child.id), child.answer.trim_end()));
    match (report.answer.clone() + &children.collect::<String>()).trim_start_matches('\n').trim_end() {
        _ if cli.json => terminal::print_json(report),
        answer if answer.is_empty() || cli.events => Ok(true),
        answer => terminal::print(&terminal::block(answer)),
    }
}
