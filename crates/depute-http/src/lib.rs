#![doc = include_str!("../README.md")]

mod callback;
mod client;
mod errors;

pub use callback::{Callback, CallbackError};
pub use client::{ClientOptions, authenticated_client, is_loopback, parse_http_url};
pub use errors::{redact_secrets, root_cause};
