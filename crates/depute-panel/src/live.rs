//! Tells a page when to fetch itself again.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use axum::response::{IntoResponse, Sse, sse::Event};
use depute::types::RunId;
use futures_util::stream;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{place::Place, state::State};

/// The least time between two events, so that a streaming answer doesn't flood the page.
const MIN_INTERVAL: Duration = Duration::from_millis(80);
/// Other processes change settings and runs, and tell nobody. So these are polled, but only for a page that is in view.
const POLL_INTERVAL: Duration = Duration::from_millis(700);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);

/// What other processes can change.
#[derive(PartialEq)]
struct DiskState {
    settings: Vec<u8>,
    run_versions: Option<BTreeMap<RunId, u64>>,
}

/// Watches what one page shows.
struct PageWatch {
    state: Arc<State>,
    shows_runs: bool,
    changes: watch::Receiver<()>,
    disk: Option<DiskState>,
    /// How long to wait before the next event.
    pause: Duration,
}

impl PageWatch {
    async fn new(state: Arc<State>, shows_runs: bool) -> Self {
        let mut changes = if shows_runs {
            state.signals.runs()
        } else {
            state.signals.agents()
        };
        // The first event comes at once, so a page that lost its connection catches up.
        changes.mark_changed();
        let mut watch = Self {
            state,
            shows_runs,
            changes,
            disk: None,
            pause: Duration::ZERO,
        };
        watch.disk = watch.read_disk().await;
        watch
    }

    async fn changed(&mut self) {
        sleep(self.pause).await;
        self.pause = MIN_INTERVAL;
        while timeout(POLL_INTERVAL, self.changes.changed())
            .await
            .is_err()
        {
            let disk = self.read_disk().await;
            if disk != self.disk {
                self.disk = disk;
                return;
            }
        }
    }

    async fn read_disk(&self) -> Option<DiskState> {
        let state = self.state.clone();
        let shows_runs = self.shows_runs;
        let read = move || {
            let opened = state.opened();
            DiskState {
                settings: opened.stamp.clone(),
                run_versions: shows_runs.then(|| opened.projects[0].journal().versions()),
            }
        };
        tokio::task::spawn_blocking(read).await.ok()
    }
}

pub(crate) async fn events(place: Place) -> impl IntoResponse {
    let shows_runs = place.item() == "runs";
    let watch = PageWatch::new(place.state, shows_runs).await;
    Sse::new(stream::unfold(watch, |mut watch| async move {
        watch.changed().await;
        let event = Event::default().data("changed").retry(RECONNECT_AFTER);
        Some((Ok::<_, Infallible>(event), watch))
    }))
}
