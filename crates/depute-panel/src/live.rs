//! Tells a page when to fetch itself again.

use std::{convert::Infallible, time::Duration};

use axum::response::{IntoResponse, Sse, sse::Event};
use futures_util::stream;

use crate::state::Place;

/// The least time between two events, so that a streaming answer doesn't flood the page.
const PACE: Duration = Duration::from_millis(80);

/// The first event comes at once, so a page that lost its connection catches up.
pub(crate) async fn events(place: Place) -> impl IntoResponse {
    let state = &place.state;
    let mut changes = if place.item() == "runs" {
        state.trials.changed.subscribe()
    } else {
        state.agents_changed.subscribe()
    };
    changes.mark_changed();
    Sse::new(stream::unfold((changes, Duration::ZERO), async |(mut changes, pause)| {
        tokio::time::sleep(pause).await;
        changes.changed().await.ok()?;
        Some((
            Ok::<_, Infallible>(Event::default().data("changed").retry(Duration::from_millis(500))),
            (changes, PACE),
        ))
    }))
}
