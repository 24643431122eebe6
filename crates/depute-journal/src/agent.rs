//! Replays one agent's lines into its transcript.

use std::{mem, sync::Arc, time::SystemTime};

use camino::Utf8PathBuf;
use depute_types::{
    AssistantMessage, Brief, CallCounts, CallPattern, CallState, Message, Prompt, PromptState,
    RunKind, ScriptCall, Status, ToolCall, ToolResult, Transcript,
};
use serde_json::Value;

use crate::{
    format::{self, Entry},
    kept::Kept,
};

/// The state of one agent during a replay.
pub(crate) struct Agent {
    pub(crate) transcript: Transcript,
    /// The write of the agent's running call.
    pub(crate) writing: Option<OpenWrite>,
    /// The writes of the agent's unfinished merge.
    pub(crate) merging: Vec<OpenWrite>,
    pub(crate) command: Option<OpenCommand>,
    pub(crate) background_commands: Vec<OpenCommand>,
    /// One for each added folder and each command whose changes there are yet to be recorded.
    pub(crate) watched_folders: Vec<OpenCommand>,
    pub(crate) kept: Kept,
    /// Whether the agent's messages were dropped, to save memory.
    pub(crate) is_trimmed: bool,
    /// Whether the last thing that happened to the agent is a reply from its model.
    was_answered: bool,
    /// Whether the agent has only been summarised since it was resumed, or since its last reply.
    is_just_summarised: bool,
    /// Whether the agent's run before its latest resume was cancelled.
    was_cancelled: bool,
    /// How many results a workflow's script has had.
    script_results: usize,
}

/// A write whose outcome the record hasn't given yet.
pub(crate) struct OpenWrite {
    pub(crate) path: Utf8PathBuf,
    /// The index among the file's attempts.
    pub(crate) attempt: usize,
}

/// A command that has begun and not ended.
pub(crate) struct OpenCommand {
    /// The folder that holds the project as it was before the command.
    pub(crate) snapshot: Utf8PathBuf,
    pub(crate) turn: usize,
}

impl Agent {
    pub(crate) fn new(transcript: Transcript) -> Self {
        Self {
            transcript,
            writing: None,
            merging: Vec::new(),
            command: None,
            background_commands: Vec::new(),
            watched_folders: Vec::new(),
            kept: Kept::default(),
            is_trimmed: false,
            was_answered: false,
            is_just_summarised: false,
            was_cancelled: false,
            script_results: 0,
        }
    }

    /// The call at `index` in the agent's last message, if that is a reply.
    pub(crate) fn call(&self, index: usize) -> Option<&ToolCall> {
        match self.transcript.messages.last()?.as_ref() {
            Message::Assistant(reply) => reply.calls.get(index),
            _ => None,
        }
    }

    /// Whether the call at `index` in the agent's last reply is a command.
    pub(crate) fn is_command(&self, index: usize) -> bool {
        self.call(index)
            .is_some_and(|call| call.name == CallPattern::COMMAND)
    }

    /// Whether the agent has worked in a private copy, or has had changes put back.
    pub(crate) fn may_have_kept_change(&self) -> bool {
        self.kept.is_put_back
            || self.transcript.is_in_copy
            || self.transcript.own.isolation.is_some()
    }

    /// Drops the agent's messages and system prompt, to save memory.
    pub(crate) fn trim(&mut self) {
        self.transcript.messages = Vec::new();
        self.transcript.prompts = Vec::new();
        self.transcript.history_start = 0;
        self.transcript.brief.system_prompt = String::new();
        self.is_trimmed = true;
    }

    /// Notes what an entry that was written `at` that time says of when the agent worked.
    pub(crate) fn note_time(&mut self, entry: &Entry, at: SystemTime) {
        let periods = &mut self.transcript.periods;
        match entry {
            Entry::Resumed { .. } => periods.begin(at),
            Entry::Waiting { cause } => periods.switch(at, Some(cause.clone())),
            Entry::Working => periods.switch(at, None),
            Entry::Finished { .. } => periods.finish(at),
            // A person or a later process adds these, even to an agent that was killed long ago.
            Entry::Restricted { .. }
            | Entry::Switched { .. }
            | Entry::Imported
            | Entry::PutBack { .. }
            | Entry::Warned { .. } => {}
            _ => periods.extend(at),
        }
    }

    /// Applies one of the agent's entries, or returns `None` if it can't follow those before it.
    ///
    /// `unfinished` is the status that a resumed agent has until it finishes again.
    pub(crate) fn apply(&mut self, entry: Entry, unfinished: Status) -> Option<()> {
        let is_answered = self.is_answered_after(&entry);
        let transcript = &mut self.transcript;
        match entry {
            Entry::Told { text, prompt } => {
                if prompt || transcript.pending_messages.contains(&text) {
                    transcript.prompts.push(Prompt::open(&text));
                }
                self.add_user_message(text);
            }
            Entry::Mailed { text } => {
                transcript.has_pending_prompt &= !transcript.pending_messages.is_empty();
                transcript.pending_messages.push(text);
            }
            Entry::Rephrased { typed: None, text } => self.rephrase_task(text),
            Entry::Rephrased {
                typed: Some(typed),
                text,
            } => {
                Brief::rephrase_prompt(&mut transcript.brief.task, &typed, &text);
                transcript.prompts.push(Prompt::open(&text));
                self.remove_pending(&typed);
                self.add_user_message(text);
            }
            Entry::Awaiting { id } => {
                transcript.awaited.insert(id);
            }
            Entry::Notified {
                ids,
                text,
                failed_commands,
            } => {
                if transcript
                    .messages
                    .last()
                    .is_some_and(|last| last.is_reply_without_calls())
                {
                    transcript.turns = transcript.turns.saturating_sub(1);
                }
                for command in &failed_commands {
                    transcript.own.activity.add_failed_command(command);
                }
                for id in &ids {
                    transcript.awaited.remove(id);
                }
                self.add_user_message(text);
            }
            Entry::Verified(verification) => transcript.own.verification = Some(verification),
            Entry::Summarised { text } => {
                transcript.history_start = transcript.messages.len();
                transcript.messages.push(Arc::new(Message::User(text)));
                self.is_just_summarised = true;
            }
            Entry::Switched {
                model,
                thinking_level,
            } => {
                transcript.brief.models = vec![model.clone()];
                transcript.brief.thinking_level = thinking_level;
                transcript.own.model = model;
            }
            Entry::Resumed { prompt, call, .. } => {
                if call.is_some() {
                    transcript.own.activity = CallCounts::default();
                    transcript.own.background = false;
                }
                self.resume(prompt, unfinished);
            }
            Entry::Replied {
                text,
                calls,
                opaque,
            } => self.add_reply(format::reply(text, calls, opaque)),
            Entry::Calling { index } => {
                let state = transcript.open_calls.get_mut(index)?;
                *state = CallState::InFlight;
            }
            Entry::Called {
                index,
                text,
                is_error,
                is_denied,
                image,
                more_images,
            } => {
                let images = image.into_iter().chain(more_images);
                let mut result = format::result(self.call(index)?, text, is_error, images);
                result.is_denied = is_denied;
                self.add_result(index, result)?;
            }
            Entry::Reopened { index } => {
                if !transcript.reopen_call(index) {
                    return None;
                }
            }
            Entry::Used {
                model,
                tokens,
                cost,
                ..
            } => {
                transcript.own.usage += format::usage(tokens, cost);
                transcript.own.model = model;
            }
            Entry::Saw { path, digest } => {
                transcript.seen.insert(path, digest);
            }
            Entry::Warned { text } => transcript.own.warnings.push(text),
            Entry::Restricted { restrictions } => {
                let earlier = mem::take(&mut transcript.brief.restrictions);
                transcript.brief.restrictions = earlier.and(&restrictions);
            }
            Entry::Copied => self.enter_copy(),
            Entry::Kept(kept) => self.kept.waiting = kept,
            Entry::PutBack { files } => self.kept.add_put_back(files),
            Entry::Imported => {
                self.kept.waiting.commits.clear();
                transcript.own.isolation.as_mut()?.commits.clear();
            }
            Entry::Delivered => transcript.delivered = true,
            Entry::Phase { title } => transcript.phases.push(title),
            // `note_time` has taken these.
            Entry::Waiting { .. } | Entry::Working => {}
            Entry::Rerun {
                script, void_calls, ..
            } => {
                if let Some(script) = script {
                    transcript.brief.kind = RunKind::Workflow(script);
                }
                for index in void_calls {
                    transcript.script_calls.get_mut(index)?.is_void = true;
                }
                transcript.news.clear();
                transcript.own.answer.clear();
                transcript.phases.clear();
            }
            Entry::ScriptCalling { key, command } => {
                transcript.own.activity.calls += 1;
                transcript.script_calls.push(ScriptCall {
                    key,
                    command,
                    result: None,
                    results_before: self.script_results,
                    order: None,
                    is_void: false,
                });
            }
            Entry::ScriptCalled { index, result } => {
                let call = transcript.script_calls.get_mut(index)?;
                call.result = result;
                // A call that is made again keeps its place in the order.
                call.order.get_or_insert(self.script_results);
                self.script_results += 1;
            }
            Entry::Finished {
                status,
                error,
                mut output,
                alone,
            } => {
                transcript.own.ended_alone = alone;
                self.finish(status, error, output.pop())?;
            }
            // Only `SpawnNumbers` and the timeline need these.
            Entry::Delegated { .. } | Entry::Bounded(_) => {}
            // `Replay` applies these itself, because they concern the whole run.
            Entry::Started(_)
            | Entry::Writing(_)
            | Entry::CommandBegan { .. }
            | Entry::Commanded(_)
            | Entry::CommandEnded
            | Entry::BackgroundCommandBegan { .. }
            | Entry::BackgroundCommandEnded
            | Entry::AddedFolderWatched { .. }
            | Entry::AddedFolderRecorded
            | Entry::Merging { .. }
            | Entry::Settled { .. }
            | Entry::Undoing(_)
            | Entry::Undone(_)
            | Entry::Redone { .. }
            | Entry::Reverted { .. }
            | Entry::Moved { .. }
            | Entry::Upgraded { .. } => return None,
        }
        self.was_answered = is_answered;
        Some(())
    }

    /// The value of [`Self::was_answered`] once `entry` is applied.
    fn is_answered_after(&self, entry: &Entry) -> bool {
        match entry {
            Entry::Replied { .. } => true,
            Entry::Used { unanswered, .. } => !unanswered,
            // These can come between a reply and the failure that it caused.
            Entry::Warned { .. }
            | Entry::Restricted { .. }
            | Entry::Kept(_)
            | Entry::Imported
            | Entry::Mailed { .. }
            | Entry::Verified(_)
            | Entry::Bounded(_)
            | Entry::Waiting { .. }
            | Entry::Working
            | Entry::PutBack { .. } => self.was_answered,
            _ => false,
        }
    }

    fn add_user_message(&mut self, text: String) {
        self.remove_pending(&text);
        let transcript = &mut self.transcript;
        // News is delivered before any other message, so none is left by now.
        transcript.news.clear();
        transcript.messages.push(Arc::new(Message::User(text)));
    }

    fn remove_pending(&mut self, text: &str) {
        let pending = &mut self.transcript.pending_messages;
        if let Some(position) = pending.iter().position(|message| message == text) {
            pending.remove(position);
        }
    }

    fn rephrase_task(&mut self, text: String) {
        let transcript = &mut self.transcript;
        if let Some(first) = transcript.messages.first_mut()
            && let Message::User(typed) = &**first
            && let Some(later_prompts) = transcript.brief.task.strip_prefix(typed)
        {
            transcript.brief.task = format!("{text}{later_prompts}");
            if let Some(task) = transcript.prompts.first_mut() {
                task.text.clone_from(&text);
            }
            *first = Arc::new(Message::User(text));
        }
        transcript.is_task_rephrased = true;
    }

    fn resume(&mut self, prompt: Option<String>, status: Status) {
        self.is_just_summarised = false;
        let transcript = &mut self.transcript;
        self.was_cancelled = transcript.own.status == Status::Cancelled;
        transcript.own.status = status;
        transcript.own.error = None;
        transcript.own.output = None;
        transcript.own.ended_alone = false;
        transcript.stopped_by_provider = false;
        transcript.delivered = false;
        if let Some(prompt) = prompt {
            if self.was_cancelled {
                Prompt::close_open(&mut transcript.prompts, PromptState::Stopped);
            }
            transcript.own.answer.clear();
            transcript.own.verification = None;
            transcript.child_of_person = None;
            transcript.brief.task.push_str("\n\n");
            transcript.brief.task.push_str(&prompt);
            transcript.pending_messages.push(prompt);
            transcript.has_pending_prompt = true;
        }
    }

    fn add_reply(&mut self, reply: AssistantMessage) {
        self.is_just_summarised = false;
        let transcript = &mut self.transcript;
        if !reply.text.trim().is_empty() {
            transcript.own.answer.clone_from(&reply.text);
        }
        transcript.turns += 1;
        transcript.children_by_call.clear();
        transcript.child_of_person = None;
        transcript.news.clear();
        transcript.open_calls = vec![CallState::Pending; reply.calls.len()];
        transcript
            .messages
            .push(Arc::new(Message::Assistant(reply)));
    }

    /// Notes the result of the call at `index`. Once every call has one, the results become a message.
    fn add_result(&mut self, index: usize, result: ToolResult) -> Option<()> {
        let mut activity = mem::take(&mut self.transcript.own.activity);
        result.count_in(&mut activity, self.call(index)?);
        self.transcript.own.activity = activity;

        let calls = &mut self.transcript.open_calls;
        *calls.get_mut(index)? = CallState::Done(result);
        // Calls mostly end in order, so a search from the end finds an open one at once.
        let are_all_done = calls
            .iter()
            .rev()
            .all(|state| matches!(state, CallState::Done(_)));
        if are_all_done {
            let mut results = Vec::new();
            for state in calls.drain(..) {
                if let CallState::Done(result) = state {
                    results.push(result);
                }
            }
            self.transcript
                .messages
                .push(Arc::new(Message::Results(results)));
        }
        Some(())
    }

    fn enter_copy(&mut self) {
        self.transcript.is_in_copy = true;
        self.transcript.own.isolation = None;
        self.kept.is_put_back = false;
        self.kept.drop_undone();
    }

    fn finish(
        &mut self,
        status: Status,
        error: Option<String>,
        output: Option<Value>,
    ) -> Option<()> {
        let transcript = &mut self.transcript;
        transcript.own.status = status;
        transcript.own.error = error;
        if transcript.brief.script().is_some() {
            if let Some(value) = output {
                transcript.own.set_returned(value);
            }
            return Some(());
        }
        // A summary that a person asked for completes without having answered anything.
        if status == Status::Completed && !self.is_just_summarised {
            Prompt::close_open(&mut transcript.prompts, PromptState::Finished);
        } else if status == Status::Completed && self.was_cancelled {
            Prompt::close_open(&mut transcript.prompts, PromptState::Stopped);
        }
        if transcript.brief.output_schema.is_none() && !transcript.own.answer.is_empty() {
            let history = transcript.messages.get(transcript.history_start..)?;
            if let Some(answer) = Message::answer_with_report(history) {
                transcript.own.answer = answer;
            }
        }
        if let Some(output) = &output {
            transcript.own.answer = output.to_string();
        }
        transcript.own.output = output;
        // An agent fails either because of a reply, or because its provider gave none.
        transcript.stopped_by_provider = status == Status::Failed && !self.was_answered;
        if !status.is_unfinished() {
            transcript.turns = 0;
        }
        Some(())
    }
}
