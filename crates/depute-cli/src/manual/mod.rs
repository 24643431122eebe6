//! Tests that the manual agrees with the code. `cargo xtask guides` runs the commands of the tutorial and the guides.

mod commands;
mod links;
mod pages;
mod samples;
mod settings;
mod troubleshooting;
