//! Runs git, within bounds of time and size.

use std::{
    io::{Read, Seek},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use depute_confine::{Confiner, Reach};

use crate::error::Error;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const STOP_CHECK: Duration = Duration::from_millis(20);

pub(crate) type IsStopped<'a> = &'a dyn Fn() -> bool;

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// What it prints. One byte beyond `max_bytes` tells that there was more.
pub(crate) fn output(
    command: Command,
    input: Stdio,
    confined: Option<&(Confiner, Reach)>,
    max_bytes: usize,
    is_stopped: IsStopped<'_>,
) -> Result<Vec<u8>, Error> {
    let mut errors = tempfile::tempfile()?;
    let said = errors.try_clone()?;
    let start = move |mut command: Command| {
        command.stdin(input).stdout(Stdio::piped()).stderr(said).spawn().map(Reaped)
    };
    let (mut child, _tether) = match confined {
        Some((confiner, reach)) => {
            confiner.spawn(&command, reach, start).map(|(child, it)| (child, Some(it)))?
        }
        None => (start(command)?, None),
    };
    let (stdout, (sender, printed), start) = (child.0.stdout.take(), mpsc::channel(), Instant::now());
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let read =
            stdout.map(|stdout| stdout.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes));
        let _ = sender.send(read.transpose().map(|_| bytes));
    })?;
    let bytes = loop {
        match printed.recv_timeout(STOP_CHECK) {
            Ok(bytes) => break bytes?,
            Err(RecvTimeoutError::Timeout) if start.elapsed() < TIME_LIMIT && !is_stopped() => {}
            Err(_) if is_stopped() => return Err(Error::Git("it was stopped".into())),
            Err(_) => {
                let cause = "it took more than 30 s; name a `path`, or look for a pipe in place of one of git's files";
                return Err(Error::Git(cause.into()));
            }
        }
    };
    if bytes.len() > max_bytes || child.0.wait()?.success() {
        return Ok(bytes);
    }
    let mut said = Vec::new();
    errors.rewind().and_then(|()| errors.take(1000).read_to_end(&mut said))?;
    Err(Error::Git(String::from_utf8_lossy(&said).trim().trim_start_matches("fatal: ").to_owned()))
}
