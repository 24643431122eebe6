#![doc = include_str!("../README.md")]

mod addresses;
mod assignments;
mod file_names;
mod files;
mod key_blocks;
mod known;
mod logins;
mod masker;
mod masks;
mod names;
mod settings_files;
mod settings_syntax;
mod structured_values;
mod tokens;
mod values;
mod wrapped;

pub use file_names::{is_file_of_secrets, may_hold_secrets};
pub use files::SecretFiles;
pub use masker::Masker;
pub use masks::mask_in;
pub use values::KEY_PREFIXES;
