#![allow(missing_docs, clippy::unwrap_used)]

mod codex;
mod fields;
mod properties;
mod rights;
mod servers;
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

/// The tools by the first word of their names, with `?` after those that are asked for.
fn tools(agent: &Definition) -> String {
    let rights = &agent.rights;
    let changes = |tool: &str| ["write_file", "edit_file", "bash"].contains(&tool);
    let has = TOOLS.iter().filter(|tool| {
        rights.allowed.contains(tool) && !(agent.restrictions().is_read_only() && changes(tool))
    });
    let short = |tool: &&str| {
        tool.trim_end_matches("_file").to_owned()
            + if rights.unasked.contains(tool) {
                ""
            } else {
                "?"
            }
    };
    has.map(short).collect::<Vec<_>>().join(" ")
}
