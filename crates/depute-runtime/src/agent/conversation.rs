//! An agent's messages, their size, and what each reply amounts to. It does no I/O.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use depute_types::{
    Message, Reply, Request, Status, Stop, ToolCall, ToolResult, ToolSpec, Transcript,
};
use serde_json::Value;

use super::{
    tokens::{message_tokens, tokens},
    written_call::{self, TOOL_CALL_SETTINGS},
};
use crate::{ending::Ending, prompts, schema};

const MAX_CUT_OFFS_IN_A_ROW: u32 = 3;
const MAX_CORRECTIONS: u32 = 3;
const REPEATS_FOR_A_NUDGE: u32 = 3;
const REPEATS_FOR_THE_END: u32 = 5;

#[derive(Default)]
pub(super) struct Conversation {
    system: String,
    tools: Arc<[ToolSpec]>,
    schema: Option<Value>,
    /// Compiled for the first answer, and kept for the corrections.
    validator: Option<Box<jsonschema::Validator>>,
    /// With any later prompts. It outlasts every summary.
    task: String,
    messages: Vec<Arc<Message>>,
    /// The whole request: the provider's last count, plus estimates for what came since.
    tokens: u64,
    turns: u32,
    answer: String,
    output: Option<Value>,
    faults: Faults,
}

/// What has gone wrong lately.
#[derive(Default)]
struct Faults {
    cut_offs: u32,
    was_empty: bool,
    /// How many whole replies in a row were a tool call written as text.
    written_calls: u32,
    corrections: u32,
    /// The last turn's calls and results, and how many turns in a row had them.
    repeated: (u64, u32),
}

impl Conversation {
    /// Before any request, for an agent whose servers have told it their tools.
    pub(super) fn offer(&mut self, tools: Arc<[ToolSpec]>) {
        self.tokens = (self.tokens + tool_tokens(&tools)).saturating_sub(tool_tokens(&self.tools));
        self.tools = tools;
    }

    pub(super) fn new(system: String, tools: Arc<[ToolSpec]>, schema: Option<Value>) -> Self {
        let mut conversation = Self {
            system,
            tools,
            schema,
            ..Self::default()
        };
        conversation.clear();
        conversation
    }

    pub(super) fn begin(&mut self, task: String) {
        self.push(Message::User(task.clone()));
        self.task = task;
    }

    /// Takes a record's messages. An answer to an earlier prompt is none to a further one.
    pub(super) fn recall(&mut self, record: &mut Transcript, prompt: Option<&str>) {
        record
            .messages
            .drain(..)
            .skip(record.history_start)
            .for_each(|message| drop(self.push(message)));
        (self.task, self.turns) = (std::mem::take(&mut record.brief.task), record.turns);
        match prompt {
            Some(prompt) => self.task.extend(["\n\n", prompt]),
            None => self.answer = std::mem::take(&mut record.own.answer),
        }
    }

    pub(super) fn task(&self) -> &str {
        &self.task
    }

    /// Whether the last message is the task or a later prompt, and not a word of the runtime's.
    pub(super) fn ends_in_prompt(&self) -> bool {
        matches!(self.messages.last().map(|it| &**it), Some(Message::User(text)) if self.task.ends_with(text))
    }

    pub(super) fn messages(&self) -> &[Arc<Message>] {
        &self.messages
    }

    pub(super) fn tokens(&self) -> u64 {
        self.tokens
    }

    pub(super) fn turns(&self) -> u32 {
        self.turns
    }

    /// Sets the answer of a turn in which the agent itself says nothing.
    pub(super) fn pass_on(&mut self, answer: String) {
        self.answer = answer;
    }

    /// The latest text, and its JSON if that fitted a schema.
    pub(super) fn answer(&self) -> (String, Option<Value>) {
        (self.answer.clone(), self.output.clone())
    }

    pub(super) fn request(&self) -> Request<'_> {
        let mut request = Request::new(&self.system, &self.messages);
        request.tools = &self.tools;
        request
    }

    pub(super) fn push(&mut self, message: impl Into<Arc<Message>>) -> Arc<Message> {
        let message = message.into();
        self.tokens = self.tokens.saturating_add(message_tokens(&message));
        self.messages.push(message.clone());
        message
    }

    /// Leaves no message, for a summary to take their place.
    pub(super) fn clear(&mut self) {
        (self.messages, self.tokens) =
            (Vec::new(), tokens(&self.system) + tool_tokens(&self.tools));
    }

    /// Counts a reply as a turn, whatever comes of it.
    pub(super) fn count(&mut self, reply: &Reply) {
        self.turns += 1;
        if reply.usage.input_tokens > 0 {
            self.tokens = reply.usage.input_tokens;
        }
        let is_written_call = self.is_written_call(reply);
        let counts = is_written_call && reply.stop != Stop::CutOff;
        self.faults.written_calls = if counts {
            self.faults.written_calls + 1
        } else {
            0
        };
        if !reply.message.text.trim().is_empty() && !is_written_call {
            self.answer.clone_from(&reply.message.text);
        }
    }

    /// An answer that fits its schema is an answer, whatever it looks like.
    fn is_written_call(&self, reply: &Reply) -> bool {
        let text = &reply.message.text;
        let fits = |schema| {
            schema::compile(schema).is_ok_and(|validator| schema::judge(&validator, text).is_ok())
        };
        reply.message.calls.is_empty()
            && written_call::is_in(text, &self.tools)
            && !self.schema.as_ref().is_some_and(fits)
    }

    /// Brings into the answer any report that its last words only point to.
    pub(super) fn gather_answer(&mut self) {
        let whole = Message::answer_with_report(&self.messages).filter(|_| self.schema.is_none());
        // Without an answer, the last reply was to an earlier prompt.
        if let Some(whole) = whole.filter(|_| !self.answer.is_empty()) {
            self.answer = whole;
        }
    }

    /// What to tell the model if its reply doesn't count.
    pub(super) fn objection(&mut self, reply: &Reply) -> Result<Option<&'static str>, Ending> {
        let is_cut_off = reply.stop == Stop::CutOff;
        let is_empty =
            !is_cut_off && reply.message.text.trim().is_empty() && reply.message.calls.is_empty();
        let was_empty = std::mem::replace(&mut self.faults.was_empty, is_empty);
        self.faults.cut_offs = if is_cut_off {
            self.faults.cut_offs + 1
        } else {
            0
        };
        match &reply.stop {
            Stop::Refused(reason) => Err(Ending::failed(format!(
                "the provider stopped the reply: {reason}"
            ))),
            _ if self.faults.cut_offs > MAX_CUT_OFFS_IN_A_ROW => Err(Ending::failed(
                "its replies keep being cut off at the model's output limit",
            )),
            _ if is_cut_off => Ok(Some(prompts::CUT_OFF)),
            _ if self.faults.written_calls > 1 => Err(Ending::failed(format!(
                "the model wrote a tool call as text, twice, and text is never run. {TOOL_CALL_SETTINGS}"
            ))),
            _ if self.faults.written_calls == 1 => Ok(Some(prompts::WRITTEN_CALL)),
            _ if is_empty && was_empty => {
                Err(Ending::failed("the model replied with nothing, twice"))
            }
            _ => Ok(is_empty.then_some(prompts::EMPTY_REPLY)),
        }
    }

    /// What to tell the model if its answer doesn't fit its schema.
    pub(super) fn correction(&mut self) -> Result<Option<String>, Ending> {
        let validator = match (&self.schema, &mut self.validator) {
            (None, _) => return Ok(None),
            (_, Some(validator)) => validator,
            (Some(schema), unset) => {
                unset.insert(schema::compile(schema).map_err(Ending::failed)?.into())
            }
        };
        match schema::judge(validator, &self.answer) {
            Ok(output) => {
                (self.answer, self.output) = (output.to_string(), Some(output));
                Ok(None)
            }
            Err(faults) if self.faults.corrections == MAX_CORRECTIONS => Err(Ending::failed(
                format!("its answer doesn't fit the schema: {faults}"),
            )),
            Err(faults) => {
                self.faults.corrections += 1;
                Ok(Some(prompts::correction(&faults)))
            }
        }
    }

    /// Adds a turn's results, and gives what to tell a model that is going round in circles.
    pub(super) fn add_results(
        &mut self,
        calls: &[ToolCall],
        results: Vec<ToolResult>,
    ) -> Result<Option<&'static str>, Ending> {
        let mut hasher = DefaultHasher::new();
        for (call, result) in calls.iter().zip(&results) {
            (
                &call.name,
                &call.arguments,
                &result.text,
                result.image.as_ref().map(|image| &image.base64),
            )
                .hash(&mut hasher);
        }
        self.push(Message::Results(results));
        let (turn, (last, times)) = (hasher.finish(), self.faults.repeated);
        self.faults.repeated = (turn, if turn == last { times + 1 } else { 1 });
        match self.faults.repeated.1 {
            REPEATS_FOR_THE_END.. => Err(Ending::new(
                Status::Looping,
                "it made the same calls, with the same results, five turns in a row",
            )),
            times => Ok((times == REPEATS_FOR_A_NUDGE).then_some(prompts::NUDGE)),
        }
    }
}

fn tool_tokens(tools: &[ToolSpec]) -> u64 {
    tools
        .iter()
        .map(|tool| tokens(&tool.description) + tokens(&tool.parameters.to_string()))
        .sum()
}
