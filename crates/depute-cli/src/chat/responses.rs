//! Shows what a chat's command gave.

use depute::host::Response;
use serde_json::json;

use crate::{
    args::Cli,
    terminal::{self, block},
};

/// Prints a text or diffs on standard output, as JSON if the flags ask for that.
pub(super) fn print(cli: &Cli, response: Response) {
    match response {
        Response::Text(text) if cli.json || cli.events => {
            terminal::print_json(&json!({"type": "notice", "text": text}))
        }
        Response::Diffs(diffs) if cli.json || cli.events => {
            terminal::print_json(&json!({"type": "diffs", "diffs": diffs}))
        }
        other => terminal::print(&render(other)),
    }
}

/// A text or diffs, safe to show.
pub(super) fn render(response: Response) -> String {
    match response {
        Response::Text(text) => block(text),
        Response::Diffs(diffs) => {
            let whole: String = diffs.into_iter().map(|file| file.diff).collect();
            terminal::diff(&whole)
        }
        _ => String::new(),
    }
}
