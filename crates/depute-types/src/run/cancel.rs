use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;

/// A cancellation token. Clones are the same token.
///
/// It needs no async runtime, unlike Tokio's, so the crates that have none can check it too.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<State>);

#[derive(Debug, Default)]
struct State {
    is_cancelled: AtomicBool,
    event: event_listener::Event,
    children: Mutex<Vec<Weak<State>>>,
    /// Keeps the way from the ancestors to this token alive.
    _parent: Option<Cancel>,
}

impl Cancel {
    /// A token that isn't cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// A token that is cancelled with this one, and that can also be cancelled alone.
    #[must_use]
    pub fn child(&self) -> Self {
        let child = Self(Arc::new(State {
            _parent: Some(self.clone()),
            ..State::default()
        }));
        let mut children = self.0.children.lock();
        // Forget the dropped children before the list would grow.
        if children.len() == children.capacity() {
            children.retain(|child| child.strong_count() > 0);
        }
        children.push(Arc::downgrade(&child.0));
        if self.is_cancelled() {
            child.cancel();
        }
        child
    }

    /// Cancels this token and its children, for good.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::SeqCst);
        self.0.event.notify(usize::MAX);
        let children = std::mem::take(&mut *self.0.children.lock());
        for child in children.iter().filter_map(Weak::upgrade) {
            Self(child).cancel();
        }
    }

    /// Whether this token is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::SeqCst)
    }

    /// Waits until this token is cancelled.
    pub async fn cancelled(&self) {
        let listener = self.0.event.listen();
        if !self.is_cancelled() {
            listener.await;
        }
    }
}
