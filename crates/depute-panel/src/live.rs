//! Tells a page when to fetch itself again.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use axum::response::{IntoResponse, Sse, sse::Event};
use depute::types::RunId;
use futures_util::stream;

use crate::{place::Place, state::State};

/// The least time between two events, so that a streaming answer doesn't flood the page.
const PACE: Duration = Duration::from_millis(80);
/// Other processes change settings and runs, and tell nobody. Only a page that is in view has them looked at.
const LOOK: Duration = Duration::from_millis(700);

async fn outside(
    state: Arc<State>,
    has_runs: bool,
) -> Option<(Vec<u8>, Option<BTreeMap<RunId, u64>>)> {
    let look = move || {
        let opened = state.opened();
        (
            opened.stamp.clone(),
            has_runs.then(|| opened.projects[0].journal().versions()),
        )
    };
    tokio::task::spawn_blocking(look).await.ok()
}

/// The first event comes at once, so a page that lost its connection catches up.
pub(crate) async fn events(place: Place) -> impl IntoResponse {
    let (has_runs, state) = (place.item() == "runs", place.state);
    let mut changes = if has_runs {
        &state.trials.changed
    } else {
        &state.agents_changed
    }
    .subscribe();
    changes.mark_changed();
    let seen = outside(state.clone(), has_runs).await;
    Sse::new(stream::unfold(
        (changes, seen, Duration::ZERO),
        move |(mut changes, mut seen, pause)| {
            let state = state.clone();
            async move {
                tokio::time::sleep(pause).await;
                while tokio::time::timeout(LOOK, changes.changed()).await.is_err() {
                    let now = outside(state.clone(), has_runs).await;
                    if now != std::mem::replace(&mut seen, now.clone()) {
                        break;
                    }
                }
                let event = Event::default()
                    .data("changed")
                    .retry(Duration::from_millis(500));
                Some((Ok::<_, Infallible>(event), (changes, seen, PACE)))
            }
        },
    ))
}
