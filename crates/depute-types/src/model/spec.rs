//! A model's limits, prices and quirks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{ModelRef, ThinkingLevel, Usage, Wire};

/// All that an adapter or a limit needs to know of a model, so that nothing matches on its name.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ModelSpec {
    /// Which model this is.
    pub model: ModelRef,
    /// The protocol on which the model is called.
    pub wire: Wire,
    /// How many tokens a request may hold.
    pub context_window: u32,
    /// How many tokens a reply may hold, where that is known.
    pub max_output: Option<u32>,
    /// Whether the model takes images.
    pub images: bool,
    /// Whether the model is known to be a reasoning model.
    pub reasons: bool,
    /// The model's thinking levels, and how each is asked for.
    pub thinking: BTreeMap<ThinkingLevel, Thinking>,
    /// What the model costs, if that is known.
    pub price: Option<Price>,
    /// Where the model departs from its wire's usual form.
    pub quirks: BTreeSet<Quirk>,
    /// The provider's own web search, if it has one.
    pub search: Option<HostedSearch>,
}

/// What a provider charges for searching the web, beside the tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostedSearch {
    /// US dollars for a thousand searches.
    pub price: f64,
    /// Whether the price is for a thousand requests instead, however often each searches.
    #[serde(default)]
    pub by_request: bool,
}

impl HostedSearch {
    /// How often one request may search, where the wire can say so.
    pub const MAX_USES: u64 = 5;

    /// What one request's searches cost.
    pub fn cost(&self, searches: u64) -> f64 {
        let billed = if self.by_request {
            searches.min(1)
        } else {
            searches
        };
        self.price / 1000.0 * billed as f64
    }
}

impl ModelSpec {
    /// A model of which nothing is known: text only, no thinking levels and no price.
    pub fn new(model: ModelRef, wire: Wire) -> Self {
        Self {
            model,
            wire,
            context_window: 128_000,
            max_output: None,
            images: false,
            reasons: false,
            thinking: BTreeMap::new(),
            price: None,
            quirks: BTreeSet::new(),
            search: None,
        }
    }

    /// Whether a request at this level may set a temperature, as far as is known without asking.
    pub fn takes_temperature(&self, level: Option<ThinkingLevel>) -> bool {
        if self.quirks.contains(&Quirk::NoTemperature) {
            return false;
        }
        match self.wire {
            Wire::Messages => {
                self.thinking_tokens(level) == 0 && !self.quirks.contains(&Quirk::Vertex)
            }
            Wire::Responses => !self.reasons,
            Wire::Chat | Wire::Gemini => true,
        }
    }

    /// The output to allow for thinking at this level.
    pub fn thinking_tokens(&self, level: Option<ThinkingLevel>) -> u32 {
        level
            .and_then(|level| self.thinking.get(&level))
            .map_or(0, |thinking| thinking.tokens)
    }
}

/// How one thinking level is asked for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Thinking {
    /// The fields to merge into the request's body.
    pub fields: Map<String, Value>,
    /// The output tokens to allow for thinking at this level.
    pub tokens: u32,
}

/// A departure from a wire's usual form.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quirk {
    /// The endpoint refuses a limit on output tokens.
    NoOutputLimit,
    /// Chat: the limit is called `max_completion_tokens`.
    MaxCompletionTokens,
    /// Chat: the prompt cache must be asked for, with `cache_control`.
    CacheControl,
    /// Chat: reasoning goes back as `reasoning_content`, whatever it arrived as.
    ReasoningContent,
    /// Chat: every assistant message needs `reasoning_content`, even if empty.
    AlwaysReasoningContent,
    /// Gemini before 3: no call ids or signatures, and no images inside results.
    EarlyGemini,
    /// Chat: `usage.cost` is what the request was charged.
    StatesCost,
    /// Messages and Gemini, as Vertex AI serves them: the model is in the path, and the version in the body.
    Vertex,
    /// The model refuses a temperature.
    NoTemperature,
    /// The model caches no prefix of fewer than 4,096 tokens, where most take 1,024.
    LongCachePrefix,
    /// Responses: the cache is written only at breakpoints, so a shared prefix must be marked.
    CacheBreakpoints,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// Input that the cache had no part in.
    pub input: f64,
    /// Output, thinking included.
    pub output: f64,
    /// Input read from the cache; without a price, as other input.
    pub cache_read: Option<f64>,
    /// Input written to the cache; without a price, as other input.
    pub cache_write: Option<f64>,
    /// Higher prices for a long request.
    pub surcharge: Option<Surcharge>,
}

/// Factors on all of a request's tokens once its input passes a size.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Surcharge {
    /// The number of input tokens above which the factors apply.
    pub above: u64,
    /// The factor on input.
    pub input: f64,
    /// The factor on output.
    pub output: f64,
}

impl Price {
    /// This price, with each of its parts multiplied by `factor`.
    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self {
            input: self.input * factor,
            output: self.output * factor,
            cache_read: self.cache_read.map(|price| price * factor),
            cache_write: self.cache_write.map(|price| price * factor),
            ..self
        }
    }

    /// What one request cost, in US dollars.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let read = usage.cache_read_tokens;
        let written = usage.cache_write_tokens;
        let fresh = usage
            .input_tokens
            .saturating_sub(read)
            .saturating_sub(written);
        let mut input = fresh as f64 * self.input
            + read as f64 * self.cache_read.unwrap_or(self.input)
            + written as f64 * self.cache_write.unwrap_or(self.input);
        let mut output = usage.output_tokens as f64 * self.output;
        if let Some(surcharge) = self.surcharge
            && usage.input_tokens > surcharge.above
        {
            input *= surcharge.input;
            output *= surcharge.output;
        }
        (input + output) / 1e6
    }
}
