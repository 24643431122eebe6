//! `run`, `spawn` and `resume`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use depute::{
    Operation, Report, RunHandle, Spawn, Status, host::Opening, runtime::notices, types::Cancel,
};

use crate::{
    Exit,
    args::{Cli, GuardArgs, ResumeArgs, RunArgs, SpawnArgs, SpawnOptions},
    context, input, markdown,
    progress::{Progress, label},
    running, terminal,
};

pub(crate) fn run(cli: &Cli, args: &RunArgs) -> Result<Exit> {
    let options = &args.options;
    let host = context::host(&options.guards, options.model.as_deref())?;
    let project = context::project(cli, &host)?;
    let mut opening = Opening::default();
    opening.thinking_level = options.thinking_level;
    opening.output_schema = input::schema(&options.schema)?;
    opening.skills.clone_from(&options.skills);
    let handle = RunHandle::new(project, opening)?;
    let prompt = input::prompt(&args.prompt, &args.input)?;
    run_to_end(cli, &options.guards, &handle, Operation::Prompt(prompt))
}

pub(crate) fn spawn(cli: &Cli, args: &SpawnArgs) -> Result<Exit> {
    let options = &args.options;
    let host = context::host(&options.guards, options.session_model.as_deref())?;
    let project = context::project(cli, &host)?;
    let handle = RunHandle::new(project, request(&args.agent, options)?.into())?;
    let task = input::prompt(&args.task, &args.input)?;
    run_to_end(cli, &options.guards, &handle, Operation::Prompt(task))
}

pub(crate) fn resume(cli: &Cli, args: &ResumeArgs) -> Result<Exit> {
    let operation = match &args.prompt {
        Some(prompt) => Operation::Prompt(input::prompt(prompt, &args.input)?),
        None => Operation::Resume,
    };
    let handle = context::recorded_run(cli, &context::host(&args.guards, None)?, &args.id)?;
    run_to_end(cli, &args.guards, &handle, operation)
}

/// A spawn of `agent` as the flags describe it, without a task.
pub(crate) fn request(agent: &str, options: &SpawnOptions) -> Result<Spawn> {
    let mut spawn = Spawn::new(agent, "");
    spawn
        .instructions_file
        .clone_from(&options.instructions_file);
    spawn.skills.clone_from(&options.skills);
    spawn.model.clone_from(&options.model);
    spawn.thinking_level = options.thinking_level;
    spawn.output_schema = input::schema(&options.schema)?;
    Ok(spawn)
}

pub(super) fn run_to_end(
    cli: &Cli,
    guards: &GuardArgs,
    handle: &RunHandle,
    operation: Operation,
) -> Result<Exit> {
    let turn = handle.start(operation)?;
    let has_warned = input::warn_if_unused();
    let progress = Progress::start(cli, handle.view());
    let report = running::finish(cli, turn, &progress, &Cancel::new())?;
    print_report(cli, &report);
    if !has_warned {
        // The program before us in the pipe may have been slow to start.
        input::warn_if_unused();
    }
    progress.print_summary(&report, None);
    // These come last, where a person looks.
    for notice in notices::of_report(&report) {
        terminal::warning(&notice);
    }
    if is_at_own_cap(guards, &report) {
        terminal::status(
            "The agent's `max_cost` stays with this run. Raise it in the agent's file, and start a new one.\n",
        );
    } else if report.status != Status::Completed {
        let arguments = resume_arguments(cli, guards, &report);
        terminal::status(&format!("To go on: depute resume {arguments}\n"));
    }
    Ok(running::exit_code(&report))
}

/// Whether the agent stopped at the `max_cost` of its file, and not at a budget that a flag could raise.
fn is_at_own_cap(guards: &GuardArgs, report: &Report) -> bool {
    report.status == Status::Budget
        && context::settings(guards).is_ok_and(|(_, settings)| {
            let limits = settings.limits;
            let has_cost_left = |limit| report.usage.cost_usd.is_some_and(|cost| cost < limit);
            let used = report.usage.tokens();
            let has_tokens_left = limits.max_tokens.is_none_or(|limit| used < limit.get());
            has_tokens_left && limits.max_cost.is_none_or(has_cost_left)
        })
}

/// The id and the flags that resume a run as it began, with more of any budget that it has used up.
pub(crate) fn resume_arguments(cli: &Cli, guards: &GuardArgs, report: &Report) -> String {
    let limits = context::settings(guards)
        .map(|(_, settings)| settings.limits)
        .unwrap_or_default();
    let guards = guards.with_raised_budgets(&report.usage, &limits);
    terminal::inline(&report.id) + &resume_flags(cli, &guards)
}

/// The flags that a resume must be given again, each after a space.
pub(crate) fn resume_flags(cli: &Cli, guards: &GuardArgs) -> String {
    let mut flags = String::new();
    if let Some(folder) = &cli.project
        && let Ok(folder) = shlex::try_quote(folder.as_str())
    {
        flags = format!(" --project {folder}");
    }
    terminal::inline(flags + &guards.as_flags())
}

/// Prints the report as JSON, or else its answer.
pub(crate) fn print_report(cli: &Cli, report: &Report) {
    if cli.json {
        return terminal::print_json(report);
    }
    let answer = answer_paid_for(report);
    if cli.events || answer.trim().is_empty() {
        return;
    }
    match &report.output {
        // A workflow that returns a text has that as its answer.
        Some(output) if *output != report.answer => terminal::print_json(output),
        _ => terminal::print(&render_answer(&answer)),
    }
}

/// The answer, followed by the children's if the run stopped at its budget before it could use them.
fn answer_paid_for(report: &Report) -> String {
    let mut answer = report.answer.clone();
    if report.status != Status::Budget || report.output.is_some() {
        return answer;
    }
    for child in &report.children {
        if child.status == Status::Completed {
            let gap = if answer.is_empty() { "" } else { "\n\n" };
            let title = label(&child.agent, &child.id);
            answer.push_str(&format!("{gap}## {title}\n\n{}", child.answer.trim_end()));
        }
    }
    answer
}

/// An answer as standard output gets it, less its last line end.
pub(crate) fn render_answer(answer: &str) -> String {
    if io::stdout().is_terminal() {
        markdown::render(answer)
    } else {
        terminal::exact(answer.strip_suffix('\n').unwrap_or(answer))
    }
}
