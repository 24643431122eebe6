//! Prints a run's answer.

use std::io::{self, IsTerminal};

use depute::{Report, Status};

use crate::{args::Cli, markdown, progress::label, terminal};

/// Prints the report as JSON, or else its answer.
pub(crate) fn print_report(cli: &Cli, report: &Report) {
    if cli.json {
        return terminal::print_json(report);
    }
    let answer = answer_paid_for(report);
    if cli.events || answer.trim().is_empty() {
        return;
    }
    match &report.output {
        // A workflow that returns a text has that as its answer.
        Some(output) if *output != report.answer => terminal::print_json(output),
        _ => terminal::print(&render_answer(&answer)),
    }
}

/// The answer, followed by the children's if the run stopped at its budget before it could use them.
fn answer_paid_for(report: &Report) -> String {
    let mut answer = report.answer.clone();
    if report.status != Status::Budget || report.output.is_some() {
        return answer;
    }
    for child in &report.children {
        if child.status == Status::Completed {
            let gap = if answer.is_empty() { "" } else { "\n\n" };
            let title = label(&child.agent, &child.id);
            answer.push_str(&format!("{gap}## {title}\n\n{}", child.answer.trim_end()));
        }
    }
    answer
}

/// An answer as standard output gets it, less its last line end.
pub(crate) fn render_answer(answer: &str) -> String {
    if io::stdout().is_terminal() {
        markdown::render(answer)
    } else {
        terminal::exact(answer.strip_suffix('\n').unwrap_or(answer))
    }
}
