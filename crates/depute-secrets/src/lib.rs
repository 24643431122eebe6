#![doc = include_str!("../README.md")]

mod addresses;
mod assignments;
mod files;
mod key_blocks;
mod known;
mod masker;
mod names;
mod values;

pub use files::{SecretFiles, is_file_of_secrets};
pub use masker::{Masker, mask_in};
