//! What an agent remembers about the hooks of its own life.

/// Which of an agent's hooks have fired.
#[derive(Default)]
pub(super) struct Fired {
    pub(super) has_started: bool,
    /// Whether the hooks of the agent's end have let its latest answer stand.
    pub(super) has_stopped: bool,
    /// How many answers those hooks have sent back.
    pub(super) blocked_stops: u32,
    /// What hooks have said for the model to read before its next request.
    pub(super) notes: Vec<String>,
}

/// Why a history is summarised.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trigger {
    Person,
    FullWindow,
}
