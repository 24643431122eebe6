//! SIGINT, SIGTERM, SIGHUP and SIGQUIT. A thread of their own handles them, whatever the others are waiting for.

use std::{io, sync::OnceLock, time::Instant};

use depute::types::Cancel;
use tokio::signal::unix::{SignalKind, signal};

static FIRST: OnceLock<Instant> = OnceLock::new();
static SECOND: OnceLock<Instant> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Signal {
    /// SIGINT, which Ctrl-C sends.
    Interrupt,
    /// SIGTERM, SIGHUP or SIGQUIT.
    Terminate,
}

/// From here on, a signal cancels `cancel` and doesn't end the process.
pub(crate) fn cancel_on_signal(cancel: Cancel) -> io::Result<()> {
    on_signal(move |_| {
        request_exit();
        cancel.cancel();
    })
}

/// Notes that a signal has come that is to end the process.
pub(crate) fn request_exit() {
    if let Err(now) = FIRST.set(Instant::now()) {
        let _ = SECOND.set(now);
    }
}

/// From here on, a signal only calls `handler`.
pub(crate) fn on_signal(handler: impl Fn(Signal) + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let entered = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut quit = signal(SignalKind::quit())?;
    drop(entered);
    std::thread::Builder::new().spawn(move || {
        loop {
            // The handler runs outside this runtime, since it may shut another down.
            handler(runtime.block_on(async {
                tokio::select! {
                    _ = interrupt.recv() => Signal::Interrupt,
                    _ = terminate.recv() => Signal::Terminate,
                    _ = hangup.recv() => Signal::Terminate,
                    _ = quit.recv() => Signal::Terminate,
                }
            }));
        }
    })?;
    Ok(())
}

/// When the first signal came that is to end the process.
pub(crate) fn first() -> Option<Instant> {
    FIRST.get().copied()
}

/// Whether a second such signal has come.
pub(crate) fn came_again() -> bool {
    SECOND.get().is_some()
}
