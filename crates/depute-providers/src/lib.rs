#![doc = include_str!("../README.md")]

mod body;
mod classify;
mod credential;
mod custom_headers;
mod endpoint;
mod failure;
mod faulty_images;
mod fixups;
mod http;
mod limiter;
mod local;
mod preamble;
mod providers;
mod sign_in;
mod stream;
mod transport;
mod warming;
mod wire;

pub use credential::Credential;
pub use providers::Providers;
pub use sign_in::{ChatGptTokens, HeldTokens, Registration, SignInError, TokenStore};
