//! Tests of the text helpers.

mod formatting;
mod invisible;
mod matching;
