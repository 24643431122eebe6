//! Runs a command that outlives its call.
//!
//! Each has a thread and an async runtime of its own, since nothing drives a chat's runtime between two turns.

use std::{fs, io, sync::Arc, thread, time::Duration};

use depute_types::{BackgroundCommand, Subject, ToolContext, ToolError};
use serde_json::json;
use tokio::sync::oneshot;

use crate::{
    access::Access,
    adapter::ToolResult,
    background_log::Log,
    command_run::CommandRun,
    hiding,
    output::HeadAndTail,
    plain_output::{PlainStream, plain},
    shell::{Ending, Shell, describe_failure, was_stopped},
    workspace::Workspace,
};

/// How long a control file that the command has changed may stay on the disk.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How much of the output the end notice has.
const NOTICE_BYTES: usize = 4000;

/// Starts `script`, and returns once it is running. Without `timeout_ms` it has no limit on time.
pub(crate) async fn start(
    script: String,
    timeout_ms: Option<u64>,
    access: Option<Access>,
    workspace: Arc<Workspace>,
    context: ToolContext,
) -> ToolResult {
    let job = Job {
        script,
        access,
        timeout_ms,
        workspace,
        context,
    };
    let (sender, started) = oneshot::channel();
    thread::Builder::new().spawn(move || {
        match tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
        {
            Ok(runtime) => runtime.block_on(job.run(sender)),
            Err(error) => drop(sender.send(Err(error.into()))),
        }
    })?;
    started.await?
}

struct Job {
    script: String,
    access: Option<Access>,
    timeout_ms: Option<u64>,
    workspace: Arc<Workspace>,
    context: ToolContext,
}

/// A command that has started. The fields are dropped in their order, so its agent hears last.
struct Running {
    shell: Shell,
    run: CommandRun,
    log: Log,
    command: Box<dyn BackgroundCommand>,
}

impl Job {
    /// Starts the command, sends the call's result, and then sees the command to its end.
    async fn run(self, started: oneshot::Sender<ToolResult>) {
        // The call no longer listens if its agent was stopped, and that agent then ends the command.
        match self.start() {
            Ok(running) => {
                let _ = started.send(Ok(describe_start(&running).into()));
                self.finish(running).await;
            }
            Err(error) => {
                let _ = started.send(Err(error));
            }
        }
    }

    fn start(&self) -> Result<Running, ToolError> {
        let commands = self.context.background.as_ref();
        let commands = commands
            .ok_or_else(|| ToolError::new("not run: nothing can run in the background here"))?;
        let command = commands.register(&self.script)?;
        command.learn_secrets();
        let log = Log::open(command.output())?;
        let id = command.id().clone();
        let mut run = CommandRun::begin(
            self.workspace.clone(),
            self.context.clone(),
            self.access,
            Some(id),
        )?;
        let shell = run.start_shell(&self.script);
        let shell =
            shell.map_err(|error| ToolError::new(format!("bash could not be run: {error}")))?;
        command.started()?;
        Ok(Running {
            shell,
            run,
            log,
            command,
        })
    }

    async fn finish(self, running: Running) {
        let Running {
            shell,
            mut run,
            mut log,
            command,
        } = running;
        let timeout_ms = self.timeout_ms.unwrap_or(u64::MAX);
        let mut output = HeadAndTail::new(NOTICE_BYTES);
        let mut stream = PlainStream::default();
        let finishing = shell.finish(
            Duration::from_millis(timeout_ms),
            command.cancel(),
            |bytes| {
                stream.push(bytes, |lines| output.push(lines));
                // A full disk must not stop the command, and its end notice still has its last output.
                let _ = log.append(bytes, &|recent| self.mask(&plain(recent), &*command));
            },
        );
        let ending = tokio::select! {
            ending = finishing => ending,
            never = self.keep_guard(&run, &*command) => never,
        };

        stream.finish(|line| output.push(line));
        let put_back_note = run.put_back_control_files().await.unwrap_or_default();
        let text = output.into_text();
        let hint = run.end(&text, was_stopped(&ending)).unwrap_or_default();
        let (status, has_failed) = match ending {
            Ok(Ending::Cancelled) => ("stopped".into(), false),
            _ => match describe_failure(ending, timeout_ms) {
                Some(failure) => (failure, true),
                None => ("exit code 0".into(), false),
            },
        };
        let parts = [
            self.redact(text),
            format!("[{status}; the output is in {} ]", command.output()),
            put_back_note,
            hint,
        ];
        let parts: Vec<&str> = parts
            .iter()
            .map(|part| part.trim_end())
            .filter(|part| !part.is_empty())
            .collect();
        if let Err(error) = self.mask_log_again(&*command) {
            let path = command.output();
            self.context
                .warn(format!("secrets could not be masked in {path}: {error}"));
        }
        let warnings = self.context.take_warnings();
        // A chat that is ending waits for the command, and then expects its record and its scratch folders to be free.
        drop(self);
        command.end(parts.join("\n"), has_failed, warnings);
    }

    /// Keeps putting back the control files that the command changes, and learning what is withheld. It never returns.
    async fn keep_guard<T>(&self, run: &CommandRun, command: &dyn BackgroundCommand) -> T {
        let mut last_note = String::new();
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            // The user may save a withheld file twice before the agent reads the output.
            hiding::learn_all(&self.workspace, &self.context);
            let note = run.check_control_files();
            // Each note costs the agent a request.
            if !note.is_empty() && note != last_note {
                command.tell(note.clone(), self.context.take_warnings());
                last_note = note;
            }
        }
    }

    /// Masks the secrets in some of the command's output.
    fn mask(&self, output: &[u8], command: &dyn BackgroundCommand) -> Vec<u8> {
        let text = String::from_utf8_lossy(output);
        if command.mask(&text) == text {
            return output.to_vec();
        }
        // A withheld line with a mask in it would not be recognised when the file is read, so it is removed first.
        let redacted = self.redact(text.into_owned());
        command.mask(&redacted).as_bytes().to_vec()
    }

    /// Masks the secrets that appeared only while the command ran.
    fn mask_log_again(&self, command: &dyn BackgroundCommand) -> io::Result<()> {
        command.learn_secrets();
        let output = fs::read(command.output())?;
        let text = String::from_utf8_lossy(&output);
        if command.mask(&text) == text {
            return Ok(());
        }
        Log::rewrite(command.output(), &output, &|part| self.mask(part, command))
    }

    /// Removes the lines that `read` rules withhold.
    fn redact(&self, text: String) -> String {
        let arguments = json!({"command": self.script});
        let subjects = [Subject::Command(self.script.clone())];
        hiding::redact(text, &arguments, &subjects, &self.workspace, &self.context)
    }
}

fn describe_start(running: &Running) -> String {
    let mut text = format!(
        "It runs in the background, and you are told when it exits. It is ended when your work ends, so wait for whatever \
         you need from it before you answer. Its output so far is in {} \n",
        running.command.output()
    );
    if let Some(cause) = &running.run.why_unreachable {
        text.push_str(&format!(
            "Your later commands can't reach its ports, since {cause}.\n"
        ));
    }
    if running.run.is_on_another_network() {
        text.push_str(
            "The user can reach its ports. Your commands can only with access: \"network\".\n",
        );
    }
    text + &format!("[id: {}]", running.command.id())
}
