#![doc = include_str!("../README.md")]

mod callback;
mod client;
mod errors;

#[doc(hidden)]
pub use self::{
    callback::Callback,
    client::{client, client_for_keys, is_loopback, web_address},
    errors::{root_cause, without_secrets},
};
