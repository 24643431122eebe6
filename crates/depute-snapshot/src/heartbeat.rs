//! Shows a later process until when this one was alive.

use std::{
    fs::File,
    io,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, SystemTime},
};

const INTERVAL: Duration = Duration::from_millis(50);

/// Keeps a file's modification time current, until it is dropped or the process dies.
#[derive(Debug)]
pub struct Heartbeat {
    /// Dropping the sender ends the thread.
    _stop: mpsc::Sender<()>,
}

impl Heartbeat {
    /// Starts a thread that touches `file` twenty times a second.
    pub fn start(file: File) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = file.set_modified(SystemTime::now());
            }
        })?;
        Ok(Self { _stop: stop })
    }
}
