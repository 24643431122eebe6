use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;

/// A call's place among the calls of one reply. They start in order, and each waits until the one before it has ended
/// or has [let it start](Self::let_next_start).
#[derive(Clone)]
pub struct CallOrder {
    /// The call's position in the reply, from 0.
    pub index: usize,
    /// No earlier call of the reply has changed a file since this moment.
    pub no_writes_since: Instant,
    guard: Arc<Mutex<Option<Box<dyn Send>>>>,
}

impl CallOrder {
    /// The place of a call that keeps the next one waiting until `guard` is dropped.
    pub fn new(index: usize, no_writes_since: Instant, guard: impl Send + 'static) -> Self {
        Self {
            index,
            no_writes_since,
            guard: Arc::new(Mutex::new(Some(Box::new(guard)))),
        }
    }

    /// Lets the next call start, and run beside this one.
    pub fn let_next_start(&self) {
        self.guard.lock().take();
    }

    /// Whether the next call is still waiting for this one.
    pub fn is_exclusive(&self) -> bool {
        self.guard.lock().is_some()
    }
}
