//! Counts of tokens, and their cost.

use std::ops::AddAssign;

use serde::Serialize;

/// Tokens used, and what they cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// All output, thinking included.
    pub output_tokens: u64,
    /// US dollars, or `None` if any part had no known price.
    pub cost_usd: Option<f64>,
    /// The part of the input that was read from the prompt cache.
    pub cache_read_tokens: u64,
    /// The part of the input that was written to the prompt cache.
    pub cache_write_tokens: u64,
    /// The part of the output that was thinking, where the provider says.
    pub reasoning_tokens: u64,
}

impl Usage {
    /// A usage of these tokens, with a cost of zero.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens,
            output_tokens,
            cost_usd: Some(0.0),
            cache_read_tokens: 0,
            cache_write_tokens: 0,
            reasoning_tokens: 0,
        }
    }

    /// The percentage of the input that came from the cache, or `None` if there was no input.
    pub fn cached_percent(&self) -> Option<u64> {
        self.cache_read_tokens
            .min(self.input_tokens)
            .saturating_mul(100)
            .checked_div(self.input_tokens)
    }

    /// Input and output together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        for part in parts {
            total += part;
        }
        total
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        // The counts come from a server, so they may be anything.
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self
            .cache_read_tokens
            .saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self
            .cache_write_tokens
            .saturating_add(other.cache_write_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
        self.cost_usd = match (self.cost_usd, other.cost_usd) {
            (Some(ours), Some(theirs)) => Some(ours + theirs),
            _ => None,
        };
    }
}
