//! The test kit's own tests: a mock that accepts too much would let other crates' tests pass wrongly.

#![allow(clippy::unwrap_used)]

mod model;
mod server;
mod world;
