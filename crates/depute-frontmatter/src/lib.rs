#![doc = include_str!("../README.md")]

mod decode;
mod diagnostic;
mod document;
mod fence;
mod fields;
mod guarded;
mod key_rules;
mod lines;
mod loose;
mod misplaced;
mod raw_field;
mod reader;
mod yaml;

pub use decode::{decode, decode_lossy};
pub use diagnostic::{Diagnostic, Severity, Span};
pub use document::{Document, Field};
pub use fence::body;
pub use reader::Reader;
