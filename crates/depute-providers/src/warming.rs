//! Lets one request, the leader, write a shared prefix to the provider's cache before the others
//! are sent.
//!
//! A provider caches a prefix only once a reply to it has begun. Requests that start together would
//! each pay to write it.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    pin::pin,
    time::Duration,
};

use depute_types::{ModelSpec, Quirk, Request, Wire};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

/// The shortest-lived of the providers' caches lasts five minutes from its last use.
const CACHE_TTL: Duration = Duration::from_secs(270);
/// A leader whose reply hasn't begun in this time is replaced.
const LEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// After so many failed leaders the fault is not one request's, and nobody waits any longer.
const MAX_LEADERS: u32 = 3;
/// The shortest prefix that providers cache.
const MIN_PREFIX_TOKENS: usize = 1024;
/// The shortest prefix that is cached for a model with [`Quirk::LongCachePrefix`].
const MIN_LONG_PREFIX_TOKENS: usize = 4096;
const BYTES_PER_TOKEN: usize = 4;

/// Hashes what comes before the request's messages, if the provider would cache that.
pub(crate) fn cacheable_prefix_hash(spec: &ModelSpec, request: &Request<'_>) -> Option<u64> {
    let has_cache = match spec.price {
        Some(price) => price.cache_read.is_some_and(|read| read < price.input),
        // A subscription has no price, and its cache still spares its quota.
        None => matches!(spec.wire, Wire::Messages | Wire::Responses),
    };
    if !has_cache {
        return None;
    }
    let tools: Vec<String> = request
        .tools
        .iter()
        .map(|tool| format!("{}{}{}", tool.name, tool.description, tool.parameters))
        .collect();
    let bytes = request.system.len() + tools.iter().map(String::len).sum::<usize>();
    let min_tokens = if spec.quirks.contains(&Quirk::LongCachePrefix) {
        MIN_LONG_PREFIX_TOKENS
    } else {
        MIN_PREFIX_TOKENS
    };
    if bytes / BYTES_PER_TOKEN < min_tokens {
        return None;
    }
    let thinking = request.thinking.map(|level| level.as_str());
    let prefix = (request.system, tools, request.cache_key, thinking);
    Some(BuildHasherDefault::<DefaultHasher>::new().hash_one(prefix))
}

/// Tracks which prefixes one model's cache holds, or is about to.
#[derive(Debug, Default)]
pub(crate) struct CacheWarmer {
    prefixes: Mutex<HashMap<u64, PrefixState>>,
    changed: Notify,
}

#[derive(Debug, Clone, Copy)]
struct PrefixState {
    /// The number of the leader that requests wait for, from 1. With `None`, they go at once.
    leader: Option<u32>,
    /// When the state ends. A leader has then failed.
    expires_at: Instant,
}

impl PrefixState {
    /// An expired state is kept for a while, so that the next leader knows its number.
    fn is_recent(&self, now: Instant) -> bool {
        self.expires_at + LEADER_TIMEOUT > now
    }
}

enum Admission {
    Go { leader: Option<u32> },
    WaitUntil(Instant),
}

/// A request's permission to be sent.
pub(crate) struct Permit<'a> {
    warmer: &'a CacheWarmer,
    prefix_hash: u64,
    /// The request's number among the leaders, if it is one.
    leader: Option<u32>,
}

impl CacheWarmer {
    /// Waits while another request is writing this prefix. If it must wait, it calls `on_wait` first.
    pub(crate) async fn acquire(&self, prefix_hash: u64, on_wait: impl FnOnce()) -> Permit<'_> {
        let mut on_wait = Some(on_wait);
        loop {
            // Made before the check, so that no change after it is missed.
            let changed = pin!(self.changed.notified());
            let deadline = match self.try_admit(prefix_hash) {
                Admission::Go { leader } => {
                    return Permit {
                        warmer: self,
                        prefix_hash,
                        leader,
                    };
                }
                Admission::WaitUntil(deadline) => deadline,
            };
            if let Some(on_wait) = on_wait.take() {
                on_wait();
            }
            let _ = tokio::time::timeout_at(deadline, changed).await;
        }
    }

    fn try_admit(&self, prefix_hash: u64) -> Admission {
        let mut prefixes = self.prefixes.lock();
        let now = Instant::now();
        let failed_leaders = match prefixes.get(&prefix_hash) {
            Some(state) if state.expires_at > now => {
                return match state.leader {
                    Some(_) => Admission::WaitUntil(state.expires_at),
                    None => Admission::Go { leader: None },
                };
            }
            Some(state) if state.is_recent(now) => state.leader.unwrap_or(0),
            _ => 0,
        };
        prefixes.retain(|_, state| state.is_recent(now));
        let leader = (failed_leaders < MAX_LEADERS).then_some(failed_leaders + 1);
        let expires_at = now + LEADER_TIMEOUT;
        prefixes.insert(prefix_hash, PrefixState { leader, expires_at });
        Admission::Go { leader }
    }
}

impl Permit<'_> {
    /// Records that the request's reply has begun, so that the prefix is in the cache.
    pub(crate) fn mark_cached(self) {
        let state = PrefixState {
            leader: None,
            expires_at: Instant::now() + CACHE_TTL,
        };
        self.warmer.prefixes.lock().insert(self.prefix_hash, state);
        self.warmer.changed.notify_waiters();
    }
}

/// A leader that fails or is cancelled hands over at once.
impl Drop for Permit<'_> {
    fn drop(&mut self) {
        if self.leader.is_some()
            && let Some(state) = self.warmer.prefixes.lock().get_mut(&self.prefix_hash)
            && state.leader == self.leader
        {
            state.expires_at = Instant::now();
            self.warmer.changed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    async fn sleep(seconds: u64) {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }

    /// Starts six requests at once, each of which runs `send`, and returns the second at which each
    /// was admitted.
    async fn admission_times(warmer: &CacheWarmer, send: impl AsyncFn(Permit<'_>)) -> Vec<u64> {
        let start = Instant::now();
        let request = async |_| {
            let permit = warmer.acquire(1, || {}).await;
            let admitted_at = start.elapsed().as_secs();
            send(permit).await;
            admitted_at
        };
        let mut times = join_all((0..6).map(request)).await;
        times.sort();
        times
    }

    async fn reply_after_a_second(permit: Permit<'_>) {
        sleep(1).await;
        permit.mark_cached();
    }

    #[tokio::test(start_paused = true)]
    async fn others_wait_until_the_leaders_reply_begins() {
        let times = admission_times(&CacheWarmer::default(), reply_after_a_second).await;
        assert_eq!(times, [0, 1, 1, 1, 1, 1]);
    }

    #[tokio::test(start_paused = true)]
    async fn nobody_waits_for_a_cached_prefix() {
        let warmer = CacheWarmer::default();
        admission_times(&warmer, reply_after_a_second).await;
        assert_eq!(admission_times(&warmer, reply_after_a_second).await, [0; 6]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_expired_prefix_gets_a_leader_again() {
        let warmer = CacheWarmer::default();
        admission_times(&warmer, reply_after_a_second).await;
        sleep(300).await;
        let times = admission_times(&warmer, reply_after_a_second).await;
        assert_eq!(times, [0, 1, 1, 1, 1, 1]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_fails_is_replaced_at_once() {
        let fail = async |_permit: Permit<'_>| sleep(1).await;
        let times = admission_times(&CacheWarmer::default(), fail).await;
        assert_eq!(times, [0, 1, 2, 3, 3, 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn failed_leaders_are_forgotten_in_time() {
        let warmer = CacheWarmer::default();
        let fail = async |_permit: Permit<'_>| sleep(1).await;
        admission_times(&warmer, fail).await;
        sleep(300).await;
        assert_eq!(admission_times(&warmer, fail).await, [0, 1, 2, 3, 3, 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_stalls_is_replaced_after_ten_seconds() {
        let stall = async |_permit: Permit<'_>| sleep(99).await;
        let times = admission_times(&CacheWarmer::default(), stall).await;
        assert_eq!(times, [0, 10, 20, 30, 30, 30]);
    }
}
