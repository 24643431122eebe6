//! An agent's messages and their size, and the checks of each reply. It does no I/O.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use depute_types::{
    Brief, Message, Prompt, PromptState, Reply, Request, Status, Stop, ToolCall, ToolResult,
    ToolSpec, Transcript,
};
use serde_json::Value;

use super::written_call::{self, TOOL_CALL_SETTINGS};
use crate::{model::tokens, prompts, run_error::RunError, schema};

const MAX_CUT_OFFS_IN_A_ROW: u32 = 3;
/// Faults of different kinds may take turns, so that none of their own limits is reached.
const MAX_REJECTIONS_IN_A_ROW: u32 = 6;
const MAX_SCHEMA_CORRECTIONS: u32 = 3;
const REPEATS_BEFORE_A_NUDGE: u32 = 3;
const REPEATS_BEFORE_STOPPING: u32 = 5;

#[derive(Default)]
pub(super) struct History {
    system_prompt: String,
    tools: Arc<[ToolSpec]>,
    output_schema: Option<Value>,
    /// Compiled for the first answer, and kept for its corrections.
    validator: Option<Box<jsonschema::Validator>>,
    /// The task, with the prompts that the agent was resumed with.
    task: String,
    /// All that a person or the calling agent has said. It outlasts every summary.
    prompts: Vec<Prompt>,
    messages: Vec<Arc<Message>>,
    /// The size of the whole request: the provider's last count, plus estimates for what came since.
    tokens: u64,
    turns: u32,
    /// The model's latest text.
    answer: String,
    /// The answer as JSON, once it has fitted the schema.
    output: Option<Value>,
    faults: RecentFaults,
}

#[derive(Default)]
struct RecentFaults {
    /// How many replies in a row could not be accepted, for whatever reason.
    rejections_in_a_row: u32,
    cut_offs_in_a_row: u32,
    was_empty: bool,
    /// How many replies in a row were a tool call that was written as text.
    written_calls_in_a_row: u32,
    schema_corrections: u32,
    /// A hash of the last turn's calls and results.
    last_turn: u64,
    /// How many turns in a row had that hash.
    repeats: u32,
}

impl History {
    pub(super) fn new(system_prompt: String, output_schema: Option<Value>) -> Self {
        Self {
            tokens: tokens::of_text(&system_prompt),
            system_prompt,
            output_schema,
            ..Self::default()
        }
    }

    /// Sets the tools on offer, and adds what their servers say to the system prompt. Call it once, before the first request.
    pub(super) fn set_tools(&mut self, tools: Arc<[ToolSpec]>, server_instructions: &str) {
        self.system_prompt.push_str(server_instructions);
        self.tokens += tokens::of_tools(&tools) + tokens::of_text(server_instructions);
        self.tools = tools;
    }

    pub(super) fn begin(&mut self, task: String) {
        self.push_prompt(&task);
        self.task = task;
    }

    /// Takes over a record's messages. With a further `prompt`, the earlier answer no longer counts.
    pub(super) fn restore(&mut self, record: &mut Transcript, prompt: Option<&str>) {
        for message in record.messages.drain(..).skip(record.history_start) {
            self.push(message);
        }
        self.task = std::mem::take(&mut record.brief.task);
        self.prompts = std::mem::take(&mut record.prompts);
        self.turns = record.turns;
        match prompt {
            Some(prompt) => {
                if record.own.status == Status::Cancelled {
                    Prompt::close_open(&mut self.prompts, PromptState::Stopped);
                }
                self.task.extend(["\n\n", prompt]);
            }
            None => self.answer = std::mem::take(&mut record.own.answer),
        }
    }

    pub(super) fn task(&self) -> &str {
        &self.task
    }

    pub(super) fn prompts(&self) -> &[Prompt] {
        &self.prompts
    }

    /// Adds a message of a person's, or of the calling agent's.
    pub(super) fn push_prompt(&mut self, text: &str) {
        self.prompts.push(Prompt::open(text));
        self.push(Arc::new(Message::User(text.into())));
    }

    pub(super) fn system_prompt(&self) -> &str {
        &self.system_prompt
    }

    pub(super) fn ends_in_answer(&self) -> bool {
        let last = self.messages.last();
        last.is_some_and(|last| last.is_reply_without_calls())
    }

    /// The task, if the model has been sent nothing yet.
    pub(super) fn unread_task(&self) -> Option<&str> {
        let is_unread = self
            .messages
            .iter()
            .all(|message| matches!(**message, Message::User(_)));
        match self.messages.first().map(|first| &**first) {
            Some(Message::User(task)) if is_unread && self.task.starts_with(task) => Some(task),
            _ => None,
        }
    }

    /// Replaces the [unread task](Self::unread_task).
    pub(super) fn rephrase_task(&mut self, text: &str) {
        let Some(length) = self.unread_task().map(str::len) else {
            return;
        };
        self.task.replace_range(..length, text);
        self.tokens += tokens::of_text(text);
        self.messages[0] = Arc::new(Message::User(text.into()));
        if let Some(task) = self.prompts.first_mut() {
            task.text = text.into();
        }
    }

    /// Adds the message `text`, which takes the place of a prompt that was `typed`.
    pub(super) fn push_rephrased(&mut self, typed: &str, text: &str) {
        Brief::rephrase_prompt(&mut self.task, typed, text);
        self.push_prompt(text);
    }

    /// Whether the last message is the task or a later prompt, apart from what hooks and skills have added to that.
    pub(super) fn ends_in_prompt(&self) -> bool {
        let is_aside = |message: &Message| matches!(message, Message::User(text) if text.starts_with(prompts::ASIDE));
        let mut messages = self.messages.iter().map(|message| &**message);
        let last = messages.rfind(|message| !is_aside(message));
        matches!(last, Some(Message::User(text)) if self.task.ends_with(text))
    }

    pub(super) fn messages(&self) -> &[Arc<Message>] {
        &self.messages
    }

    pub(super) fn tokens(&self) -> u64 {
        self.tokens
    }

    /// The size that the request would have without the messages from `position` on.
    pub(super) fn tokens_before(&self, position: usize) -> u64 {
        let later = tokens::of_messages(&self.messages[position..]);
        self.tokens.saturating_sub(later)
    }

    /// The position of the last reply, or the end if there is none.
    pub(super) fn latest_step_start(&self) -> usize {
        self.messages
            .iter()
            .rposition(|message| matches!(**message, Message::Assistant(_)))
            .unwrap_or(self.messages.len())
    }

    pub(super) fn reply_count(&self) -> usize {
        let is_reply = |message: &&Arc<Message>| matches!(***message, Message::Assistant(_));
        self.messages.iter().filter(is_reply).count()
    }

    pub(super) fn turns(&self) -> u32 {
        self.turns
    }

    /// Sets the answer of a turn in which the model itself says nothing.
    pub(super) fn set_answer(&mut self, answer: String) {
        self.answer = answer;
    }

    /// The model's latest text, after any report of its own that this only points to.
    pub(super) fn final_answer(&self) -> String {
        // Without an answer, the last reply was to an earlier prompt.
        if self.output_schema.is_some() || self.answer.is_empty() {
            return self.answer.clone();
        }
        Message::answer_with_report(&self.messages).unwrap_or_else(|| self.answer.clone())
    }

    /// The answer as JSON, if it has fitted the output schema.
    pub(super) fn output(&self) -> Option<Value> {
        self.output.clone()
    }

    pub(super) fn request(&self) -> Request<'_> {
        let mut request = Request::new(&self.system_prompt, &self.messages);
        request.tools = &self.tools;
        request
    }

    pub(super) fn push(&mut self, message: Arc<Message>) {
        self.tokens = self.tokens.saturating_add(tokens::of_message(&message));
        self.messages.push(message);
    }

    /// Puts one message in the place of all the others.
    pub(super) fn replace_with(&mut self, summary: String) {
        self.messages = Vec::new();
        self.tokens = tokens::of_text(&self.system_prompt) + tokens::of_tools(&self.tools);
        self.push(Arc::new(Message::User(summary)));
    }

    /// Takes back the last turn's count if the agent only said that it waits. Each of its children may wake it once.
    pub(super) fn uncount_wait(&mut self) {
        if self.ends_in_answer() {
            self.turns = self.turns.saturating_sub(1);
        }
    }

    /// Counts a reply as a turn, whether or not it will be accepted.
    pub(super) fn count_turn(&mut self, reply: &Reply) {
        self.turns += 1;
        if reply.usage.input_tokens > 0 {
            self.tokens = reply.usage.input_tokens;
        }
        let is_written_call = self.is_written_call(reply);
        if is_written_call && reply.stop != Stop::CutOff {
            self.faults.written_calls_in_a_row += 1;
        } else {
            self.faults.written_calls_in_a_row = 0;
        }
        if !is_written_call && !reply.message.text.trim().is_empty() {
            self.answer.clone_from(&reply.message.text);
        }
    }

    /// Whether the reply is a tool call that was written as text. An answer that fits its schema never is.
    fn is_written_call(&self, reply: &Reply) -> bool {
        let text = &reply.message.text;
        let fits = |schema| {
            schema::compile(schema)
                .is_ok_and(|validator| schema::validate(&validator, text).is_ok())
        };
        reply.message.calls.is_empty()
            && written_call::is_in(text, &self.tools)
            && !self.output_schema.as_ref().is_some_and(fits)
    }

    /// If a reply can't be accepted, gives the message that asks for another. It fails once faults keep coming.
    pub(super) fn check_reply(&mut self, reply: &Reply) -> Result<Option<&'static str>, RunError> {
        let Some(complaint) = self.complaint_about(reply)? else {
            self.faults.rejections_in_a_row = 0;
            return Ok(None);
        };
        self.faults.rejections_in_a_row += 1;
        if self.faults.rejections_in_a_row == MAX_REJECTIONS_IN_A_ROW {
            return Err(RunError::failed(format!(
                "{MAX_REJECTIONS_IN_A_ROW} replies in a row were empty, cut off or a tool call as text; choose another model"
            )));
        }
        Ok(Some(complaint))
    }

    /// What is wrong with a reply. It fails if the same fault has come too often.
    fn complaint_about(&mut self, reply: &Reply) -> Result<Option<&'static str>, RunError> {
        let faults = &mut self.faults;
        if let Stop::Refused(reason) = &reply.stop {
            return Err(RunError::failed(format!(
                "the provider stopped the reply: {reason}"
            )));
        }
        if reply.stop == Stop::CutOff {
            faults.was_empty = false;
            faults.cut_offs_in_a_row += 1;
            if faults.cut_offs_in_a_row > MAX_CUT_OFFS_IN_A_ROW {
                return Err(RunError::failed(
                    "its replies keep being cut off at the model's output limit",
                ));
            }
            return Ok(Some(prompts::CUT_OFF));
        }
        faults.cut_offs_in_a_row = 0;

        let is_empty = reply.message.text.trim().is_empty() && reply.message.calls.is_empty();
        let was_empty = std::mem::replace(&mut faults.was_empty, is_empty);
        if is_empty && was_empty {
            return Err(RunError::failed("the model replied with nothing, twice"));
        }
        if is_empty {
            return Ok(Some(prompts::EMPTY_REPLY));
        }
        match faults.written_calls_in_a_row {
            0 => Ok(None),
            1 => Ok(Some(prompts::WRITTEN_CALL)),
            _ => Err(RunError::failed(format!(
                "the model wrote a tool call as text, twice, and text is never run. {TOOL_CALL_SETTINGS}"
            ))),
        }
    }

    /// If the answer doesn't fit the output schema, gives the message that asks for another.
    pub(super) fn schema_correction(&mut self) -> Result<Option<String>, RunError> {
        let Some(schema) = &self.output_schema else {
            return Ok(None);
        };
        let validator = match &mut self.validator {
            Some(validator) => validator,
            unset => unset.insert(Box::new(schema::compile(schema).map_err(RunError::failed)?)),
        };
        match schema::validate(validator, &self.answer) {
            Ok(output) => {
                self.answer = output.to_string();
                self.output = Some(output);
                Ok(None)
            }
            Err(mismatch) if self.faults.schema_corrections == MAX_SCHEMA_CORRECTIONS => Err(
                RunError::failed(format!("{}: {mismatch}", schema::NEVER_FITTED)),
            ),
            Err(mismatch) => {
                self.faults.schema_corrections += 1;
                Ok(Some(prompts::correction(&mismatch.to_string())))
            }
        }
    }

    /// Adds a turn's results. If the model keeps repeating that turn, gives a message that says so, and in the end fails.
    pub(super) fn push_results(
        &mut self,
        calls: &[ToolCall],
        results: Vec<ToolResult>,
    ) -> Result<Option<&'static str>, RunError> {
        let turn = hash_of_turn(calls, &results);
        self.push(Arc::new(Message::Results(results)));
        let faults = &mut self.faults;
        faults.repeats = if turn == faults.last_turn {
            faults.repeats + 1
        } else {
            1
        };
        faults.last_turn = turn;
        if faults.repeats >= REPEATS_BEFORE_STOPPING {
            return Err(RunError::new(
                Status::Looping,
                "it made the same calls, with the same results, five turns in a row",
            ));
        }
        Ok((faults.repeats == REPEATS_BEFORE_A_NUDGE).then_some(prompts::NUDGE))
    }
}

fn hash_of_turn(calls: &[ToolCall], results: &[ToolResult]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (call, result) in calls.iter().zip(results) {
        (&call.name, &call.arguments, &result.text, &result.images).hash(&mut hasher);
    }
    hasher.finish()
}
