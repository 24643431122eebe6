#![doc = include_str!("../README.md")]

mod call;
mod elicitation;
mod lines;
mod server;
mod workflows;

use std::io::{Read, Write};

use depute::{Project, Session, registry::WatchError, types::Cancel};
use rmcp::ServiceExt;

use crate::{lines::Lines, server::Server};

/// Serves a project's agents until `input` ends, `output` can't be written or `stop` is cancelled, and then cancels
/// its runs. All runs share the budget and the limits of `session`. Each stream gets a thread.
pub async fn serve(
    project: Project,
    session: Session,
    stop: Cancel,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<(), WatchError> {
    let (server, _watch) = Server::new(project, session, stop.clone()).await?;
    let lines = Lines::open(input, output, stop.clone());
    // A first message that is out of place ends only that attempt.
    while !stop.is_cancelled() {
        if let Ok(service) = server.clone().serve(lines.clone()).await {
            let _ = service.waiting().await;
            break;
        }
    }
    stop.cancel();
    server.runs_ended().await;
    lines.flush().await;
    Ok(())
}
