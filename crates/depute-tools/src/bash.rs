use std::{
    io,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use depute_types::{BoxFuture, Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, net::unix::pipe, process::Command, time::timeout};

use crate::{
    Workspace,
    output::{self, HeadAndTail},
};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
/// How long to read on after the shell has gone. A process that left its group may hold the pipe for ever.
const DRAIN: Duration = Duration::from_millis(200);

pub(crate) struct Bash(pub(crate) Arc<Workspace>);

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout: Option<u64>,
}

pub(crate) fn spec() -> ToolSpec {
    let parameters = json!({
        "type": "object",
        "properties": {
            "command": {"type": "string"},
            "timeout": {"type": "integer", "description": "Milliseconds, default 120000"},
        },
        "required": ["command"],
    });
    let description = "Run a shell command in the project root. Background processes end with it.";
    ToolSpec::new("bash", Effect::Execute, description, parameters)
}

impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        spec()
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            let Arguments { command, timeout } = serde_json::from_value(arguments)?;
            let milliseconds = timeout.filter(|&limit| limit > 0).unwrap_or(DEFAULT_TIMEOUT_MS);
            let mut output = HeadAndTail::new(output::room(context));
            let ended = self.run(&command, Duration::from_millis(milliseconds), &mut output).await;
            let text = output.into_text();
            let fault = match ended {
                Ok(Some(status)) if status.success() && text.is_empty() => return Ok("[No output.]".into()),
                Ok(Some(status)) if status.success() => return Ok(text.into()),
                Ok(Some(status)) => {
                    status.code().map_or_else(|| status.to_string(), |code| format!("exit code {code}"))
                }
                Ok(None) => {
                    format!("timed out after {milliseconds} ms; give a larger `timeout` if it needs longer")
                }
                Err(error) => format!("bash could not be run: {error}"),
            };
            Err(ToolError::new(format!("{}\n[{fault}]", text.trim_end()).trim_start_matches('\n')))
        })
    }
}

/// Kills a process group when dropped, so that cancelling a call leaves nothing behind.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.map(|leader| kill_process_group(leader, Signal::KILL));
    }
}

impl Bash {
    /// Gives `None` after a timeout.
    async fn run(
        &self,
        script: &str,
        limit: Duration,
        output: &mut HeadAndTail,
    ) -> io::Result<Option<ExitStatus>> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new("bash");
        command.args(["-c", script]).current_dir(self.0.sandbox.base()).process_group(0);
        command.env_clear().envs(self.0.environment.iter().cloned());
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let mut shell = command.spawn()?;
        // Our copies of the pipe's writing end go with it.
        drop(command);
        let group = Group(shell.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));

        let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
        let mut buffer = vec![0; 16 * 1024];
        let mut collect = async || {
            while let Ok(count @ 1..) = reader.read(&mut buffer).await {
                output.push(&buffer[..count]);
            }
        };
        let exit = async {
            tokio::select! {
                status = shell.wait() => status,
                () = collect() => shell.wait().await,
            }
        };
        let status = timeout(limit, exit).await.ok().transpose();
        drop(group);
        let _ = timeout(DRAIN, collect()).await;
        status
    }
}
