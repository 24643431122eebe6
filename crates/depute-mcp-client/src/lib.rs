#![doc = include_str!("../README.md")]

mod call;
mod client;
mod connection;
mod error;
mod garbled;
mod member;
mod process;
mod remote;
mod result;
mod schema;
mod server;
mod sign_in;
mod sign_in_store;

pub use connection::Endpoint;
pub use error::Error;
pub use process::Program;
pub use remote::Remote;
pub use server::{Listed, Server};
pub use sign_in_store::SignInStore;
