#![doc = include_str!("../README.md")]

mod address;
mod cache;
mod code_block;
mod download;
mod error;
mod html;
mod table;
mod text;
mod tidy;
mod tool;
mod tree;

pub use tool::WebFetch;
