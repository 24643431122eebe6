//! `run`, `spawn` and `resume`.

use std::{
    io::{self, IsTerminal},
    sync::Arc,
};

use anyhow::Result;
use depute::{
    Report, Spawn, Status,
    runtime::{Run, SessionBuilder},
    types::{Cancel, Recorder, RunId, Transcript},
};

use crate::{
    Exit,
    args::{Cli, GuardArgs, ResumeArgs, RunArgs, SpawnArgs, SpawnOptions},
    context, input, markdown,
    progress::{Progress, label},
    running, terminal,
};

pub(crate) fn run(cli: &Cli, args: &RunArgs) -> Result<Exit> {
    let RunArgs {
        prompt,
        input,
        options,
    } = args;
    let session = context::session(cli, &options.guards, options.model.as_deref())?;
    let plan = session.plan_main(options.thinking_level, input::schema(&options.schema)?)?;
    let plan = session.with_skills(plan, &options.skills)?;
    conclude(
        cli,
        &options.guards,
        session.start(plan, &input::prompt(prompt, input)?)?,
    )
}

pub(crate) fn spawn(cli: &Cli, args: &SpawnArgs) -> Result<Exit> {
    let session = context::session(
        cli,
        &args.options.guards,
        args.options.session_model.as_deref(),
    )?;
    let plan = session.plan(&request(&args.agent, &args.options)?)?;
    conclude(
        cli,
        &args.options.guards,
        session.start(plan, &input::prompt(&args.task, &args.input)?)?,
    )
}

pub(crate) fn resume(cli: &Cli, args: &ResumeArgs) -> Result<Exit> {
    let prompt = args
        .prompt
        .as_deref()
        .map(|prompt| input::prompt(prompt, &args.input))
        .transpose()?;
    let (run, child) = RunId::split(&args.id);
    let (session, record, recorder) = reopen(cli, &args.guards, run)?;
    let run = match child
        .map(|number| record.child(number))
        .transpose()
        .map_err(anyhow::Error::msg)?
    {
        Some(child) => session.resume_child(&record, recorder, &child.own.id, prompt.as_deref())?,
        None => session.resume(record, recorder, prompt.as_deref())?,
    };
    conclude(cli, &args.guards, run)
}

pub(crate) fn reopen(
    cli: &Cli,
    guards: &GuardArgs,
    id: &str,
) -> Result<(SessionBuilder, Transcript, Arc<dyn Recorder>)> {
    let project = context::project(cli, &context::host(guards, None)?)?;
    let (record, recorder) = context::reopen(cli, &project, id)?;
    Ok((
        project.session().read_only(guards.read_only),
        record.root,
        recorder,
    ))
}

pub(crate) fn request(agent: &str, options: &SpawnOptions) -> Result<Spawn> {
    let mut spawn = Spawn::new(agent, "");
    spawn
        .instructions_file
        .clone_from(&options.instructions_file);
    spawn.skills.clone_from(&options.skills);
    spawn.model.clone_from(&options.model);
    (spawn.thinking_level, spawn.output_schema) =
        (options.thinking_level, input::schema(&options.schema)?);
    Ok(spawn)
}

fn conclude(cli: &Cli, guards: &GuardArgs, run: Run) -> Result<Exit> {
    let was_warned = input::warn_if_unused();
    let progress = Progress::start(cli, None);
    let report = running::finish(cli, run, &progress, &Cancel::new())?;
    print(cli, &report);
    // The program before us in the pipe may have been slow to start.
    let _ = was_warned || input::warn_if_unused();
    progress.sum_up(&report, None);
    // These come last, where a person looks.
    depute::runtime::notices::of_report(&report)
        .into_iter()
        .for_each(|notice| terminal::warning(&notice));
    if report.status != Status::Completed {
        terminal::status(&format!(
            "To go on: depute resume {}\n",
            resume_arguments(cli, guards, &report)
        ));
    }
    Ok(running::exit(&report))
}

/// The id and the flags with which a run can go on as it began.
pub(crate) fn resume_arguments(cli: &Cli, guards: &GuardArgs, report: &Report) -> String {
    let limits = context::settings(guards)
        .map(|(_, settings)| settings.limits)
        .unwrap_or_default();
    terminal::inline(&report.id)
        + &resume_flags(cli, &guards.with_raised_budgets(&report.usage, &limits))
}

/// Each after a space.
pub(crate) fn resume_flags(cli: &Cli, guards: &GuardArgs) -> String {
    let project = cli
        .project
        .as_ref()
        .and_then(|folder| shlex::try_quote(folder.as_str()).ok());
    let project = project
        .map(|folder| format!(" --project {folder}"))
        .unwrap_or_default();
    terminal::inline(project + &guards.as_flags())
}

pub(crate) fn print(cli: &Cli, report: &Report) {
    // A run that stops at its budget has paid for its children's answers.
    let paid_for = report
        .children
        .iter()
        .filter(|child| report.status == Status::Budget && child.status == Status::Completed);
    let children = paid_for.map(|child| {
        format!(
            "\n\n## {}\n\n{}",
            label(&child.agent, &child.id),
            child.answer.trim_end()
        )
    });
    let children = String::from_iter(children);
    let answer = if report.answer.is_empty() {
        children.trim_start().to_owned()
    } else {
        report.answer.clone() + &children
    };
    match &report.output {
        _ if cli.json => terminal::print_json(report),
        _ if answer.trim().is_empty() || cli.events => {}
        Some(output) => terminal::print_json(output),
        None => terminal::print(&shown(&answer)),
    }
}

/// An answer as standard output gets it, less its last line end.
pub(crate) fn shown(answer: &str) -> String {
    match io::stdout().is_terminal() {
        true => markdown::render(answer),
        false => terminal::exact(answer.strip_suffix('\n').unwrap_or(answer)),
    }
}
