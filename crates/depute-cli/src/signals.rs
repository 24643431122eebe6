//! SIGINT, SIGTERM, SIGHUP and SIGQUIT. A thread of their own hears them, whatever the others are waiting for.

use std::{io, sync::OnceLock, time::Instant};

use depute::types::Cancel;
use tokio::signal::unix::{SignalKind, signal};

static FIRST: OnceLock<Instant> = OnceLock::new();
static SECOND: OnceLock<Instant> = OnceLock::new();

/// From here on, a signal throws the switch and doesn't end the process.
pub(crate) fn throw(cancel: Cancel) -> io::Result<()> {
    hear(move |_| {
        note();
        cancel.cancel();
    })
}

/// A signal has come that is to end the process.
pub(crate) fn note() {
    let _ = FIRST.set(Instant::now()).or_else(|now| SECOND.set(now));
}

/// From here on, a signal only calls `heard`, with whether it is SIGINT.
pub(crate) fn hear(heard: impl Fn(bool) + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::quit(),
    ];
    let [interrupt, terminate, hangup, quit] = runtime.block_on(async { kinds.map(signal) });
    let (mut interrupt, mut terminate, mut hangup, mut quit) =
        (interrupt?, terminate?, hangup?, quit?);
    let listen = move || {
        loop {
            heard(runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => true, _ = terminate.recv() => false, _ = hangup.recv() => false, _ = quit.recv() => false }
            }));
        }
    };
    std::thread::Builder::new()
        .spawn(listen)
        .map(drop::<std::thread::JoinHandle<()>>)
}

/// When the first one came.
pub(crate) fn first() -> Option<Instant> {
    FIRST.get().copied()
}

pub(crate) fn came_again() -> bool {
    SECOND.get().is_some()
}
