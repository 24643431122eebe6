use std::{
    num::{NonZeroU32, NonZeroU64},
    time::Duration,
};

use serde::{Deserialize, Deserializer, de::Error};

/// The user's bounds on a run. An agent file can lower them, and never raise them.
///
/// It is read with times in seconds, and with defaults for what is missing.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// A sub-agent's ordinary turns, after which it gets one more to report.
    #[serde(deserialize_with = "count")]
    pub max_turns: u32,
    /// A sub-agent's time, less time queued or awaiting approval.
    #[serde(deserialize_with = "seconds")]
    pub timeout: Duration,
    /// Sub-agents that run at once.
    #[serde(deserialize_with = "count")]
    pub max_parallel: u32,
    /// Sub-agents in a run. The default is 256, and 1,000 for a workflow.
    pub max_spawns: Option<u32>,
    /// How many levels of sub-agents there may be. With 1, a sub-agent never delegates.
    #[serde(deserialize_with = "count")]
    pub max_depth: u32,
    /// How long a server may be silent before the request is sent again.
    #[serde(deserialize_with = "seconds")]
    pub stall_timeout: Duration,
    /// How long a request may wait for a provider's usage limit to end.
    #[serde(deserialize_with = "some_seconds")]
    pub max_wait: Option<Duration>,
    /// Commands that run at once. The default is twice the cores.
    pub max_commands: Option<NonZeroU32>,
    /// Input and output tokens of the whole tree.
    pub max_tokens: Option<NonZeroU64>,
    /// US dollars for the whole tree.
    #[serde(deserialize_with = "dollars")]
    pub max_cost: Option<f64>,
}

impl Limits {
    /// [`max_spawns`](Self::max_spawns), or its default for `spawn_agent`.
    pub fn spawns_of_an_agent(&self) -> u32 {
        self.max_spawns.unwrap_or(256)
    }

    /// [`max_spawns`](Self::max_spawns), or its default for a workflow.
    pub fn spawns_of_a_workflow(&self) -> u32 {
        self.max_spawns.unwrap_or(1000)
    }

    /// [`max_commands`](Self::max_commands), or its default.
    pub fn commands_at_once(&self) -> NonZeroU32 {
        let twice_the_cores = || {
            NonZeroU32::new(
                u32::try_from(std::thread::available_parallelism().ok()?.get() * 2).ok()?,
            )
        };
        self.max_commands
            .or_else(twice_the_cores)
            .unwrap_or(NonZeroU32::MIN)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_turns: 50,
            timeout: Duration::from_secs(1800),
            max_parallel: 64,
            max_spawns: None,
            max_depth: 1,
            stall_timeout: Duration::from_secs(300),
            max_wait: None,
            max_commands: None,
            max_tokens: None,
            max_cost: None,
        }
    }
}

fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    NonZeroU32::deserialize(deserializer)
        .map(u32::from)
        .map_err(|_| D::Error::custom("write a whole number above zero"))
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let time = f64::deserialize(deserializer)
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or_else(|| D::Error::custom("write a number of seconds above zero"))
}

fn some_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    seconds(deserializer).map(Some)
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let amount = f64::deserialize(deserializer)
        .ok()
        .filter(|amount| *amount > 0.0);
    amount
        .map(Some)
        .ok_or_else(|| D::Error::custom("write a number of dollars above zero"))
}
