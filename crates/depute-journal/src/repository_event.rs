//! What a record says about the changes that commands made to a repository.

use crate::format::StoredRepository;

/// What commands did to one repository, at one time.
#[derive(Debug, Clone)]
pub(crate) struct RepositoryEvent {
    pub(crate) change: StoredRepository,
    pub(crate) turn: usize,
    /// The index, among the project folders that the run has used, of the one that it happened in.
    pub(crate) place: usize,
    /// Whether an undo has restored what it destroyed. Anything missing after that is a person's doing.
    pub(crate) is_undone: bool,
    /// Whether only background commands were running.
    pub(crate) is_background: bool,
}
