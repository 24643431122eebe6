#![doc = include_str!("../README.md")]

mod body;
mod credential;
mod failure;
mod http;
mod limiter;
mod providers;
mod stream;
mod transport;
mod wire;

pub use credential::Credential;
pub use providers::Providers;
