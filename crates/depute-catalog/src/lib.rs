#![doc = include_str!("../README.md")]

mod catalog;
mod ids;
mod provider;
mod thinking;

pub use catalog::{Catalog, UnknownProvider};
pub use provider::{Flow, Provider, SignIn};
