//! Lets one request write a shared prefix to the provider's cache before the others are sent.
//!
//! A provider caches a prefix only once a reply to it has begun. Requests that start together would each pay to write it.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    pin::pin,
    time::Duration,
};

use depute_types::{ModelSpec, Quirk, Request, Wire};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

/// The shortest of the providers' caches lasts five minutes from its last use.
const WARM_FOR: Duration = Duration::from_secs(270);
/// A leader whose reply hasn't begun by then is replaced.
const PATIENCE: Duration = Duration::from_secs(10);
/// After so many, the fault is not one request's, and nobody waits any longer.
const MAX_LEADERS: u32 = 3;
/// The shortest prefix that is cached, in tokens: as a rule, and with [`Quirk::LongCachePrefix`].
const SHORTEST: [usize; 2] = [1024, 4096];
const BYTES_PER_TOKEN: usize = 4;

/// What is known of one model's cache.
#[derive(Debug, Default)]
pub(crate) struct Warming {
    prefixes: Mutex<HashMap<u64, Prefix>>,
    changed: Notify,
}

#[derive(Debug, Clone, Copy)]
enum Prefix {
    /// The leader with this number is on its way, or has failed if the time is past.
    Led(u32, Instant),
    /// Nothing waits until then.
    Open(Instant),
}

/// A request's permission to go.
pub(crate) struct Turn<'a> {
    warming: &'a Warming,
    prefix: u64,
    /// Its number, if it leads.
    leads: Option<u32>,
}

/// The digest of what comes before the request's messages, if the provider would cache that.
pub(crate) fn cacheable_prefix(spec: &ModelSpec, request: &Request<'_>) -> Option<u64> {
    // A subscription has no price, and its cache still spares its quota.
    let by_wire = matches!(spec.wire, Wire::Messages | Wire::Responses);
    let caches = spec.price.map_or(by_wire, |price| {
        price.cache_read.is_some_and(|read| read < price.input)
    });
    let tools = Vec::from_iter(
        request
            .tools
            .iter()
            .map(|it| format!("{}{}{}", it.name, it.description, it.parameters)),
    );
    let tokens =
        (request.system.len() + tools.iter().map(String::len).sum::<usize>()) / BYTES_PER_TOKEN;
    let shortest = SHORTEST[usize::from(spec.quirks.contains(&Quirk::LongCachePrefix))];
    let prefix = (
        request.system,
        tools,
        request.cache_key,
        request.thinking.map(|it| it.as_str()),
    );
    (caches && tokens >= shortest)
        .then(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(prefix))
}

impl Warming {
    /// Waits while another request is writing this prefix, and calls `on_wait` first if so.
    pub(crate) async fn turn(&self, prefix: u64, on_wait: impl FnOnce()) -> Turn<'_> {
        let mut on_wait = Some(on_wait);
        loop {
            let changed = pin!(self.changed.notified());
            match self.try_turn(prefix) {
                Ok(leads) => {
                    return Turn {
                        warming: self,
                        prefix,
                        leads,
                    };
                }
                Err(deadline) => {
                    on_wait.take().into_iter().for_each(|on_wait| on_wait());
                    let _ = tokio::time::timeout_at(deadline, changed).await;
                }
            }
        }
    }

    /// Whether it leads, or until when another does.
    fn try_turn(&self, prefix: u64) -> Result<Option<u32>, Instant> {
        let (mut prefixes, now) = (self.prefixes.lock(), Instant::now());
        let number = match prefixes.get(&prefix) {
            Some(&Prefix::Open(until)) if until > now => return Ok(None),
            Some(&Prefix::Led(_, until)) if until > now => return Err(until),
            Some(&Prefix::Led(number, until)) if until + PATIENCE > now => number + 1,
            _ => 1,
        };
        prefixes.retain(|_, (Prefix::Led(_, until) | Prefix::Open(until))| *until + PATIENCE > now);
        let leads = (number <= MAX_LEADERS).then_some(number);
        prefixes.insert(
            prefix,
            leads.map_or(Prefix::Open(now + PATIENCE), |it| {
                Prefix::Led(it, now + PATIENCE)
            }),
        );
        Ok(leads)
    }
}

impl Turn<'_> {
    /// Its reply has begun, so the prefix is in the cache.
    pub(crate) fn begun(self) {
        self.warming
            .prefixes
            .lock()
            .insert(self.prefix, Prefix::Open(Instant::now() + WARM_FOR));
        self.warming.changed.notify_waiters();
    }
}

/// A leader that fails or is cancelled hands over at once.
impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(Prefix::Led(number, until)) = self.warming.prefixes.lock().get_mut(&self.prefix)
            && self.leads == Some(*number)
        {
            *until = Instant::now();
            self.warming.changed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    /// When each of six requests goes, in seconds, if each ends as `end` has it.
    async fn starts(warming: &Warming, end: impl AsyncFn(Turn<'_>)) -> Vec<u64> {
        let start = Instant::now();
        let request = async |_| {
            let turn = warming.turn(1, || {}).await;
            let at = start.elapsed().as_secs();
            end(turn).await;
            at
        };
        let mut starts = join_all((0..6).map(request)).await;
        starts.sort();
        starts
    }

    #[tokio::test(start_paused = true)]
    async fn one_leads_until_its_reply_begins_and_another_takes_over_if_it_fails_or_stalls() {
        let (warming, seconds) = (Warming::default(), |count| {
            tokio::time::sleep(Duration::from_secs(count))
        });
        let replies = async |turn: Turn<'_>| {
            seconds(1).await;
            turn.begun();
        };
        assert_eq!(starts(&warming, replies).await, [0, 1, 1, 1, 1, 1]);
        assert_eq!(starts(&warming, replies).await, [0; 6]);
        seconds(300).await;
        assert_eq!(
            starts(&warming, async |_turn| seconds(1).await).await,
            [0, 1, 2, 3, 3, 3]
        );
        seconds(300).await;
        assert_eq!(
            starts(&warming, async |_turn| seconds(99).await).await,
            [0, 10, 20, 30, 30, 30]
        );
    }
}
