//! `send` and `stop`.

use anyhow::Result;
use depute::{Host, host::Steering, types::RunId};
use serde_json::json;

use crate::{
    Exit,
    args::Cli,
    context, input,
    terminal::{self, inline},
};

const MAX_MESSAGE_MEBIBYTES: u64 = 1;

pub(crate) fn send(cli: &Cli, id: &str, message: &str) -> Result<Exit> {
    let message = match message {
        input::STDIN => input::text(input::STDIN, MAX_MESSAGE_MEBIBYTES)?,
        text => text.into(),
    };
    let id = steer(cli, id, Steering::Send(message))?;
    let text = format!("{} reads that before its next step.", inline(&id));
    terminal::answer(cli, &json!({"id": id, "sent": true}), &text);
    Ok(Exit::Done)
}

pub(crate) fn stop(cli: &Cli, id: &str) -> Result<Exit> {
    let id = steer(cli, id, Steering::Stop)?;
    let text = format!("Stopped {}. Its work so far is kept.", inline(&id));
    terminal::answer(cli, &json!({"id": id, "stopped": true}), &text);
    Ok(Exit::Done)
}

fn steer(cli: &Cli, id: &str, steering: Steering) -> Result<RunId> {
    let project = context::project(cli, &Host::from_env()?)?;
    Ok(project.steer(id, steering)?)
}
