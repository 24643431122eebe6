use std::fmt;

/// Keeps a confined process alive.
///
/// The process and all that it started are killed when this is dropped, or when our process dies,
/// unless the back end [leaves that open](crate::Confiner::leaves_open). Drop it before you kill
/// the process yourself.
#[must_use]
pub struct Tether {
    _guard: Box<dyn Send + Sync>,
}

impl Tether {
    /// Wraps a back end's `guard`, which ends the process when it is dropped.
    pub(crate) fn new(guard: impl Send + Sync + 'static) -> Self {
        Self {
            _guard: Box::new(guard),
        }
    }

    /// A tether for a back end that has no way to end a process.
    pub(crate) fn inert() -> Self {
        Self::new(())
    }
}

impl fmt::Debug for Tether {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tether").finish_non_exhaustive()
    }
}
