//! Tests of rules, sets of tools and restrictions.
#![allow(clippy::unwrap_used)]

mod restrictions;
mod rules;
mod servers;
