//! `send` and `stop`.

use anyhow::Result;
use depute::{Host, host::Steering};
use serde_json::json;

use crate::{
    Exit,
    args::Cli,
    context, input,
    terminal::{self, inline},
};

const MAX_MESSAGE_MEBIBYTES: u64 = 1;

pub(crate) fn send(cli: &Cli, id: &str, message: &str) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    let message = match message {
        input::STDIN => input::masked_stdin(MAX_MESSAGE_MEBIBYTES, &project)?,
        text => text.into(),
    };
    let id = project.steer(id, Steering::Send(message))?;
    let text = format!("{} reads that before its next step.", inline(&id));
    terminal::answer(cli, &json!({"id": id, "sent": true}), &text);
    Ok(Exit::Done)
}

pub(crate) fn stop(cli: &Cli, id: &str) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    let id = project.steer(id, Steering::Stop)?;
    let text = format!("Stopped {}. Its work so far is kept.", inline(&id));
    terminal::answer(cli, &json!({"id": id, "stopped": true}), &text);
    Ok(Exit::Done)
}
