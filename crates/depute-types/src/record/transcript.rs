use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use camino::Utf8PathBuf;

use crate::{Brief, KeptChange, MergedFile, Message, Report, RunId, ToolResult};

/// How far a call got.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum CallState {
    /// It has had no effect.
    #[default]
    Pending,
    /// It started, and its end isn't known.
    InFlight,
    /// It ended.
    Done(ToolResult),
}

/// What happened to the project while an agent was stopped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum News {
    /// These files, which it or its children changed, went back to an earlier state.
    Reverted(Vec<Utf8PathBuf>),
    /// The run goes on in this folder, where the project was moved or copied.
    Moved(Utf8PathBuf),
}

/// One agent's record.
#[derive(Debug, Clone, PartialEq)]
pub struct Transcript {
    /// What it started with.
    pub brief: Brief,
    /// Every message, even those that were summarised since.
    pub messages: Vec<Arc<Message>>,
    /// Where in `messages` its present history starts.
    pub history_start: usize,
    /// The calls of its last reply, while some have no result.
    pub open_calls: Vec<CallState>,
    /// When its latest call that isn't safe to repeat began.
    pub calling_since: SystemTime,
    /// The prompts that it was resumed with, and was stopped again before it heard.
    pub pending_messages: Vec<String>,
    /// What has happened to the project since it last heard or said anything.
    pub news: Vec<News>,
    /// Whether it failed because its provider gave no reply, so that another try may well go on.
    pub stopped_by_provider: bool,
    /// For a batch's row, whether its latest report reached whoever reads the batch. It is `true` unless a
    /// store knows better.
    pub delivered: bool,
    /// Its replies since it last ended for good.
    pub turns: u32,
    /// The digest of each file whose content it knows.
    pub seen: BTreeMap<Utf8PathBuf, String>,
    /// Its own part of its report, without its children.
    pub own: Report,
    /// Its children.
    pub children: Vec<Transcript>,
    /// When it started, and when it last did anything.
    pub span: (SystemTime, SystemTime),
    /// Whether it has a private copy, whose changes aren't recorded yet.
    pub is_in_copy: bool,
    /// Its change that has yet to be applied. A store need only give it for a run that is to go on.
    pub kept: KeptChange,
    /// The files of its changes that are applied. The same goes for these.
    pub merged: BTreeMap<Utf8PathBuf, MergedFile>,
    /// For each call of its last reply that started a child or followed up on one, by its position, that child.
    pub children_by_call: BTreeMap<usize, RunId>,
    /// How many of its calls have started a child or followed up on one.
    pub spawn_count: usize,
}

impl Transcript {
    /// It, and then its children.
    pub fn agents(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.children)
    }

    /// Whether its [kept](Self::kept) change is one that was [put back](crate::Step::PutBack), and none from a private copy.
    pub fn has_put_back(&self) -> bool {
        self.own.isolation.is_none() && !self.is_in_copy && !self.kept.edits.is_empty()
    }

    /// The child with this number, as a person typed it. The error is for that person.
    pub fn child(&self, number: &str) -> Result<&Self, String> {
        let is_it = |child: &&Self| {
            child
                .own
                .id
                .lineage()
                .is_some_and(|(_, own)| number.parse() == Ok(own))
        };
        let id = &self.own.id;
        let missing =
            || format!("the run {id} has no child `{number}`; `depute runs {id}` lists them");
        self.children.iter().find(is_it).ok_or_else(missing)
    }

    /// Whether a person, and no call of the agent's, started one of its children.
    pub fn has_child_of_a_person(&self) -> bool {
        let mut links = self
            .children
            .iter()
            .filter_map(|child| child.brief.spawned_by.as_ref());
        links.any(|link| link.call.is_none())
    }

    /// An agent that has only just started.
    pub fn new(own: Report, brief: Brief, at: SystemTime) -> Self {
        Self {
            messages: vec![Arc::new(Message::User(brief.task.clone()))],
            brief,
            history_start: 0,
            open_calls: Vec::new(),
            calling_since: at,
            pending_messages: Vec::new(),
            news: Vec::new(),
            stopped_by_provider: false,
            delivered: true,
            turns: 0,
            seen: BTreeMap::new(),
            own,
            children: Vec::new(),
            span: (at, at),
            is_in_copy: false,
            kept: KeptChange::default(),
            merged: BTreeMap::new(),
            children_by_call: BTreeMap::new(),
            spawn_count: 0,
        }
    }

    /// Its report, with its children's.
    pub fn report(&self) -> Report {
        let mut report = self.own.clone();
        self.children
            .iter()
            .for_each(|child| report.adopt(child.report()));
        report
    }

    /// Takes back the result of the call at `index` in its last reply, so that the call can go on. Whatever it
    /// was told after that reply is [pending_messages](Self::pending_messages) again. It gives `false`, and changes nothing, if
    /// there is no such result in its present history.
    pub fn reopen_call(&mut self, index: usize) -> bool {
        let last_step = self
            .messages
            .iter()
            .rposition(|message| !matches!(**message, Message::User(_)));
        if let Some(position) = last_step.filter(|&position| position > self.history_start)
            && let Message::Results(results) = &*self.messages[position]
            && index < results.len()
        {
            self.open_calls = results.iter().cloned().map(CallState::Done).collect();
            let told = self
                .messages
                .drain(position..)
                .filter_map(|message| match &*message {
                    Message::User(text) => Some(text.clone()),
                    _ => None,
                });
            self.pending_messages.splice(..0, told);
        }
        let result = self
            .open_calls
            .get_mut(index)
            .filter(|state| matches!(state, CallState::Done(_)));
        result.map(std::mem::take).is_some()
    }

    /// All that was said, each text with its role: `user`, `agent`, `call`, `result` or `error`.
    pub fn entries(&self) -> Vec<(&'static str, String)> {
        let result = |result: &ToolResult| {
            (
                if result.is_error { "error" } else { "result" },
                result.text.clone(),
            )
        };
        let mut entries = Vec::new();
        for message in &self.messages {
            match &**message {
                Message::User(text) => entries.push(("user", text.clone())),
                Message::Assistant(reply) => {
                    entries.extend((!reply.text.is_empty()).then(|| ("agent", reply.text.clone())));
                    entries.extend(
                        reply
                            .calls
                            .iter()
                            .map(|call| ("call", format!("{} {}", call.name, call.arguments))),
                    );
                }
                Message::Results(results) => entries.extend(results.iter().map(result)),
            }
        }
        entries.extend(self.open_calls.iter().filter_map(|call| {
            if let CallState::Done(done) = call {
                Some(result(done))
            } else {
                None
            }
        }));
        entries
    }
}
