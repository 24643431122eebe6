//! The text of a case that is made of a run, with the checks that it starts with.

use std::collections::BTreeSet;

use camino::Utf8Path;
use depute_types::{RUN_WORKFLOW, SPAWN_AGENT, Transcript};
use serde_json::{Value, json};

use crate::{case::Case, transcript};

pub(super) fn case_text(case: &Case, run: &Transcript) -> String {
    let mut text = match &case.workflow {
        Some(name) => format!("---\nworkflow: {}\n", json!(name)),
        None => format!("---\nagent: {}\n", json!(case.agent)),
    };
    for (key, path) in [("files", &case.files), ("change", &case.change)] {
        if let Some(name) = path.as_deref().and_then(Utf8Path::file_name) {
            text += &format!("{key}: {}\n", json!(name));
        }
    }
    if case.staged {
        text += "staged: true\n";
    }
    if case.isolate {
        text += "isolate: true\n";
    }
    text += "expect:\n";
    for (key, value) in suggested_checks(run) {
        text += &format!("  - {key}: {value}\n");
    }
    text + &format!("---\n\n{}\n", case.task)
}

fn suggested_checks(run: &Transcript) -> Vec<(&'static str, Value)> {
    let report = run.report();
    let spawned: BTreeSet<_> = report.children.iter().map(|child| &child.agent).collect();
    let was_granted = |tool: &String| run.agents().any(|agent| agent.brief.tools.contains(tool));
    let called: BTreeSet<_> = transcript::calls(run)
        .map(|call| &call.name)
        .filter(|tool| ![SPAWN_AGENT, RUN_WORKFLOW].contains(&tool.as_ref()) && was_granted(tool))
        .collect();
    let mut checks = Vec::new();
    checks.extend(spawned.iter().map(|agent| ("spawns", json!(agent))));
    checks.extend(called.iter().map(|tool| ("calls", json!(tool))));
    checks.push(("changed_files", json!(transcript::changed_files(run))));
    if run.brief.script().is_none() {
        checks.push(("max_turns", json!(transcript::turns(run).count() * 2)));
    }
    checks
}
