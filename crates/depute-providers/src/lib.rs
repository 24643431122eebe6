#![doc = include_str!("../README.md")]

mod body;
mod credential;
mod endpoint;
mod failure;
mod http;
mod limiter;
mod local;
mod mends;
mod opening;
mod providers;
mod sign_in;
mod stream;
mod transport;
mod warming;
mod wire;

pub use credential::Credential;
pub use providers::Providers;
pub use sign_in::{ChatGptTokens, HeldTokens, Registration, SignInError, TokenStore};
