#![doc = include_str!("../README.md")]

mod address;
mod catalog;
mod ids;
mod models;
mod provider;
mod thinking;

pub use address::MissingVariable;
pub use catalog::{Catalog, UnknownProvider};
pub use provider::{Flow, LocalServer, Provider, SignIn};
