//! The [`Model`] trait, with its requests, replies and errors.

use std::{sync::Arc, time::Duration};

use crate::{
    AssistantMessage, Bill, BoxFuture, Limits, Message, ModelSpec, ThinkingLevel, ToolSpec, Usage,
};

/// Where models come from.
pub trait ModelSource: Send + Sync {
    /// Prepares to call a model for one agent's conversation. This sends nothing, and fails if the model can't be
    /// called, as when there is no key.
    fn open(&self, spec: &ModelSpec) -> Result<Box<dyn Model>, ModelError>;
}

/// A model, opened for one conversation. It may cache the messages that it has already encoded.
pub trait Model: Send + Sync {
    /// Gets one whole reply, after any retries. Dropping the future abandons the request.
    ///
    /// A model that may be billed for an attempt without a reply keeps an [`OpenBill`](crate::OpenBill) for each.
    /// One that retries awaits [`Request::admit_retry`] before each retry.
    fn reply<'a>(&'a mut self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ModelError>>;

    /// The window in tokens, where the server itself says what it is. `request` is the one about to be made,
    /// and serves only for its timeout and its progress.
    fn served_window<'a>(
        &'a mut self,
        request: Request<'a>,
    ) -> BoxFuture<'a, Result<Option<u32>, ModelError>> {
        let _ = request;
        Box::pin(std::future::ready(Ok(None)))
    }
}

/// What a model is asked.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// An id that stays the same through a conversation, for the provider's cache and routing.
    pub conversation: &'a str,
    /// A key for the provider's cache to use in place of `conversation`, shared by conversations that start alike.
    pub cache_key: Option<&'a str>,
    /// The system prompt.
    pub system: &'a str,
    /// The tools on offer.
    pub tools: &'a [ToolSpec],
    /// Whether the provider is to search the web, in place of any tools.
    pub searches: bool,
    /// The history, which starts with a user message.
    pub messages: &'a [Arc<Message>],
    /// Whether a person waits on this conversation's user messages, and not a program. Some plans bill by that.
    pub is_prompted_by_person: bool,
    /// The thinking level, which is one of those in the model's spec.
    pub thinking: Option<ThinkingLevel>,
    /// The sampling temperature. A model that [takes none](ModelSpec::takes_temperature) isn't sent it.
    pub temperature: Option<f64>,
    /// A limit on the reply, thinking included, below the model's own.
    pub max_output_tokens: Option<u32>,
    /// How long the server may be silent before the request is sent again.
    pub stall_timeout: Duration,
    /// Receives the request's progress.
    pub progress: &'a (dyn Fn(Progress<'_>) + Send + Sync),
    /// Decides whether a failed attempt may be retried. Without a gate, it always may.
    pub retry_gate: Option<&'a dyn RetryGate>,
}

/// Holds a request's retries to a budget.
pub trait RetryGate: Send + Sync {
    /// Returns when another attempt may go out, or else with the error that ends the request.
    fn admit(&self) -> BoxFuture<'_, Result<(), ModelError>>;
}

impl<'a> Request<'a> {
    /// A request without tools, thinking level or output limit.
    pub fn new(system: &'a str, messages: &'a [Arc<Message>]) -> Self {
        Self {
            conversation: "depute",
            cache_key: None,
            system,
            tools: &[],
            searches: false,
            messages,
            is_prompted_by_person: true,
            thinking: None,
            temperature: None,
            max_output_tokens: None,
            stall_timeout: Limits::default().stall_timeout,
            progress: &|_| {},
            retry_gate: None,
        }
    }

    /// Asks the [gate](Self::retry_gate) whether to retry. The gate may wait for other requests to end, so the
    /// caller must hold nothing that they need.
    pub async fn admit_retry(&self) -> Result<(), ModelError> {
        match self.retry_gate {
            Some(gate) => gate.admit().await,
            None => Ok(()),
        }
    }
}

/// The progress of a request that has no reply yet.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// The request is waiting for this reason, and for this long if that is known.
    Waiting(&'a str, Option<Duration>),
    /// An attempt starts. Discard any text from an earlier attempt.
    Sending,
    /// More of the reply's text arrived.
    Text(&'a str),
    /// More output arrived that is billed, but is no part of the text: thinking, or a call's arguments.
    OtherOutput(&'a str),
    /// The request continues, but not quite as it was asked.
    Warning(&'a str),
    /// An attempt failed or was abandoned, after the provider had reported this much. No reply's usage includes it.
    Unanswered(Bill),
}

/// A model's whole reply.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// What the model said.
    pub message: AssistantMessage,
    /// Why the model stopped.
    pub stop: Stop,
    /// The tokens used. The runtime prices them.
    pub usage: Usage,
    /// What the provider says that it charged, in US dollars. It outranks any price.
    pub charged_usd: Option<f64>,
    /// How many times the provider searched the web.
    pub searches: u64,
    /// The address and title of each page that the reply cites.
    pub sources: Vec<(String, String)>,
}

impl Reply {
    /// A reply that the model [finished](Stop::Finished).
    pub fn new(message: AssistantMessage, usage: Usage) -> Self {
        Self {
            message,
            stop: Stop::Finished,
            usage,
            charged_usd: None,
            searches: 0,
            sources: Vec::new(),
        }
    }

    /// What the provider reported of the attempt that gave this reply.
    pub fn bill(&self) -> Bill {
        Bill {
            usage: self.usage,
            charged_usd: self.charged_usd,
            searches: self.searches,
        }
    }

    /// The usage with its cost: what the provider charged if it says, or else the model's price.
    pub fn priced_usage(&self, spec: &ModelSpec) -> Usage {
        self.bill().priced_usage(spec)
    }
}

/// Why a model stopped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    /// The model finished its answer, or wants its tools run.
    Finished,
    /// The reply reached a token limit.
    CutOff,
    /// The reply is malformed in this way. Asking again may help.
    Garbled(String),
    /// The provider stopped the model for this reason, such as a content filter.
    Refused(String),
    /// The provider paused a search, and resumes it if it is sent this reply as the last message.
    Paused,
}

/// Why a model gave no reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    kind: ModelErrorKind,
    message: String,
    ends_in: Option<Duration>,
}

impl ModelError {
    /// An error whose message names the cause and the fix.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            ends_in: None,
        }
    }

    /// This error, as that of a usage limit which is over after `time`.
    #[must_use]
    pub fn ending_in(mut self, time: Duration) -> Self {
        self.ends_in = Some(time);
        self
    }

    /// How long the usage limit lasts that caused this error, if the provider has said so.
    pub fn ends_in(&self) -> Option<Duration> {
        self.ends_in
    }

    /// The kind of fault.
    pub fn kind(&self) -> ModelErrorKind {
        self.kind
    }
}

/// The faults that callers treat differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelErrorKind {
    /// The provider doesn't know the model, or has retired it.
    UnknownModel,
    /// The request doesn't fit the model's window.
    Overflow,
    /// The key is missing or was rejected.
    Credentials,
    /// The account's quota or credit is spent.
    Quota,
    /// Every attempt failed.
    RetriesSpent,
    /// Any other fault that another attempt wouldn't fix.
    Rejected,
}
