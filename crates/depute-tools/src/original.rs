use camino::Utf8PathBuf;
use depute_types::Mirror;

/// The project that a workspace stands in for.
#[derive(Debug)]
pub(crate) struct Original {
    pub(crate) mirror: Mirror,
    /// The path by which the copy reaches what the project lends it.
    pub(crate) aside: Utf8PathBuf,
    /// Whether a command may be shown the copy in the project's place.
    pub(crate) may_stand_in: bool,
}
