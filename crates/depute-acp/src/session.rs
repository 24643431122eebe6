//! One chat of the client's. It has a task of its own, so that its updates and responses keep their order.

use std::{collections::HashSet, future::pending};

use depute::{
    Status,
    host::{
        Conversation, ConversationError, Detail, Ending, Response, RunError, RunEvent,
        SharedConversation, SlashCommand,
    },
    journal::JournalError,
    runtime::{StartError, blocking, notices},
    types::Cancel,
};
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinHandle};

use crate::{
    client::{Client, RpcError, verbatim},
    history,
    updates::{Capabilities, Updates, stop_reason},
};

/// The mode in which a command needs approval, and the one in which it doesn't.
pub(crate) const ASK_MODE: &str = "ask";
pub(crate) const AUTO_MODE: &str = "auto";

/// The editor has no button for this, since no prompt is open.
const CHILDREN_AT_WORK: &str = "sub-agents are still at work; wait for them, or list them with /tasks and end each with /stop N";

/// What the client wants of a session. A `request` is the id that its response needs.
pub(crate) enum SessionCommand {
    /// Answers the request that opened the session.
    Open {
        request: Value,
        mode: OpenMode,
        warnings: Vec<String>,
    },
    Prompt {
        request: Value,
        input: String,
    },
    Cancel,
}

/// How a client opens a session.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OpenMode {
    New,
    /// An earlier run, with a replay of what was said.
    Load,
    /// An earlier run, of which the client still has what was said.
    Resume,
}

/// What a prompt has set going.
enum Work {
    Turn(JoinHandle<Ending>),
    Command(JoinHandle<String>, Cancel),
}

enum Finished {
    Turn(Box<Ending>),
    /// What the person's own command printed, and whether it was cancelled.
    Command(String, bool),
    Crashed,
}

pub(crate) struct Session {
    chat: SharedConversation,
    client: Client,
    updates: Updates,
    events: mpsc::UnboundedReceiver<RunEvent>,
    work: Option<Work>,
    /// Whether the latest turn began with a command, such as `/apply`, and not with words for the agent.
    began_with_command: bool,
    /// The ids of the prompts that have no response yet.
    open_prompts: Vec<Value>,
    /// The notices about kept changes that have been given.
    given_notices: HashSet<String>,
}

impl Session {
    pub(crate) fn new(
        chat: SharedConversation,
        client: Client,
        capabilities: Capabilities,
    ) -> Self {
        let handle = chat.handle();
        Self {
            updates: Updates::new(
                client.clone(),
                capabilities,
                handle.clone(),
                chat.id().clone(),
            ),
            events: handle.events(),
            chat,
            client,
            work: None,
            began_with_command: false,
            open_prompts: Vec::new(),
            given_notices: HashSet::new(),
        }
    }

    /// Carries out commands until there are no more, and then ends whatever is running.
    pub(crate) async fn run(mut self, mut commands: mpsc::UnboundedReceiver<SessionCommand>) {
        loop {
            tokio::select! {
                biased;
                command = commands.recv() => match command {
                    Some(command) => self.carry_out(command).await,
                    None => break,
                },
                Some(event) = self.events.recv() => {
                    self.updates.show(event);
                    self.answer_if_idle();
                }
                finished = finish(&mut self.work) => self.conclude(finished),
            }
        }
        self.cancel();
        self.wait_for_work().await;
        // Closing a chat waits for its background commands.
        blocking(move || drop(self)).await;
    }

    async fn carry_out(&mut self, command: SessionCommand) {
        match command {
            SessionCommand::Open {
                request,
                mode,
                warnings,
            } => self.open(&request, mode, &warnings).await,
            SessionCommand::Prompt { request, input } => self.prompt(request, input).await,
            // Some clients cancel before each prompt. With none open, that must not end the background children.
            SessionCommand::Cancel if self.open_prompts.is_empty() => {}
            SessionCommand::Cancel => {
                self.cancel();
                // The prompt that follows a cancellation must not join the turn that is ending.
                self.wait_for_work().await;
            }
        }
    }

    async fn open(&mut self, request: &Value, mode: OpenMode, warnings: &[String]) {
        let handle = self.chat.handle().clone();
        if mode == OpenMode::Load {
            let reader = handle.clone();
            match blocking(move || reader.read(Detail::Transcripts)).await {
                Ok(run) => history::replay(&mut self.updates, run.view()),
                // The session is open here, and has had no prompt.
                Err(RunError::NotStarted) => {}
                Err(error) => return self.client.respond(request, Err(RpcError::failed(error))),
            }
        }
        let modes = json!({
            "currentModeId": self.mode(),
            "availableModes": [
                {"id": ASK_MODE, "name": "Ask", "description": "A command needs approval, unless it only reads or a rule allows it"},
                {"id": AUTO_MODE, "name": "Auto", "description": "Confined commands run without a question"},
            ],
        });
        let mut result = json!({"modes": modes});
        if mode == OpenMode::New {
            result["sessionId"] = json!(self.chat.id());
        }
        self.client.respond(request, Ok(result));

        let commands = blocking(move || SlashCommand::all(handle.project().registry())).await;
        let offered: Vec<_> = commands
            .iter()
            .filter(|command| !command.leaves)
            .map(describe)
            .collect();
        self.updates.send(
            self.chat.id(),
            "available_commands_update",
            json!({"availableCommands": offered}),
        );
        for warning in warnings {
            self.updates.warn(warning);
        }
    }

    fn mode(&self) -> &'static str {
        if self.chat.handle().auto_approves() {
            AUTO_MODE
        } else {
            ASK_MODE
        }
    }

    async fn prompt(&mut self, request: Value, input: String) {
        if matches!(self.work, Some(Work::Command(..))) {
            return self
                .client
                .respond(&request, Err(RpcError::failed(RunError::TurnUnderWay)));
        }
        let mode_before = self.mode();
        let chat = self.chat.clone();
        let is_command = Conversation::is_command(&input);
        let taken = blocking(move || chat.take(&input)).await;
        // The turn before this one may have ended only just now, and its prompts get their own ending.
        if matches!(taken, Ok(Response::Turn(_) | Response::Command(_))) {
            self.wait_for_work().await;
        }
        self.updates.note_prompt();
        if self.mode() != mode_before {
            self.updates.send(
                self.chat.id(),
                "current_mode_update",
                json!({"currentModeId": self.mode()}),
            );
        }
        let text = match taken {
            Ok(Response::Turn(turn)) => {
                self.began_with_command = is_command;
                let chat = self.chat.clone();
                self.work = Some(Work::Turn(tokio::spawn(
                    async move { chat.finish(*turn).await },
                )));
                return self.open_prompts.push(request);
            }
            Ok(Response::Command(command)) => {
                let cancel = Cancel::new();
                let stop = cancel.clone();
                let running =
                    tokio::spawn(async move { command.run_for_tail(&stop, |_| {}).await });
                self.work = Some(Work::Command(running, cancel));
                return self.open_prompts.push(request);
            }
            Ok(Response::Joined) => return self.open_prompts.push(request),
            Ok(Response::End) => "Start or close a chat with your editor's own buttons.".into(),
            Ok(response) => response.into_text(),
            Err(ConversationError::Run(RunError::TurnUnderWay)) if self.open_prompts.is_empty() => {
                return self
                    .client
                    .respond(&request, Err(RpcError::failed(CHILDREN_AT_WORK)));
            }
            Err(error) => return self.client.respond(&request, Err(refusal(&error))),
        };
        self.updates.say(&verbatim(&text));
        self.client
            .respond(&request, Ok(json!({"stopReason": "end_turn"})));
    }

    /// Ends the open prompts once the agent has answered them, even though its background children work on.
    ///
    /// A client would otherwise have to cancel the prompt in order to send another, and that would end the children.
    fn answer_if_idle(&mut self) {
        if !self.open_prompts.is_empty() && self.events.is_empty() && self.chat.is_idle() {
            self.respond_to_prompts(|| Ok("end_turn"));
        }
    }

    fn cancel(&self) {
        match &self.work {
            Some(Work::Turn(_)) => self.chat.handle().cancel(),
            Some(Work::Command(_, cancel)) => cancel.cancel(),
            None => {}
        }
    }

    async fn wait_for_work(&mut self) {
        if self.work.is_some() {
            let finished = finish(&mut self.work).await;
            self.conclude(finished);
        }
    }

    fn conclude(&mut self, finished: Finished) {
        while let Ok(event) = self.events.try_recv() {
            self.updates.show(event);
        }
        match finished {
            Finished::Turn(ending) => self.conclude_turn(*ending),
            Finished::Command(output, was_cancelled) => {
                self.updates.say(&verbatim(&output));
                self.respond_to_prompts(|| {
                    Ok(if was_cancelled {
                        "cancelled"
                    } else {
                        "end_turn"
                    })
                });
            }
            Finished::Crashed => {
                self.respond_to_prompts(|| Err(RpcError::failed("the turn crashed")))
            }
        }
    }

    fn conclude_turn(&mut self, Ending { report, unsent, .. }: Ending) {
        // After `@AGENT TASK` or a workflow, the answer is a child's.
        let has_spoken = self.updates.take_has_spoken();
        if !has_spoken && report.status == Status::Completed {
            // `/apply` and `/compact` have no answer.
            let answer = Some(report.answer.as_str()).filter(|answer| !answer.is_empty());
            self.updates.say(answer.unwrap_or("Done."));
        }
        for notice in notices::of_report(&report) {
            if self.given_notices.insert(notice.clone()) {
                self.updates.warn(&notice);
            }
        }
        if let Some(text) = unsent {
            self.updates.warn(&format!(
                "the turn ended before the agent had read this: {text}"
            ));
        }
        if let Some((used, size)) = self.chat.handle().window() {
            let cost = report
                .usage
                .cost_usd
                .map(|amount| json!({"amount": amount, "currency": "USD"}));
            self.updates.send(
                self.chat.id(),
                "usage_update",
                json!({"used": used, "size": size, "cost": cost}),
            );
        }

        let reason = stop_reason(report.status);
        let error = report.error.unwrap_or_default();
        // A stop reason has no room for words, and work that outlasted its prompt has no response at all.
        let is_in_response = reason.is_none() && !self.open_prompts.is_empty();
        if !error.is_empty() && !is_in_response && report.status != Status::Cancelled {
            self.updates.warn(&error);
        }
        let advice = if self.began_with_command {
            ""
        } else {
            "\n/retry goes on from there."
        };
        self.respond_to_prompts(|| {
            reason.ok_or_else(|| RpcError::failed(format!("{error}{advice}")))
        });
    }

    fn respond_to_prompts(&mut self, reason: impl Fn() -> Result<&'static str, RpcError>) {
        for request in self.open_prompts.drain(..) {
            let result = reason().map(|reason| json!({"stopReason": reason}));
            self.client.respond(&request, result);
        }
    }
}

/// Waits until the work has ended, and then removes it. Without any, it waits for ever.
async fn finish(work: &mut Option<Work>) -> Finished {
    let finished = match work {
        Some(Work::Turn(turn)) => turn.await.map(|ending| Finished::Turn(Box::new(ending))),
        Some(Work::Command(command, cancel)) => command
            .await
            .map(|output| Finished::Command(output, cancel.is_cancelled())),
        None => pending().await,
    };
    *work = None;
    finished.unwrap_or(Finished::Crashed)
}

fn describe(command: &SlashCommand) -> Value {
    let input = (!command.arguments.is_empty()).then(|| json!({"hint": command.arguments}));
    json!({"name": command.name, "description": command.description, "input": input})
}

/// An error of a chat's, with what to do about it in an editor.
pub(crate) fn refusal(error: &ConversationError) -> RpcError {
    match error {
        ConversationError::Run(RunError::Start(StartError::NoModel)) => RpcError::failed(
            "no model is set up; run `depute login PROVIDER` in a terminal, or add `--model ollama/qwen3` to this agent's arguments",
        ),
        ConversationError::Run(RunError::Journal(JournalError::Unknown(_))) => {
            RpcError::not_found(error)
        }
        _ => RpcError::failed(error),
    }
}
