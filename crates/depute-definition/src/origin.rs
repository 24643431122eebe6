//! Where an agent file comes from.

use crate::Dialect;

/// What the location of a file says about how to read it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin<'a> {
    pub(crate) default_name: Option<&'a str>,
    pub(crate) dialect: Dialect,
}

impl<'a> Origin<'a> {
    /// The origin of a file in one of Depute's own folders, where `name` is required.
    pub fn native() -> Self {
        Self::default()
    }

    /// The origin of a file in another tool's folder, where `default_name` replaces a missing `name`.
    pub fn imported(default_name: &'a str) -> Self {
        Self {
            default_name: Some(default_name),
            dialect: Dialect::Common,
        }
    }

    /// Sets the dialect in which the file is written.
    #[must_use]
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    pub(crate) fn is_native(self) -> bool {
        self.default_name.is_none()
    }
}
