//! The texts that `/agents`, `/cost` and the other commands print.

use depute_journal::{Redone, Undone};
use depute_registry::Registry;
use depute_text::{dollars, one_line, quantity};
use depute_types::Usage;

use crate::{RunView, UndoWording, chat_commands::COMMANDS, describe_redo, describe_undo};

pub(super) const NOTHING_YET: &str = "Nothing has happened yet.";
pub(super) const NOTHING_TO_RETRY: &str = "The last turn completed, so there is nothing to retry.";

pub(super) fn agents(registry: &Registry) -> String {
    let mut lines = Vec::new();
    for entry in registry.agents().active() {
        let definition = entry.definition.as_ref();
        let description = definition.and_then(|agent| agent.description.as_deref());
        let description = one_line(description.unwrap_or_default(), 80);
        lines.push(format!("@{}  {description}", entry.name));
    }
    lines.join("\n")
}

pub(super) fn undone(undone: &Undone) -> String {
    let wording = UndoWording {
        command: "/undo",
        is_dry_run: false,
    };
    describe_undo(undone, wording).join("\n")
}

pub(super) fn redone(redone: &Redone) -> String {
    describe_redo(redone).join("\n")
}

pub(super) fn auto_approve(is_on: bool) -> &'static str {
    if is_on {
        "Auto is on: confined commands run without a question. Further access, and what a rule asks for, still need you."
    } else {
        "Auto is off: a command needs your approval, unless it only reads or a rule allows it."
    }
}

pub(super) fn cost(view: &RunView) -> String {
    let Some(root) = view.root() else {
        return "Nothing has been spent.".into();
    };
    let total = usage_line("In all", root.usage);
    if root.children.is_empty() {
        return total;
    }
    let of_children = view.children(root).map(|child| child.usage).sum();
    format!(
        "{total}\n{}",
        usage_line("Of that, sub-agents", of_children)
    )
}

fn usage_line(title: &str, usage: Usage) -> String {
    let cost = match usage.cost_usd {
        Some(cost) => dollars(Some(cost)),
        None => "an unknown cost".into(),
    };
    let input = quantity(usage.input_tokens);
    let cached = quantity(usage.cache_read_tokens);
    let output = quantity(usage.output_tokens);
    format!("{title}: {cost}, for {input} tokens in ({cached} cached) and {output} out")
}

pub(super) fn help() -> String {
    let line = |usage: &str, description: &str| format!("{usage:15} {description}");
    let mut lines = vec![
        line("@AGENT TASK", "spawn that agent"),
        line("@N TEXT", "speak to that running sub-agent"),
        line("@PATH", "attach that file, anywhere in a prompt"),
        line("!COMMAND", "run it yourself, and share its output"),
        line("/SKILL TASK", "use that skill"),
        line("/WORKFLOW ARGS", "run that workflow"),
    ];
    lines.extend(
        COMMANDS
            .iter()
            .map(|spec| line(&spec.usage(), spec.description)),
    );
    lines.join("\n")
}
