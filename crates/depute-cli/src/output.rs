//! Standard output and error. While agents run, threads write them, so that no reader can hold up the run.

use std::{
    io::{self, ErrorKind, Write},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use crate::signals;

/// A pipe takes this much whole or not at all, and a reader that takes any of it is seen to be alive.
const PIECE_BYTES: usize = 4096;
/// Lines gather for this long unless someone waits for them, since waking a thread costs more than a line.
const PACE: Duration = Duration::from_millis(10);
/// After a signal, how long a reader may take nothing before the rest is given up. After a second one,
/// taking some no longer helps.
const PATIENCE: Duration = Duration::from_millis(600);

static QUEUES: OnceLock<[Queue; 2]> = OnceLock::new();
static FAILURE: OnceLock<io::Error> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Out,
    Err,
}

#[derive(Clone)]
struct Queue {
    items: mpsc::Sender<Item>,
    writer: Thread,
    /// In bytes.
    backlog: Arc<AtomicUsize>,
}

enum Item {
    Text(Stream, String),
    Then(Box<dyn FnOnce() + Send>),
}

/// It waits for the reader. Standard output takes nothing more after a failure, which [`failure`] then tells.
impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Err => io::stderr().write_all(bytes)?,
            Self::Out => {
                let mut stdout = io::stdout().lock();
                if is_open() {
                    let _ = stdout
                        .write_all(bytes)
                        .and_then(|()| stdout.flush())
                        .map_err(|error| FAILURE.set(error));
                }
                FAILURE.get().map_or(Ok(()), |error| Err(error.kind()))?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream {
    fn queue(self) -> Option<&'static Queue> {
        QUEUES.get().map(|queues| &queues[self as usize])
    }

    pub(crate) fn send(mut self, text: String) {
        match self.queue() {
            _ if text.is_empty() => {}
            Some(queue) => {
                queue.backlog.fetch_add(text.len(), SeqCst);
                let _ = queue.items.send(Item::Text(self, text));
            }
            None => drop(self.write_all(text.as_bytes())),
        }
    }

    /// The bytes that its reader has yet to take.
    pub(crate) fn backlog(self) -> usize {
        self.queue().map_or(0, |queue| queue.backlog.load(SeqCst))
    }

    /// Waits until all that was sent before this call is written, or has failed.
    pub(crate) fn written(self) -> impl Future<Output = ()> + Send {
        let (sender, written) = oneshot::channel();
        self.then(move || _ = sender.send(()));
        async { _ = written.await }
    }

    fn then(self, action: impl FnOnce() + Send + 'static) {
        if let Some(queue) = self.queue() {
            let _ = queue.items.send(Item::Then(Box::new(action)));
            queue.writer.unpark();
        }
    }
}

/// From here on, sending never waits. Streams that lead to one place share a thread, which keeps their order.
pub(crate) fn detach() {
    QUEUES.get_or_init(|| {
        let [out, err] = [
            rustix::fs::fstat(io::stdout()),
            rustix::fs::fstat(io::stderr()),
        ]
        .map(|file| file.ok().map(|it| (it.st_dev, it.st_ino)));
        let first = Queue::start();
        [
            first.clone(),
            if out == err { first } else { Queue::start() },
        ]
    });
}

/// Waits until all is written, and says whether it was. Only a signal makes it give up.
pub(crate) fn flush() -> bool {
    let (sender, done) = mpsc::channel::<()>();
    for (stream, sender) in [(Stream::Out, sender.clone()), (Stream::Err, sender)] {
        stream.then(move || drop(sender));
    }
    let left = || Stream::Out.backlog() + Stream::Err.backlog();
    let (mut last_left, mut last_progress) = (left(), None);
    while done.recv_timeout(PACE) == Err(mpsc::RecvTimeoutError::Timeout) {
        if std::mem::replace(&mut last_left, left()) != last_left && !signals::came_again() {
            last_progress = Some(Instant::now());
        }
        if signals::first()
            .is_some_and(|signal| last_progress.unwrap_or(signal).max(signal).elapsed() > PATIENCE)
        {
            return false;
        }
    }
    true
}

/// Whether standard output still has a reader, and room.
pub(crate) fn is_open() -> bool {
    FAILURE.get().is_none()
}

/// Why standard output could not be written. A reader that has gone is no failure.
pub(crate) fn failure() -> Option<&'static io::Error> {
    FAILURE
        .get()
        .filter(|error| error.kind() != ErrorKind::BrokenPipe)
}

impl Queue {
    fn start() -> Self {
        let ((items, queued), backlog) = (mpsc::channel(), Arc::new(AtomicUsize::new(0)));
        let left = backlog.clone();
        let writer = thread::spawn(move || {
            while let Ok(first) = queued.recv() {
                write_together(std::iter::once(first).chain(queued.try_iter()), &left);
                thread::park_timeout(PACE);
            }
        });
        Self {
            items,
            writer: writer.thread().clone(),
            backlog,
        }
    }
}

fn write_together(items: impl Iterator<Item = Item>, backlog: &AtomicUsize) {
    let write = |(mut stream, text): (Stream, String)| {
        for piece in text.as_bytes().chunks(PIECE_BYTES) {
            let _ = stream.write_all(piece);
            backlog.fetch_sub(piece.len(), SeqCst);
        }
    };
    let mut gathered: Option<(Stream, String)> = None;
    for item in items {
        match (item, &mut gathered) {
            (Item::Text(stream, text), Some((same, all)))
                if stream == *same && all.len() + text.len() <= PIECE_BYTES =>
            {
                all.push_str(&text);
            }
            (Item::Text(stream, text), _) => {
                gathered.replace((stream, text)).into_iter().for_each(write)
            }
            (Item::Then(action), _) => {
                gathered.take().into_iter().for_each(write);
                action();
            }
        }
    }
    gathered.into_iter().for_each(write);
}
