#![allow(missing_docs, clippy::unwrap_used)]

mod credentials;
mod editing;
mod loading;
mod servers;
