//! One agent's state, as it is read back from a record.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::SystemTime,
};

use camino::Utf8PathBuf;

use crate::{
    Brief, KeptChange, MergedFile, Message, Periods, Prompt, Report, RunId, ScriptCall, Status,
    ToolResult,
};

/// How far a call got.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum CallState {
    /// The call has had no effect yet.
    #[default]
    Pending,
    /// The call started, and its result isn't known.
    InFlight,
    /// The call ended with this result.
    Done(ToolResult),
}

/// What happened to the project while an agent was stopped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum News {
    /// These files, which the agent or its children changed, went back to an earlier state.
    Reverted(Vec<Utf8PathBuf>),
    /// These files, which were reverted, have the run's changes again.
    Restored(Vec<Utf8PathBuf>),
    /// The run is resumed in this folder, to which the project was moved or copied.
    Moved(Utf8PathBuf),
}

/// One agent's record.
#[derive(Debug, Clone, PartialEq)]
pub struct Transcript {
    /// What the agent started with.
    pub brief: Brief,
    /// Every message, even those that were summarised since.
    pub messages: Vec<Arc<Message>>,
    /// The index in `messages` at which the current history starts, after the latest summary.
    pub history_start: usize,
    /// The task and each later prompt that the agent has been sent, in order.
    pub prompts: Vec<Prompt>,
    /// The state of each call in the last reply. It is empty once all of them have results.
    pub open_calls: Vec<CallState>,
    /// When the latest call that isn't safe to repeat began.
    pub calling_since: SystemTime,
    /// The prompts with which the agent was resumed, and which it hasn't been sent yet.
    pub pending_messages: Vec<String>,
    /// Whether a resume's prompt is among those. Unlike a message to a running agent, it drops the pending calls.
    pub has_pending_prompt: bool,
    /// Whether the agent's task has been [rephrased](crate::Step::TaskRephrased).
    pub is_task_rephrased: bool,
    /// What has happened to the project since the agent's last prompt or reply.
    pub news: Vec<News>,
    /// Whether the agent failed because its provider gave no reply, so that resuming it may well succeed.
    pub stopped_by_provider: bool,
    /// For a row of a batch, whether its latest report reached the batch's reader. It is `true` unless the record
    /// says otherwise.
    pub delivered: bool,
    /// The number of replies since the agent last ended with a final status.
    pub turns: u32,
    /// The digest of each file whose content the agent has seen.
    pub seen: BTreeMap<Utf8PathBuf, String>,
    /// The agent's own part of its report, without its children.
    pub own: Report,
    /// The transcripts of the agent's children.
    pub children: Vec<Transcript>,
    /// When the agent worked, and when it waited.
    pub periods: Periods,
    /// Whether the agent has a private copy whose changes aren't recorded yet.
    pub is_in_copy: bool,
    /// The agent's change that has yet to be applied. It may be left empty unless the run is to be resumed.
    pub kept: KeptChange,
    /// The files of the agent's changes that were applied. It may be left empty unless the run is to be resumed.
    pub merged: BTreeMap<Utf8PathBuf, MergedFile>,
    /// The child that each call in the last reply started or followed up on, by the call's position.
    pub children_by_call: BTreeMap<usize, RunId>,
    /// How many of the agent's calls have started a child or followed up on one.
    pub spawn_count: usize,
    /// The background children and commands of whose end the agent has yet to be told.
    pub awaited: BTreeSet<RunId>,
    /// The child that a person has started in the agent's place, with their latest prompt.
    pub child_of_person: Option<RunId>,
    /// For a workflow, the calls that its script has made, over all of its runs.
    pub script_calls: Vec<ScriptCall>,
    /// For a workflow, the title of each phase that its script has entered in its latest run.
    pub phases: Vec<String>,
}

impl Transcript {
    /// This transcript, and then those of all agents beneath it, each before its children.
    pub fn agents(&self) -> impl Iterator<Item = &Self> + Clone {
        let mut agents = vec![self];
        for child in &self.children {
            agents.extend(child.agents());
        }
        agents.into_iter()
    }

    /// The transcript of this agent, or of one beneath it, by its id.
    pub fn find(&self, id: &RunId) -> Option<&Self> {
        if self.own.id == *id {
            return Some(self);
        }
        let mut children = self.children.iter();
        children.find(|child| id.is_within(&child.own.id))?.find(id)
    }

    /// Whether the agent's [kept](Self::kept) change was [put back](crate::Step::PutBack), and isn't from a private
    /// copy.
    pub fn has_put_back(&self) -> bool {
        self.own.isolation.is_none() && !self.is_in_copy && !self.kept.edits.is_empty()
    }

    /// Whether this is a workflow that has failed, as when its script threw. The script may have been mended since.
    pub fn is_failed_workflow(&self) -> bool {
        self.brief.script().is_some() && self.own.status == Status::Failed
    }

    /// Whether any of the agent's children was started by a person, and not by a call.
    pub fn has_child_of_a_person(&self) -> bool {
        let mut links = self
            .children
            .iter()
            .filter_map(|child| child.brief.spawned_by.as_ref());
        links.any(|link| link.call.is_none())
    }

    /// The transcript of an agent that has only just started.
    pub fn new(own: Report, brief: Brief, at: SystemTime) -> Self {
        let mut periods = Periods::default();
        periods.begin(at);
        Self {
            messages: vec![Arc::new(Message::User(brief.task.clone()))],
            prompts: vec![Prompt::open(&brief.task)],
            brief,
            history_start: 0,
            open_calls: Vec::new(),
            calling_since: at,
            pending_messages: Vec::new(),
            has_pending_prompt: false,
            is_task_rephrased: false,
            news: Vec::new(),
            stopped_by_provider: false,
            delivered: true,
            turns: 0,
            seen: BTreeMap::new(),
            own,
            children: Vec::new(),
            periods,
            is_in_copy: false,
            kept: KeptChange::default(),
            merged: BTreeMap::new(),
            children_by_call: BTreeMap::new(),
            spawn_count: 0,
            awaited: BTreeSet::new(),
            child_of_person: None,
            script_calls: Vec::new(),
            phases: Vec::new(),
        }
    }

    /// The agent's report, including its children's.
    pub fn report(&self) -> Report {
        let mut report = self.own.clone();
        for child in &self.children {
            report.adopt(child.report());
        }
        report
    }

    /// Removes the result of the call at `index` in the agent's last reply, so that the call can run again.
    ///
    /// Any user messages after that reply become [pending](Self::pending_messages) again. Returns `false`, and
    /// changes nothing, if the current history has no such result.
    pub fn reopen_call(&mut self, index: usize) -> bool {
        let last_non_user = self
            .messages
            .iter()
            .rposition(|message| !matches!(**message, Message::User(_)));
        if let Some(position) = last_non_user
            && position > self.history_start
            && let Message::Results(results) = &*self.messages[position]
            && index < results.len()
        {
            self.open_calls = results.iter().cloned().map(CallState::Done).collect();
            self.rewind_to(position);
        }
        match self.open_calls.get_mut(index) {
            Some(state @ CallState::Done(_)) => {
                *state = CallState::Pending;
                self.own.activity.reopen();
                true
            }
            _ => false,
        }
    }

    /// Removes the messages from `position` on. The user messages among them become the first pending ones.
    fn rewind_to(&mut self, position: usize) {
        let mut pending = Vec::new();
        for message in self.messages.drain(position..) {
            if let Message::User(text) = &*message {
                pending.push(text.clone());
            }
        }
        for text in pending.iter().rev() {
            self.prompts.pop_if(|prompt| prompt.text == *text);
        }
        pending.append(&mut self.pending_messages);
        self.pending_messages = pending;
    }

    /// Every text in the transcript, with its role: `user`, `agent`, `call`, `result` or `error`.
    pub fn entries(&self) -> Vec<(&'static str, String)> {
        let mut entries = Vec::new();
        for message in &self.messages {
            match &**message {
                Message::User(text) => entries.push(("user", text.clone())),
                Message::Assistant(reply) => {
                    if !reply.text.is_empty() {
                        entries.push(("agent", reply.text.clone()));
                    }
                    for call in &reply.calls {
                        entries.push(("call", format!("{} {}", call.name, call.arguments)));
                    }
                }
                Message::Results(results) => entries.extend(results.iter().map(result_entry)),
            }
        }
        for call in &self.open_calls {
            if let CallState::Done(result) = call {
                entries.push(result_entry(result));
            }
        }
        entries
    }
}

fn result_entry(result: &ToolResult) -> (&'static str, String) {
    let role = if result.is_error { "error" } else { "result" };
    (role, result.text.clone())
}
