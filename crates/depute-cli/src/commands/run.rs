//! `run`, `spawn` and `resume`.

use anyhow::Result;
use depute::{Operation, RunHandle, Spawn, Status, host::Opening, runtime::notices, types::Cancel};

use crate::{
    Exit,
    answer::print_report,
    args::{Cli, GuardArgs, ResumeArgs, RunArgs, SpawnArgs, SpawnOptions},
    context, input,
    progress::Progress,
    resume_hint::{is_at_own_cap, resume_arguments},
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
    let prompt = input::prompt(&args.prompt, &args.input, handle.project())?;
    run_to_end(cli, &options.guards, &handle, Operation::Prompt(prompt))
}

pub(crate) fn spawn(cli: &Cli, args: &SpawnArgs) -> Result<Exit> {
    let options = &args.options;
    let host = context::host(&options.guards, options.session_model.as_deref())?;
    let project = context::project(cli, &host)?;
    let handle = RunHandle::new(project, request(&args.agent, options)?.into())?;
    let task = input::prompt(&args.task, &args.input, handle.project())?;
    run_to_end(cli, &options.guards, &handle, Operation::Prompt(task))
}

pub(crate) fn resume(cli: &Cli, args: &ResumeArgs) -> Result<Exit> {
    let handle = context::recorded_run(cli, &context::host(&args.guards, None)?, &args.id)?;
    let operation = match &args.prompt {
        Some(prompt) => Operation::Prompt(input::prompt(prompt, &args.input, handle.project())?),
        None => Operation::Resume,
    };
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
