#![doc = include_str!("../README.md")]

mod engine;
mod machine;
mod meta;
mod run;
mod source;

pub use engine::QuickJs;
