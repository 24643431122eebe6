//! What a script gives for a request.

use std::time::Duration;

use depute_types::ModelErrorKind;
use serde_json::{Value, json};

use crate::{Call, Request, rules};

/// What the server does with a request.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reply {
    pub(crate) text: String,
    pub(crate) calls: Vec<Call>,
    pub(crate) echo: bool,
    pub(crate) thinks: bool,
    pub(crate) signature: Option<String>,
    pub(crate) cut_off: bool,
    pub(crate) usage: Option<TokenCounts>,
    /// The part of the input that is written to the cache.
    pub(crate) cache_write_tokens: u64,
    pub(crate) piece_chars: Option<usize>,
    pub(crate) delay: Duration,
    pub(crate) awaited_peak: usize,
    pub(crate) http: Option<(u16, String)>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) ending: Ending,
    pub(crate) error: Option<ModelErrorKind>,
    pub(crate) limit_ends_in: Option<Duration>,
    pub(crate) throttled: Option<Duration>,
    pub(crate) charged: Option<f64>,
    pub(crate) garbled: bool,
    pub(crate) failed_attempts: usize,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct TokenCounts {
    /// All input, the cached part included.
    pub(crate) input: u64,
    pub(crate) cached: u64,
    pub(crate) output: u64,
}

/// What takes the place of the events that end a reply.
#[derive(Debug, Clone, Default)]
pub(crate) enum Ending {
    #[default]
    Whole,
    /// The wire's events for a server error.
    Failed,
    /// This text, after which the stream ends.
    Broken(String),
    /// This text, sent again and again for ever.
    Endless(String),
}

impl Reply {
    /// An answer.
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// An answer that is the last turn's results, one to a line.
    pub fn echo() -> Self {
        Self {
            echo: true,
            ..Self::default()
        }
    }

    /// One tool call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// One `spawn_agent` call for each task.
    pub fn spawns(agent: &str, tasks: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let spawn = |reply: Self, task: &str| {
            reply.and_call("spawn_agent", json!({"agent": agent, "task": task}))
        };
        tasks
            .into_iter()
            .fold(Self::default(), |reply, task| spawn(reply, task.as_ref()))
    }

    /// Adds a tool call, whose arguments need not be JSON.
    pub fn and_call(mut self, name: &str, arguments: impl ToString) -> Self {
        self.calls.push(Call {
            id: String::new(),
            name: name.into(),
            arguments: arguments.to_string(),
        });
        self
    }

    /// A plain response, such as an error or a recorded stream.
    pub fn http(status: u16, body: impl ToString) -> Self {
        Self {
            http: Some((status, body.to_string())),
            ..Self::default()
        }
    }

    /// In process only: no reply, but this kind of error.
    pub fn error(kind: ModelErrorKind) -> Self {
        Self {
            error: Some(kind),
            ..Self::default()
        }
    }

    /// In process only: no reply, since a usage limit lasts for this `time`.
    pub fn usage_limit(time: Duration) -> Self {
        Self {
            limit_ends_in: Some(time),
            ..Self::default()
        }
    }

    /// In process only: it is first told to wait so many milliseconds and try again.
    pub fn throttled_ms(self, milliseconds: u64) -> Self {
        Self {
            throttled: Some(Duration::from_millis(milliseconds)),
            ..self
        }
    }

    /// In process only: so many attempts fail first, a second apart, and each is billed as this reply is.
    pub fn after_failures(self, attempts: usize) -> Self {
        Self {
            failed_attempts: attempts,
            ..self
        }
    }

    /// In process only: it states this charge, in dollars.
    pub fn charged(self, dollars: f64) -> Self {
        Self {
            charged: Some(dollars),
            ..self
        }
    }

    /// In process only: the provider says that the model garbled it.
    pub fn garbled(self) -> Self {
        Self {
            garbled: true,
            ..self
        }
    }

    /// Adds a response header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Leads with signed reasoning, which must come back, after an unchanged history.
    pub fn thinking(self) -> Self {
        Self {
            thinks: true,
            ..self
        }
    }

    /// Ends at the token limit.
    pub fn cut_off(self) -> Self {
        Self {
            cut_off: true,
            ..self
        }
    }

    /// Reports this usage, where `input` includes `cached`. Otherwise a token is four bytes.
    pub fn usage(self, input: u64, cached: u64, output: u64) -> Self {
        Self {
            usage: Some(TokenCounts {
                input,
                cached,
                output,
            }),
            ..self
        }
    }

    /// Streams its text in events of so many characters.
    pub fn in_pieces(self, chars: usize) -> Self {
        Self {
            piece_chars: Some(chars),
            ..self
        }
    }

    /// Waits so many milliseconds first.
    pub fn after_ms(self, milliseconds: u64) -> Self {
        Self {
            delay: Duration::from_millis(milliseconds),
            ..self
        }
    }

    /// A reply that never comes.
    pub fn never() -> Self {
        Self::default().after_ms(3_600_000)
    }

    /// Waits until so many requests have been in flight at once, which proves that they ran side by side.
    pub fn once_live(self, requests: usize) -> Self {
        Self {
            awaited_peak: requests,
            ..self
        }
    }

    /// Ends with a server error, and with as much of the usage as the wire then reports. In process, it is the last attempt.
    pub fn failed(self) -> Self {
        Self {
            ending: Ending::Failed,
            ..self
        }
    }

    /// Sends `tail` in place of the events that end the reply, and closes.
    pub fn broken(self, tail: &str) -> Self {
        Self {
            ending: Ending::Broken(tail.into()),
            ..self
        }
    }

    /// Sends `filler` for ever, in place of the events that end the reply. In process, it reports its usage and never ends.
    pub fn endless(self, filler: &str) -> Self {
        Self {
            ending: Ending::Endless(filler.into()),
            ..self
        }
    }

    /// Fills in what depends on the request, and returns the usage.
    pub(crate) fn fill_in(&mut self, request: &Request) -> TokenCounts {
        if self.echo {
            let results = request.last_results();
            let texts: Vec<&str> = results.iter().map(|result| result.text.as_str()).collect();
            self.text = texts.join("\n");
        }
        self.signature = self
            .thinks
            .then(|| rules::signature(request, &request.steps));
        let id_prefix = if self.thinks {
            format!("{}{}", rules::SIGNED, request.model.len())
        } else {
            "call".into()
        };
        for (index, call) in self.calls.iter_mut().enumerate() {
            call.id = format!("{id_prefix}_{}_{index}", request.turn());
        }
        let output_bytes = self.text.len()
            + self
                .calls
                .iter()
                .map(|call| call.arguments.len())
                .sum::<usize>();
        self.usage.unwrap_or(TokenCounts {
            input: request.text.len() as u64 / 4,
            cached: 0,
            output: output_bytes as u64 / 4 + 1,
        })
    }

    pub(crate) fn fails(&self) -> bool {
        matches!(self.ending, Ending::Failed)
    }

    pub(crate) fn pieces(&self) -> Vec<String> {
        let chars: Vec<_> = self.text.chars().collect();
        chars
            .chunks(self.piece_chars.unwrap_or(chars.len().div_ceil(2)).max(1))
            .map(String::from_iter)
            .collect()
    }
}
