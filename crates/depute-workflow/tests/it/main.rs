//! The engine alone, with a stand-in for the runtime.

#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

mod checking;
mod running;

const META: &str = "export const meta = { name: 'test', description: 'A test.' };\n";

/// A script whose `body` starts on its second line.
fn script(body: &str) -> String {
    format!("{META}{body}")
}
