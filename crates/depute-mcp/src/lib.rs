#![doc = include_str!("../README.md")]

mod call;
mod server;
mod stdio;

use depute::{Session, registry::WatchError, types::Cancel};
use rmcp::ServiceExt;

use crate::{server::Server, stdio::Stdio};

/// Serves until standard input ends or `stop` is thrown, and then cancels its runs.
pub async fn serve(session: Session, stop: Cancel) -> Result<(), WatchError> {
    let (server, _watch) = Server::new(session, stop.clone())?;
    let stdio = Stdio::open(stop.clone());
    // A first message that is out of place ends only that attempt.
    while !stop.is_cancelled() {
        if let Ok(service) = server.clone().serve(stdio.clone()).await {
            let _ = service.waiting().await;
            break;
        }
    }
    stop.cancel();
    server.runs_ended().await;
    Ok(())
}
