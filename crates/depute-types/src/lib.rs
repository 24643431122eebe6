#![doc = include_str!("../README.md")]

pub mod model;
pub mod record;
pub mod rights;
pub mod run;
pub mod script;
pub mod tool;

pub use futures_core::future::BoxFuture;

pub use self::{model::*, record::*, rights::*, run::*, script::*, tool::*};
