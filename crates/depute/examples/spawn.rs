//! Spawns an agent with your own settings and keys, and shows its tool calls.

#![expect(clippy::print_stdout)]

use std::sync::Arc;

use depute::{
    Host, Spawn,
    types::{Event, EventKind},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let session = Host::from_env()?.project(".")?.session().build();
    let plan = session.plan(&Spawn::new("explore", ""))?;
    let show_calls = |event: &Event| {
        if let EventKind::ToolCall { tool, summary, .. } = &event.kind {
            println!("{tool} {summary:?}");
        }
    };
    let report = session
        .start(plan, "What is this project for?")?
        .observer(Arc::new(show_calls))
        .finish()
        .await;
    println!("{}: {}", report.status, report.answer);
    Ok(())
}
