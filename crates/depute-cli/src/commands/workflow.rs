//! `depute workflow`: runs a workflow, or lists them.

use anyhow::{Context, Result};
use depute::{
    Operation, Project, RunHandle,
    host::{Listing, Opening},
    registry::FileStatus,
    runtime::{ScriptSource, WorkflowRequest},
};
use serde_json::Value;

use super::{list::descriptions_table, run::run_to_end};
use crate::{
    Exit,
    args::{Cli, WorkflowArgs},
    context, input,
    terminal::{self, count},
};

const MAX_ARGS_MEBIBYTES: u64 = 8;

pub(crate) fn workflow(cli: &Cli, args: &WorkflowArgs) -> Result<Exit> {
    let Some(name) = &args.name else {
        return list(cli);
    };
    let mut source = ScriptSource::name_or_path(name);
    // A person's path starts where they are, which may be a subfolder of the project.
    if let ScriptSource::Path(path) = &mut source {
        *path = camino::absolute_utf8(&*path).with_context(|| name.clone())?;
    }

    let guards = &args.session.guards;
    let host = context::host(guards, args.session.session_model.as_deref())?;
    let handle = RunHandle::new(context::project(cli, &host)?, Opening::default())?;
    let script_args = match args.args.as_deref() {
        Some(input::STDIN) => piped_args(handle.project())?,
        written => WorkflowRequest::parse_args(written.unwrap_or_default()),
    };
    let request = WorkflowRequest::new(source, script_args);
    run_to_end(cli, guards, &handle, Operation::Workflow(Box::new(request)))
}

/// The `args` on standard input, without their secrets.
fn piped_args(project: &Project) -> Result<Option<Value>> {
    let written = input::text(input::STDIN, MAX_ARGS_MEBIBYTES)?;
    // This also learns the project's secrets, which JSON needs too.
    let masked = input::masked(&written, project);
    let Ok(mut json) = serde_json::from_str(&written) else {
        return Ok(WorkflowRequest::parse_args(&masked));
    };
    project.secrets().mask_json(&mut json);
    Ok(Some(json))
}

fn list(cli: &Cli) -> Result<Exit> {
    let (registry, setting) = context::agents(cli)?;
    let workflows = setting.host.workflows(&registry);
    if cli.json {
        terminal::print_json(&workflows.files);
        return Ok(Exit::Done);
    }
    let active: Vec<_> = workflows.active().cloned().map(Listing::from).collect();
    let mut text = match active.len() {
        0 => "There is no workflow. Save one as .bricks/workflows/NAME.js.".into(),
        number => format!(
            "{}\n\n{}.",
            descriptions_table(&active),
            count(number, "workflow")
        ),
    };
    let files = workflows.files.iter();
    let broken = files
        .filter(|file| file.status == FileStatus::Broken)
        .count();
    if broken > 0 {
        text.push_str(&format!(
            " Hidden: {broken} broken; `depute check` says why."
        ));
    }
    terminal::print(&text);
    Ok(Exit::Done)
}
