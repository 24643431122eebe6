#![allow(missing_docs, clippy::unwrap_used)]

mod codex;
mod fields;
mod other_formats;
mod properties;
mod rights;
mod servers;
mod templates;
mod unmet;

use depute_definition::{Definition, Origin, Reading};

const TOOLS: [&str; 6] = [
    "read_file",
    "write_file",
    "edit_file",
    "bash",
    "glob",
    "grep",
];

/// Reads a native file that has a name and these fields.
fn read(fields: &str) -> Reading {
    Reading::of(
        &format!("---\nname: a\n{fields}\n---\nBody\n"),
        Origin::native(),
    )
}

fn agent(fields: &str) -> Definition {
    let reading = read(fields);
    assert!(
        reading.definition.is_some(),
        "{fields}: {:?}",
        reading.diagnostics
    );
    reading.definition.unwrap()
}

/// The agent's built-in tools without their `_file`, and with `?` after those that are asked for.
fn tools(agent: &Definition) -> String {
    let is_read_only = agent.restrictions().is_read_only();
    let mut candidates = TOOLS.to_vec();
    if is_read_only {
        candidates.retain(|tool| !["write_file", "edit_file", "bash"].contains(tool));
    }
    allowed_among(agent, &candidates).replace("_file", "")
}

/// Those of `candidates` that the agent may have, with `?` after those that are asked for.
fn allowed_among(agent: &Definition, candidates: &[&str]) -> String {
    let mut allowed = Vec::new();
    for tool in candidates {
        if agent.rights.allowed.contains(tool) {
            let mark = if agent.rights.unasked.contains(tool) {
                ""
            } else {
                "?"
            };
            allowed.push(format!("{tool}{mark}"));
        }
    }
    allowed.join(" ")
}
