#![doc = include_str!("../README.md")]

mod address;
mod cache;
mod download;
mod html;
mod text;
mod tool;

pub use tool::WebFetch;
