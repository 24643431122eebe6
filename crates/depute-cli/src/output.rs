//! Standard output and error.
//!
//! At first, sending text writes it at once. After [`detach`], background threads write it, so that a slow reader
//! can't hold up running agents.

use std::{
    io::{self, ErrorKind, Write},
    os::fd::AsFd,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use crate::signals;

/// The most that is written at once. A pipe takes this much whole or not at all, so a slow reader's progress shows.
const CHUNK_BYTES: usize = 4096;
/// How long text gathers unless someone waits for it, since waking a thread costs more than writing a line.
const BATCH_INTERVAL: Duration = Duration::from_millis(10);
/// After a signal, how long a reader may take nothing before the rest of the output is abandoned.
const GRACE_PERIOD: Duration = Duration::from_millis(600);

static QUEUES: OnceLock<Queues> = OnceLock::new();
/// The first error in writing standard output.
static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Standard output, or standard error.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Out,
    Err,
}

/// Writes at once, past the queue, and waits for the reader.
impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Out => write_stdout(bytes)?,
            Self::Err => io::stderr().write_all(bytes)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes to standard output. After one error, which is kept for [`failure`], nothing more is written.
fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if let Some(error) = STDOUT_ERROR.get() {
        return Err(error.kind().into());
    }
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        return Err(STDOUT_ERROR.get_or_init(|| error).kind().into());
    }
    Ok(())
}

impl Stream {
    /// Writes text, or queues it after [`detach`].
    pub(crate) fn send(mut self, text: String) {
        if text.is_empty() {
            return;
        }
        let Some(queue) = self.queue() else {
            let _ = self.write_all(text.as_bytes());
            return;
        };
        queue.backlog.fetch_add(text.len(), SeqCst);
        let _ = queue.jobs.send(Job::Write(Text { stream: self, text }));
    }

    /// How many queued bytes the stream's reader has yet to take.
    pub(crate) fn backlog(self) -> usize {
        self.queue().map_or(0, |queue| queue.backlog.load(SeqCst))
    }

    /// Waits until all that was sent before this call is written, or has failed.
    pub(crate) fn written(self) -> impl Future<Output = ()> + Send {
        let (sender, receiver) = oneshot::channel::<()>();
        self.drop_when_written(sender);
        async {
            let _ = receiver.await;
        }
    }

    /// Drops `sender` once all that was sent so far is written, which wakes its receiver.
    fn drop_when_written(self, sender: impl Send + 'static) {
        if let Some(queue) = self.queue() {
            let _ = queue.jobs.send(Job::Release(Box::new(sender)));
            queue.writer.unpark();
        }
    }

    fn queue(self) -> Option<&'static Queue> {
        let queues = QUEUES.get()?;
        Some(match self {
            Self::Out => &queues.stdout,
            Self::Err => &queues.stderr,
        })
    }
}

/// Starts the background threads. From here on, [`Stream::send`] never waits.
pub(crate) fn detach() {
    QUEUES.get_or_init(|| {
        let stdout = Queue::start();
        // Streams that lead to one place share a thread, which keeps their order.
        let stderr = if file_identity(io::stdout()) == file_identity(io::stderr()) {
            stdout.clone()
        } else {
            Queue::start()
        };
        Queues { stdout, stderr }
    });
}

fn file_identity(file: impl AsFd) -> Option<(rustix::fs::Dev, u64)> {
    let stat = rustix::fs::fstat(file).ok()?;
    Some((stat.st_dev, stat.st_ino))
}

/// Waits until all is written, and returns whether it was. Only a signal makes it give up.
pub(crate) fn flush() -> bool {
    let (sender, receiver) = mpsc::channel::<()>();
    Stream::Out.drop_when_written(sender.clone());
    Stream::Err.drop_when_written(sender);

    let total_backlog = || Stream::Out.backlog() + Stream::Err.backlog();
    let mut last_backlog = total_backlog();
    let mut last_progress = None;
    while receiver.recv_timeout(BATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let backlog = total_backlog();
        // After a second signal, a reader's progress no longer buys it time.
        if backlog != last_backlog && !signals::came_again() {
            last_progress = Some(Instant::now());
        }
        last_backlog = backlog;
        if let Some(signalled) = signals::first() {
            let idle_since = last_progress.unwrap_or(signalled).max(signalled);
            if idle_since.elapsed() > GRACE_PERIOD {
                return false;
            }
        }
    }
    true
}

/// Whether standard output still has a reader, and room.
pub(crate) fn is_open() -> bool {
    STDOUT_ERROR.get().is_none()
}

/// Why standard output could not be written. A reader that has gone is no failure.
pub(crate) fn failure() -> Option<&'static io::Error> {
    STDOUT_ERROR
        .get()
        .filter(|error| error.kind() != ErrorKind::BrokenPipe)
}

struct Queues {
    stdout: Queue,
    stderr: Queue,
}

/// The handle of one writing thread.
#[derive(Clone)]
struct Queue {
    jobs: mpsc::Sender<Job>,
    writer: Thread,
    /// The bytes that are queued and not yet written.
    backlog: Arc<AtomicUsize>,
}

enum Job {
    Write(Text),
    /// Drop this value, once all earlier text is written.
    Release(Box<dyn Send>),
}

struct Text {
    stream: Stream,
    text: String,
}

impl Queue {
    fn start() -> Self {
        let (sender, receiver) = mpsc::channel();
        let backlog = Arc::new(AtomicUsize::new(0));
        let mut writer = Writer {
            pending: None,
            backlog: backlog.clone(),
        };
        let handle = thread::spawn(move || {
            while let Ok(first) = receiver.recv() {
                writer.take(first);
                for job in receiver.try_iter() {
                    writer.take(job);
                }
                writer.write_pending();
                thread::park_timeout(BATCH_INTERVAL);
            }
        });
        Self {
            jobs: sender,
            writer: handle.thread().clone(),
            backlog,
        }
    }
}

/// The state of a writing thread, which joins small texts into one write.
struct Writer {
    pending: Option<Text>,
    backlog: Arc<AtomicUsize>,
}

impl Writer {
    fn take(&mut self, job: Job) {
        match job {
            Job::Write(next) => self.buffer(next),
            Job::Release(sender) => {
                self.write_pending();
                drop(sender);
            }
        }
    }

    fn buffer(&mut self, next: Text) {
        if let Some(pending) = &mut self.pending
            && pending.stream == next.stream
            && pending.text.len() + next.text.len() <= CHUNK_BYTES
        {
            pending.text.push_str(&next.text);
        } else {
            self.write_pending();
            self.pending = Some(next);
        }
    }

    fn write_pending(&mut self) {
        let Some(Text { mut stream, text }) = self.pending.take() else {
            return;
        };
        for chunk in text.as_bytes().chunks(CHUNK_BYTES) {
            let _ = stream.write_all(chunk);
            self.backlog.fetch_sub(chunk.len(), SeqCst);
        }
    }
}
