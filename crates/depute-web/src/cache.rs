//! Lets agents share a request, and makes the later parts of a page match its first.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use reqwest::Url;
use tokio::sync::OnceCell;

use crate::{download::Fetched, error::FetchError};

const PAGE_TTL: Duration = Duration::from_secs(300);
/// Long enough for the agents that waited on the request to get its error.
const ERROR_TTL: Duration = Duration::from_secs(2);
const MAX_BYTES: usize = 32 << 20;
const MAX_ENTRIES: usize = 1000;

#[derive(Debug, Default)]
pub(crate) struct Cache {
    oldest_first: Mutex<Vec<Arc<CacheEntry>>>,
}

#[derive(Debug)]
struct CacheEntry {
    url: Url,
    /// Part of the key, so that a private page reaches only the agents that may fetch it.
    allows_private: bool,
    /// Empty while the request is in flight.
    outcome: OnceCell<Outcome>,
}

#[derive(Debug)]
struct Outcome {
    expires_at: Instant,
    result: Result<Arc<Fetched>, FetchError>,
}

impl CacheEntry {
    fn has_expired(&self) -> bool {
        self.outcome
            .get()
            .is_some_and(|outcome| outcome.expires_at <= Instant::now())
    }

    fn page_bytes(&self) -> usize {
        match self.outcome.get().map(|outcome| outcome.result.as_deref()) {
            Some(Ok(Fetched::Page(text))) => text.len(),
            _ => 0,
        }
    }
}

impl Cache {
    /// Returns the result for `url` that is cached or on its way, or else that of `fetch`.
    pub(crate) async fn get_or_fetch(
        &self,
        url: &Url,
        allows_private: bool,
        fetch: impl Future<Output = Result<Fetched, FetchError>>,
    ) -> Result<Arc<Fetched>, FetchError> {
        let fill = async || {
            let result = fetch.await.map(Arc::new);
            let ttl = if result.is_ok() { PAGE_TTL } else { ERROR_TTL };
            Outcome {
                expires_at: Instant::now() + ttl,
                result,
            }
        };
        let entry = self.entry(url, allows_private);
        entry.outcome.get_or_init(fill).await.result.clone()
    }

    fn entry(&self, url: &Url, allows_private: bool) -> Arc<CacheEntry> {
        let mut entries = self.oldest_first.lock();
        entries.retain(|entry| !entry.has_expired());
        if let Some(hit) = entries
            .iter()
            .find(|entry| entry.url == *url && entry.allows_private == allows_private)
        {
            return hit.clone();
        }
        while entries.len() >= MAX_ENTRIES || total_bytes(&entries) > MAX_BYTES {
            entries.remove(0);
        }
        let entry = Arc::new(CacheEntry {
            url: url.clone(),
            allows_private,
            outcome: OnceCell::new(),
        });
        entries.push(entry.clone());
        entry
    }
}

fn total_bytes(entries: &[Arc<CacheEntry>]) -> usize {
    entries.iter().map(|entry| entry.page_bytes()).sum()
}
