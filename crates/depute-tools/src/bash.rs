use std::{
    fs::Permissions,
    io,
    os::unix::fs::PermissionsExt,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use camino::Utf8Path;
use depute_types::{BoxFuture, Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    process::{Child, Command},
    sync::OnceCell,
    time::timeout,
};

use crate::{
    Workspace,
    confinement::{self, Reach},
    output::{self, HeadAndTail},
};

/// The caches that are moved out of the home folder, which a confined command can't write.
const CACHES: [(&str, &str); 3] =
    [("npm_config_cache", "npm"), ("PIP_CACHE_DIR", "pip"), ("XDG_CACHE_HOME", "cache")];
const DEFAULT_TIMEOUT_MS: u64 = 120_000;
/// How long to read on after the shell has gone. A process that left its group may hold the pipe for ever.
const DRAIN: Duration = Duration::from_millis(200);

pub(crate) struct Bash {
    workspace: Arc<Workspace>,
    /// What confined commands reach, and their temporary folder. Most runs need neither.
    prepared: OnceCell<(Reach, TempDir)>,
}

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
            let workspace = &self.workspace;
            workspace
                .unconfined_warning
                .as_ref()
                .filter(|_| !context.approved)
                .inspect(|&warning| context.warn(warning));
            let limits = workspace
                .confinement
                .as_ref()
                .map(|it| it.note(context.write_paths.as_deref()))
                .unwrap_or_default();
            let (before, mut output) =
                (workspace.survey(), HeadAndTail::new(output::room(context).saturating_sub(limits.len())));
            let ended = self.run(&command, Duration::from_millis(milliseconds), context, &mut output).await;
            for path in before.changed(&workspace.survey()).into_iter().take(20) {
                context.warn(format!(
                    "{path} changed while a command ran; it steers git or agents, so look at it"
                ));
            }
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
            Err(ToolError::new(format!("{}\n[{fault}]\n{limits}", text.trim_end()).trim_matches('\n')))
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
    pub(crate) fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, prepared: OnceCell::new() }
    }

    /// Takes the command, so that our copies of the pipe's writing end go with it.
    async fn start(&self, mut command: Command, context: &ToolContext) -> io::Result<Child> {
        let Some(confinement) = &self.workspace.confinement else { return command.spawn() };
        let prepare = async || {
            let folder = tempfile::Builder::new()
                .prefix("depute-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir();
            folder.map(|folder| (Reach::common(&self.workspace, confinement), folder))
        };
        let (common, temporary) = self.prepared.get_or_try_init(prepare).await?;
        let temporary = <&Utf8Path>::try_from(temporary.path()).map_err(io::Error::other)?;
        command
            .envs(CACHES.map(|(variable, name)| (variable, temporary.join(name))))
            .env("TMPDIR", temporary);
        let reach =
            common.for_agent(self.workspace.sandbox.base(), temporary, context.write_paths.as_deref())?;
        confinement::spawn(command, &reach)
    }

    /// Gives `None` after a timeout.
    async fn run(
        &self,
        script: &str,
        limit: Duration,
        context: &ToolContext,
        output: &mut HeadAndTail,
    ) -> io::Result<Option<ExitStatus>> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new("bash");
        command.args(["-c", script]).current_dir(self.workspace.sandbox.base()).process_group(0);
        command.env_clear().envs(self.workspace.environment.iter().cloned());
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let mut shell = self.start(command, context).await?;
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
