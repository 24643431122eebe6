//! Lets agents share a request, and the later parts of a page match its first.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use reqwest::Url;
use tokio::sync::OnceCell;

use crate::download::Hop;

const PAGE_LIFE: Duration = Duration::from_secs(300);
/// Long enough for those who waited to hear of it.
const FAULT_LIFE: Duration = Duration::from_secs(2);
const MAX_BYTES: usize = 32 << 20;
const MAX_ENTRIES: usize = 1000;

type Outcome = Result<Arc<Hop>, String>;
type Slot = Arc<OnceCell<(Instant, Outcome)>>;

/// The oldest come first. What came from a private address is kept apart, for those who may have it.
#[derive(Debug, Default)]
pub(crate) struct Cache(Mutex<Vec<((Url, bool), Slot)>>);

impl Cache {
    pub(crate) async fn get(
        &self,
        key: (Url, bool),
        fetch: impl Future<Output = Result<Hop, String>>,
    ) -> Outcome {
        let fetch = async || {
            let outcome = fetch.await.map(Arc::new);
            (
                Instant::now()
                    + if outcome.is_ok() {
                        PAGE_LIFE
                    } else {
                        FAULT_LIFE
                    },
                outcome,
            )
        };
        self.slot(key).get_or_init(fetch).await.1.clone()
    }

    fn slot(&self, key: (Url, bool)) -> Slot {
        let mut slots = self.0.lock();
        slots.retain(|(_, slot)| {
            slot.get()
                .is_none_or(|(expiry, _)| *expiry > Instant::now())
        });
        if let Some((_, slot)) = slots.iter().find(|(known, _)| *known == key) {
            return slot.clone();
        }
        let size = |slot: &Slot| match slot.get().and_then(|(_, outcome)| outcome.as_deref().ok()) {
            Some(Hop::Page(text)) => text.len(),
            _ => 0,
        };
        while slots.len() >= MAX_ENTRIES
            || slots.iter().map(|(_, slot)| size(slot)).sum::<usize>() > MAX_BYTES
        {
            slots.remove(0);
        }
        let slot = Slot::default();
        slots.push((key, slot.clone()));
        slot
    }
}
