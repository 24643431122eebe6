//! Tells the client what a run's agents do.
//!
//! A client that knows sub-agents gets a session for each child. Any other gets the children's calls in the chat's own.

use std::{
    collections::{HashMap, HashSet},
    time::UNIX_EPOCH,
};

use depute::{
    RunHandle, Status,
    host::{QuestionView, RunEvent},
    text::one_line,
    types::{Event, EventKind, RunId},
};
use serde_json::{Value, json};

use crate::{
    calls,
    client::{Client, text_block, verbatim},
    permission,
};

const MAX_DESCRIPTION_CHARS: usize = 200;

/// What the client has said that it can show.
#[derive(Clone, Copy, Default)]
pub(crate) struct Capabilities {
    pub(crate) subagents: bool,
    pub(crate) notices: bool,
}

/// Sends the updates of one chat.
pub(crate) struct Updates {
    client: Client,
    capabilities: Capabilities,
    run: RunHandle,
    root: RunId,
    /// A model may use a call's id again, so each call gets one of ours, by its agent and the model's id.
    calls: HashMap<(RunId, String), KnownCall>,
    /// Sets this session's calls apart from those that the client has from before the run was resumed.
    opened_at: u128,
    call_count: usize,
    /// The children that the client has been told of.
    children: HashSet<RunId>,
    /// The sessions whose last update is text, to which further text would be joined.
    in_text: HashSet<RunId>,
    /// The agents whose reply has begun, and has not ended.
    replying: HashSet<RunId>,
    question: Option<OpenQuestion>,
    /// Whether the chat's own agent has said anything since this was last taken.
    has_spoken: bool,
}

struct KnownCall {
    id: String,
    tool: String,
}

struct OpenQuestion {
    asked: permission::Asked,
    agent: RunId,
    agent_name: String,
    call: String,
    /// Whether the question has a tool call of its own, as a merge does, which no result will end.
    stands_alone: bool,
}

impl Updates {
    pub(crate) fn new(
        client: Client,
        capabilities: Capabilities,
        run: RunHandle,
        root: RunId,
    ) -> Self {
        Self {
            client,
            capabilities,
            run,
            root,
            calls: HashMap::new(),
            opened_at: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis(),
            call_count: 0,
            children: HashSet::new(),
            in_text: HashSet::new(),
            replying: HashSet::new(),
            question: None,
            has_spoken: false,
        }
    }

    /// Whether this agent has a session of its own.
    pub(crate) fn has_session(&self, agent: &RunId) -> bool {
        self.capabilities.subagents || *agent == self.root
    }

    fn session_of(&self, agent: &RunId) -> RunId {
        if self.has_session(agent) {
            agent.clone()
        } else {
            self.root.clone()
        }
    }

    /// Sends an update to the session in which `agent` is shown.
    pub(crate) fn send(&mut self, agent: &RunId, kind: &str, fields: Value) {
        let session = self.session_of(agent);
        self.client.update(session.as_str(), kind, fields);
        if kind == "agent_message_chunk" {
            self.in_text.insert(session);
        } else if matches!(kind, "tool_call" | "user_message_chunk") {
            self.in_text.remove(&session);
        }
    }

    /// Adds to the message that `agent` is giving.
    pub(crate) fn add_text(&mut self, agent: &RunId, text: &str) {
        self.send(
            agent,
            "agent_message_chunk",
            json!({"content": text_block(text)}),
        );
    }

    /// Sets what `agent` says next apart from any text before it.
    pub(crate) fn begin_paragraph(&mut self, agent: &RunId) {
        if self.in_text.contains(agent) {
            self.add_text(agent, "\n\n");
            self.in_text.remove(agent);
        }
    }

    /// Says something in the chat, as a paragraph of Markdown.
    pub(crate) fn say(&mut self, markdown: &str) {
        let root = self.root.clone();
        self.begin_paragraph(&root);
        self.add_text(&root, markdown);
    }

    pub(crate) fn warn(&mut self, message: &str) {
        if self.capabilities.notices {
            let notice = json!({"severity": "warning", "title": message});
            self.client.update(self.root.as_str(), "notice", notice);
        } else {
            self.say(&verbatim(&format!("warning: {message}")));
        }
    }

    /// Notes that the client shows a new prompt, which ends the text before it.
    pub(crate) fn note_prompt(&mut self) {
        self.in_text.remove(&self.root);
    }

    /// Whether the chat's own agent has said anything since the last call of this.
    pub(crate) fn take_has_spoken(&mut self) -> bool {
        std::mem::take(&mut self.has_spoken)
    }

    pub(crate) fn new_call_id(&mut self) -> String {
        self.call_count += 1;
        format!("{:x}-{}", self.opened_at, self.call_count)
    }

    /// Tells the parent's session of a child, or of a change to it.
    pub(crate) fn describe_child(&mut self, child: &RunId, name: &str, mut fields: Value) {
        let Some((parent, _)) = child.lineage().filter(|_| self.capabilities.subagents) else {
            return;
        };
        fields["sessionId"] = child.as_str().into();
        if self.children.insert(child.clone()) {
            fields["title"] = child.label(name).into();
            fields["capabilities"] = json!({"cancel": {}});
        }
        self.client
            .update(parent.as_str(), "subagent_update", fields);
    }

    pub(crate) fn show(&mut self, event: RunEvent) {
        match event {
            RunEvent::Agent(event) => self.show_agent_event(&event),
            RunEvent::Question(question) => self.ask(&question),
            RunEvent::QuestionClosed => self.close_question(),
            _ => {}
        }
    }

    fn show_agent_event(&mut self, event: &Event) {
        let agent = &event.id;
        if !self.children.contains(agent) {
            self.describe_child(agent, &event.agent, json!({}));
        }
        match &event.kind {
            EventKind::Started { task, .. } => self.show_start(event, task),
            EventKind::Request { .. } if self.has_session(agent) => {
                // Text can't be taken back from a client.
                if self.replying.remove(agent) {
                    self.add_text(agent, "\n\n*That reply broke off, and starts again.*");
                }
                self.begin_paragraph(agent);
            }
            EventKind::Usage {
                unanswered: false, ..
            } => {
                self.replying.remove(agent);
            }
            EventKind::Text { text } if self.has_session(agent) => {
                self.has_spoken |= *agent == self.root;
                self.replying.insert(agent.clone());
                self.add_text(agent, text);
            }
            EventKind::Phase { title } => {
                let id = self.new_call_id();
                self.send(
                    agent,
                    "tool_call",
                    calls::announcement(&id, "phase", title, "completed"),
                );
            }
            EventKind::ToolCall {
                call_id,
                tool,
                summary,
            } => self.show_call(event, call_id, tool, summary),
            EventKind::ToolResult {
                call_id,
                is_error,
                summary,
                ..
            } => {
                let mut fields = json!({"status": calls::status_of(*is_error)});
                if *is_error {
                    fields["content"] = json!([calls::text_content(summary)]);
                }
                self.update_call(agent, call_id, fields);
            }
            EventKind::Edited { call_id, diff } => {
                let (content, locations) = calls::change_fields(diff, self.run.project().root());
                self.update_call(
                    agent,
                    call_id,
                    json!({"content": content, "locations": locations}),
                );
            }
            EventKind::Printed { call_id, tail, .. } => {
                self.update_call(
                    agent,
                    call_id,
                    json!({"content": [calls::text_content(tail)]}),
                );
            }
            EventKind::Warning { message } => self.warn(message),
            EventKind::Finished { status, .. } => {
                self.replying.remove(agent);
                self.calls.retain(|(caller, _), _| caller != agent);
                self.describe_child(agent, &event.agent, json!({"state": state_of(*status)}));
            }
            _ => {}
        }
    }

    fn show_start(&mut self, event: &Event, task: &str) {
        if event.id == self.root || !self.capabilities.subagents {
            return;
        }
        let description = one_line(task, MAX_DESCRIPTION_CHARS);
        let fields = json!({"description": description, "state": {"state": "running"}});
        self.describe_child(&event.id, &event.agent, fields);
        self.send(
            &event.id,
            "user_message_chunk",
            json!({"content": text_block(task)}),
        );
    }

    fn show_call(&mut self, event: &Event, call_id: &str, tool: &str, summary: &str) {
        let id = self.new_call_id();
        let mut call = calls::announcement(&id, tool, summary, "in_progress");
        self.name_caller(&mut call, &event.id, &event.agent);
        self.send(&event.id, "tool_call", call);
        let tool = tool.into();
        self.calls
            .insert((event.id.clone(), call_id.into()), KnownCall { id, tool });
    }

    /// Puts a child's name before the title of its call, if that is shown among its parent's.
    fn name_caller(&self, call: &mut Value, agent: &RunId, name: &str) {
        if !self.has_session(agent) {
            let title = call["title"].as_str().unwrap_or_default();
            call["title"] = format!("{}: {title}", agent.label(name)).into();
        }
    }

    fn update_call(&mut self, agent: &RunId, call_id: &str, mut fields: Value) {
        if let Some(call) = self.calls.get(&(agent.clone(), call_id.into())) {
            fields["toolCallId"] = call.id.as_str().into();
            self.send(agent, "tool_call_update", fields);
        }
    }

    fn ask(&mut self, question: &QuestionView) {
        let agent = &question.agent;
        self.describe_child(
            agent,
            &question.agent_name,
            json!({"state": {"state": "requires_action"}}),
        );
        let known = self.calls.get(&(agent.clone(), question.call_id.clone()));
        let known = known
            .filter(|call| call.tool == question.tool)
            .map(|call| call.id.clone());
        let stands_alone = known.is_none();
        let call = known.unwrap_or_else(|| self.new_call_id());
        let session = self.session_of(agent);
        self.question = Some(OpenQuestion {
            asked: permission::ask(&self.client, &self.run, session.as_str(), &call, question),
            agent: agent.clone(),
            agent_name: question.agent_name.clone(),
            call,
            stands_alone,
        });
    }

    fn close_question(&mut self) {
        let Some(question) = self.question.take() else {
            return;
        };
        self.client.withdraw(question.asked.request);
        let status = if question.stands_alone {
            calls::status_of(!question.asked.is_approved())
        } else {
            "in_progress"
        };
        self.send(
            &question.agent,
            "tool_call_update",
            json!({"toolCallId": question.call, "status": status}),
        );
        // A merge is asked for in the name of a child that may have ended long ago.
        let status = self
            .run
            .view()
            .read()
            .agent(&question.agent)
            .map(|agent| agent.status);
        let state = state_of(status.unwrap_or(Status::Running));
        self.describe_child(
            &question.agent,
            &question.agent_name,
            json!({"state": state}),
        );
    }
}

/// The protocol's reason for an ending, unless it is a failure, for which the protocol has none.
pub(crate) fn stop_reason(status: Status) -> Option<&'static str> {
    match status {
        Status::Completed => Some("end_turn"),
        Status::Cancelled => Some("cancelled"),
        Status::TurnLimit => Some("max_turn_requests"),
        Status::Budget => Some("max_tokens"),
        _ => None,
    }
}

/// The protocol's state for a child with this status.
pub(crate) fn state_of(status: Status) -> Value {
    match stop_reason(status) {
        None if status == Status::Running => json!({"state": "running"}),
        Some(reason) => json!({"state": "idle", "stopReason": reason}),
        None => json!({"state": "idle"}),
    }
}
