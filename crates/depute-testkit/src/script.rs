//! The usual shapes of a script.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::{Reply, Request};

pub(crate) fn by_task<const N: usize>(
    scripts: [(&'static str, Vec<Reply>); N],
) -> impl Fn(&Request) -> Reply {
    move |request| match scripts
        .iter()
        .find(|(key, _)| request.task().starts_with(key))
    {
        Some((_, replies)) => replies[request.turn().min(replies.len() - 1)].clone(),
        None => Reply::http(400, format!("no script for `{}`", request.task())),
    }
}

pub(crate) fn in_order(replies: Vec<Reply>) -> impl Fn(&Request) -> Reply {
    let served = AtomicUsize::new(0);
    move |_| replies[served.fetch_add(1, SeqCst).min(replies.len() - 1)].clone()
}
