//! When an agent worked, and when it waited.

use std::time::{Duration, SystemTime};

/// A stretch of time in which an agent either worked or waited.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Period {
    /// When it began.
    pub start: SystemTime,
    /// When it ended. For one that is still open, this is the agent's latest sign of life.
    pub end: SystemTime,
    /// What the agent waited for, as a [`WaitCause`](crate::WaitCause) displays it. It is `None` if the agent worked.
    pub wait: Option<String>,
}

impl Period {
    /// How long it lasted.
    pub fn duration(&self) -> Duration {
        self.end.duration_since(self.start).unwrap_or_default()
    }
}

/// The periods of one agent, in order. The time between its ending and a later resume belongs to none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Periods {
    periods: Vec<Period>,
    /// Whether the last period has yet to end.
    is_open: bool,
}

impl Periods {
    /// Notes that the agent starts or is resumed. If it was killed before, that period ends with its last sign of life.
    pub fn begin(&mut self, at: SystemTime) {
        self.push(at, None);
    }

    /// Notes that the agent begins to `wait`, or with `None` to work again. An agent that has ended does neither.
    pub fn switch(&mut self, at: SystemTime, wait: Option<String>) {
        if self.is_open {
            self.extend(at);
            self.push(at, wait);
        }
    }

    /// Notes a sign of life, unless the agent has ended.
    pub fn extend(&mut self, at: SystemTime) {
        if self.is_open
            && let Some(last) = self.periods.last_mut()
        {
            last.end = at;
        }
    }

    /// Notes that the agent ends.
    pub fn finish(&mut self, at: SystemTime) {
        self.extend(at);
        self.is_open = false;
    }

    fn push(&mut self, at: SystemTime, wait: Option<String>) {
        self.periods.push(Period {
            start: at,
            end: at,
            wait,
        });
        self.is_open = true;
    }

    /// Every period.
    pub fn all(&self) -> &[Period] {
        &self.periods
    }

    /// How long the agent has worked in all.
    pub fn worked(&self) -> Duration {
        let working = self.periods.iter().filter(|period| period.wait.is_none());
        working.map(Period::duration).sum()
    }

    /// How long the agent has waited in all.
    pub fn waited(&self) -> Duration {
        let waiting = self.periods.iter().filter(|period| period.wait.is_some());
        waiting.map(Period::duration).sum()
    }

    /// How long the agent has [waited](Self::waited), unless that rounds to 0.0 seconds.
    pub fn notable_wait(&self) -> Option<Duration> {
        Some(self.waited()).filter(|waited| *waited >= Duration::from_millis(50))
    }
}
