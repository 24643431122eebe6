//! The `depute` command.

mod advice;
mod answer;
mod approver;
mod args;
mod browser;
mod chat;
mod commands;
mod context;
mod diagnostics;
mod exit;
mod input;
#[cfg(test)]
mod manual;
mod markdown;
mod output;
mod progress;
mod resume_hint;
mod running;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::CommandFactory;
use serde_json::json;

use crate::args::{Cli, Command};
pub(crate) use crate::exit::Exit;

fn main() -> ExitCode {
    depute::host::supervise_if_asked();
    let exit = match args::parse() {
        Ok(cli) => execute(&cli),
        Err(error) if error.use_stderr() => report_usage_error(&error),
        Err(help) => {
            terminal::print(help.render().ansi().to_string().trim_end());
            Exit::Done
        }
    };
    ExitCode::from(flush_output(exit) as u8)
}

fn execute(cli: &Cli) -> Exit {
    running::allow_many_connections();
    dispatch(cli).unwrap_or_else(|error| {
        terminal::fail(cli, &error);
        Exit::NotStarted
    })
}

fn report_usage_error(error: &clap::Error) -> Exit {
    // The arguments could not be parsed, so `--json` is looked for by hand.
    if std::env::args_os().any(|argument| argument == "--json") {
        let message = error.to_string();
        terminal::print_json(&json!({"error": message.trim_start_matches("error: ").trim()}));
    }
    let _ = error.print();
    Exit::NotStarted
}

/// Waits for the output, and returns the final exit code: a command is only done once its output has arrived.
fn flush_output(exit: Exit) -> Exit {
    if !output::flush() {
        return Exit::Interrupted;
    }
    let Some(error) = output::failure() else {
        return exit;
    };
    terminal::error(&format!(
        "standard output can't be written: {error}; send it elsewhere, or make room"
    ));
    output::flush();
    if exit == Exit::NotStarted {
        exit
    } else {
        Exit::Incomplete
    }
}

fn dispatch(cli: &Cli) -> anyhow::Result<Exit> {
    match &cli.command {
        Command::Run(args) => commands::run::run(cli, args),
        Command::Chat(args) => chat::chat(cli, args),
        Command::Spawn(args) => commands::run::spawn(cli, args),
        Command::Explain(args) => commands::explain::explain(cli, args),
        Command::Runs(args) => commands::runs::runs(cli, args),
        Command::Usage(args) => commands::usage::usage(cli, args),
        Command::Resume(args) => commands::run::resume(cli, args),
        Command::Send { id, message } => commands::steer::send(cli, id, message),
        Command::Stop { id } => commands::steer::stop(cli, id),
        Command::Undo(args) => commands::changes::undo(cli, args),
        Command::Redo { id } => commands::changes::redo(cli, id),
        Command::Apply {
            id,
            branch: Some(branch),
            ..
        } => commands::changes::import(cli, id, branch),
        Command::Apply { id, markers, .. } => commands::changes::apply(cli, id, *markers),
        Command::List(args) => commands::list::list(cli, args),
        Command::Skills { all } => commands::skills::skills(cli, *all),
        Command::Check { paths } => commands::check::check(cli, paths),
        Command::Trust(args) => commands::trust::trust(cli, args),
        Command::Test(args) => commands::test::test(cli, args),
        Command::New(args) => commands::manage::new(cli, args),
        Command::Edit(args) => commands::manage::edit(cli, args),
        Command::Rm(args) => commands::manage::remove(cli, args),
        Command::Panel(args) => commands::serve::panel(cli, args),
        Command::Workflow(args) => commands::workflow::workflow(cli, args),
        Command::Batch(args) => commands::batch::batch(cli, args),
        Command::Acp(args) => commands::serve::acp(args),
        Command::Mcp(args) => commands::serve::mcp(cli, args),
        Command::Servers { action } => commands::servers::servers(cli, action.as_ref()),
        Command::Login { provider, no_open } => commands::login::login(cli, provider, *no_open),
        Command::Logout { provider } => commands::login::logout(cli, provider),
        Command::Models { names, check: true } => commands::models::check(cli, names),
        Command::Models {
            names,
            check: false,
        } => commands::models::models(cli, names),
        Command::Config { action } => commands::config::config(cli, action.as_ref()),
        Command::ManPages { folder } => {
            clap_mangen::generate_to(Cli::command(), folder)?;
            Ok(Exit::Done)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "depute", &mut script);
            terminal::print(String::from_utf8(script)?.trim_end());
            Ok(Exit::Done)
        }
    }
}
