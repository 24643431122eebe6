//! An agent's requests to its model, and what they cost.

mod client;
mod meter;
pub(crate) mod tokens;
mod usage_limit;

pub(crate) use self::client::{ModelClient, ReplyError, Visibility, require_price};
