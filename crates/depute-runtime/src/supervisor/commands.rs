//! An agent's background commands: their ids, their files of output, and the notices of their ends.

use std::{
    borrow::Cow,
    fs::{DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    sync::{Arc, Weak},
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{
    BackgroundCommand, BackgroundCommands, Cancel, EventKind, Recorder, RunId, Step, ToolContext,
    ToolError,
};

use super::{
    live_agents::{LiveAgents, LiveCommand, StopSwitch, Stopper},
    mailbox::{CommandNotice, Mailbox, Notice},
    node::Node,
};
use crate::{prompts, rules::Secrets};

/// Each takes a thread, and holds no slot.
const MAX_COMMANDS_OF_AN_AGENT: usize = 16;

/// A command of a chat outlasts the turn that started it, so nothing here keeps the agent's node alive.
pub(crate) struct CommandStarter(pub(crate) Weak<Node>);

impl BackgroundCommands for CommandStarter {
    fn register(&self, command: &str) -> Result<Box<dyn BackgroundCommand>, ToolError> {
        let node = self.0.upgrade().ok_or_else(agent_has_ended)?;
        let agents = node.supervisor().agents.clone();
        let mut running = agents.commands();
        running.retain(|command| command.agent == *node.id());
        if running.len() >= MAX_COMMANDS_OF_AN_AGENT {
            return Err(ToolError::new(format!(
                "not run: you have {MAX_COMMANDS_OF_AN_AGENT} background commands, which is the limit; stop one first"
            )));
        }
        let folder = node.supervisor().answers_folder().ok_or_else(|| {
            ToolError::new(
                "not run: this session has no folder for the output of a background command",
            )
        })?;
        let (id, output) = create_output_file(&folder, node.id())?;

        let live = LiveCommand {
            id,
            agent: node.id().clone(),
            command: command.into(),
            output,
            started: SystemTime::now(),
        };
        let stop = StopSwitch::new(Cancel::new());
        agents.add_command(live.clone(), stop.clone());
        Ok(Box::new(Command {
            live,
            stop,
            agents,
            mailbox: node.mailbox.clone(),
            secrets: node.secrets().clone(),
            recorder: node.supervisor().recorder(),
            node: self.0.clone(),
        }))
    }
}

fn agent_has_ended() -> ToolError {
    ToolError::new("not run: the agent was stopped")
}

/// Takes the agent's first command id that has no file yet, so that no id comes twice, even after a resume.
fn create_output_file(folder: &Utf8Path, agent: &RunId) -> io::Result<(RunId, Utf8PathBuf)> {
    let folder = folder.join(ToolContext::COMMAND_LOGS);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)?;
    let mut number = 1;
    loop {
        let id = agent.join(&format!("c{number}"));
        let path = folder.join(format!("{id}.log"));
        match File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)
        {
            Ok(_) => return Ok((id, path)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error),
        }
    }
}

struct Command {
    live: LiveCommand,
    stop: StopSwitch,
    agents: LiveAgents,
    mailbox: Mailbox,
    secrets: Secrets,
    recorder: Option<Arc<dyn Recorder>>,
    node: Weak<Node>,
}

impl Command {
    fn notice(&self, text: String, warnings: Vec<String>) -> CommandNotice {
        CommandNotice {
            id: self.live.id.clone(),
            has_ended: false,
            failed_command: None,
            text,
            warnings: self.warn_if_idle(warnings),
        }
    }

    /// Between a chat's turns nobody reads the mailbox, and the person may leave before the next one. So this records
    /// the warnings now, and shows them if it can. It returns those that have yet to be shown.
    fn warn_if_idle(&self, warnings: Vec<String>) -> Vec<String> {
        if self.agents.contains(&self.live.agent) {
            return warnings;
        }
        let listener = self.mailbox.warning_listener();
        for warning in &warnings {
            let warning = self.secrets.mask(warning);
            if let Some(recorder) = &self.recorder {
                // The next turn fails if the record can't be written, and says why.
                let _ = recorder.record(&self.live.agent, Step::Warned(&warning));
            }
            if let Some(listener) = &listener {
                listener(&warning);
            }
        }
        if listener.is_some() {
            Vec::new()
        } else {
            warnings
        }
    }
}

impl BackgroundCommand for Command {
    fn id(&self) -> &RunId {
        &self.live.id
    }

    fn output(&self) -> &Utf8Path {
        &self.live.output
    }

    fn learn_secrets(&self) {
        self.secrets.search_project();
    }

    fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.secrets.mask(text)
    }

    fn cancel(&self) -> &Cancel {
        &self.stop.cancel
    }

    fn started(&self) -> Result<(), ToolError> {
        let node: Arc<Node> = self.node.upgrade().ok_or_else(agent_has_ended)?;
        node.supervisor()
            .record_blocking(node.id(), Step::Awaiting(self.id()))?;
        node.emit(|| EventKind::CommandStarted {
            command_id: self.live.id.clone(),
            command: self.live.command.clone(),
            output: self.live.output.clone(),
        });
        Ok(())
    }

    fn tell(&self, note: String, warnings: Vec<String>) {
        let text = prompts::command_note(&self.live.command, &note);
        self.mailbox
            .post(Notice::Command(self.notice(text, warnings)));
    }

    fn end(self: Box<Self>, outcome: String, has_failed: bool, warnings: Vec<String>) {
        let by_user = self.stop.stopper() == Some(Stopper::User);
        let text = prompts::command_ended(self.id(), &self.live.command, by_user, &outcome);
        self.mailbox.post(Notice::Command(CommandNotice {
            has_ended: true,
            failed_command: has_failed.then(|| self.live.command.clone()),
            ..self.notice(text, warnings)
        }));
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        // Whoever waits for the command expects the record to be free afterwards.
        self.recorder = None;
        self.agents.remove(&self.live.id);
    }
}
