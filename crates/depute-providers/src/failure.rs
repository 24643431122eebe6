//! Why one attempt at a request failed, and what can be done about it.

use std::{error::Error, time::Duration};

use depute_types::ModelErrorKind;
use serde_json::Value;

/// Whether a failed request is worth sending again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// Another attempt may work.
    Transient,
    /// Another attempt may work, if fewer requests are in flight.
    Throttled,
    /// The same request would fail again.
    Permanent(ModelErrorKind),
}

/// An optional part of a request that probably made the server reject it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RejectedPart {
    /// The request sets a thinking level, and the model can't think.
    ThinkingLevel,
    /// The request turns thinking off, and the model always thinks.
    ThinkingOff,
    /// The history has signed thinking that no longer matches what precedes it.
    EarlierThinking,
    /// One or more of the images in the history.
    Images,
    /// The mark at the end of the prefix that is to be cached.
    CacheBreakpoint,
    /// The history has two user turns in a row, and the chat template wants them to alternate.
    ConsecutiveUserTurns,
    /// The sampling temperature.
    Temperature,
}

/// The error of one attempt.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(crate) class: Class,
    /// Until it is redacted, this may hold anything that the server said, keys included.
    pub(crate) message: String,
    /// How long the server asks us to wait.
    pub(crate) retry_after: Option<Duration>,
    /// The HTTP status, if a response came.
    pub(crate) status: Option<u16>,
    pub(crate) rejected_part: Option<RejectedPart>,
    /// What the user can do, in place of the usual advice for the class.
    pub(crate) advice: Option<String>,
    /// Whether an open connection was closed or reset.
    pub(crate) is_hang_up: bool,
    /// The error as the server sent it, if it was classified by that. It is never shown.
    pub(crate) body: Option<Box<Value>>,
}

impl Failure {
    pub(crate) fn new(class: Class, message: impl Into<String>) -> Self {
        Self {
            class,
            message: message.into(),
            retry_after: None,
            status: None,
            rejected_part: None,
            advice: None,
            is_hang_up: false,
            body: None,
        }
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(Class::Transient, message)
    }

    pub(crate) fn rejected(message: impl Into<String>) -> Self {
        Self::new(Class::Permanent(ModelErrorKind::Rejected), message)
    }

    pub(crate) fn bad_credentials(message: impl Into<String>) -> Self {
        Self::new(Class::Permanent(ModelErrorKind::Credentials), message)
    }

    /// The server sent nothing for the length of `silence`.
    pub(crate) fn stalled(silence: Duration) -> Self {
        let seconds = silence.as_secs_f64();
        Self::transient(format!("the server was silent for {seconds} s"))
    }

    /// The connection couldn't be made, or broke.
    pub(crate) fn connection(error: &(dyn Error + 'static)) -> Self {
        let cause = depute_http::root_cause(error).to_string();
        let message = format!("the connection failed: {cause}");
        // The TLS library's error reaches us only as text.
        if cause.contains("invalid peer certificate") {
            let fix = if cfg!(target_os = "macos") {
                "add that authority's to the Keychain"
            } else {
                "set SSL_CERT_FILE to a PEM file that holds that authority's"
            };
            return Self::rejected(message).with_advice(format!(
                "If a proxy or a private authority signs this server's certificate, {fix}"
            ));
        }
        let lower_case = cause.to_lowercase();
        let signs = [
            "connection closed",
            "connection reset",
            "broken pipe",
            "close_notify",
        ];
        Self {
            is_hang_up: signs.iter().any(|sign| lower_case.contains(sign)),
            ..Self::transient(message)
        }
    }

    pub(crate) fn with_advice(mut self, advice: impl Into<String>) -> Self {
        self.advice = Some(advice.into());
        self
    }
}
