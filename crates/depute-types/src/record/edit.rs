use camino::Utf8PathBuf;

/// A file's bytes, or where a link leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    /// The bytes.
    pub bytes: Vec<u8>,
    /// A file's permission bits, or [`LINK`](Self::LINK).
    pub mode: u32,
}

impl Content {
    /// The mode of a symbolic link.
    pub const LINK: u32 = 0o120_000;

    /// Whether it is a file whose lines mean something.
    pub fn is_text(&self) -> bool {
        self.mode != Self::LINK && !self.bytes.contains(&0)
    }
}

impl From<(Vec<u8>, u32)> for Content {
    fn from((bytes, mode): (Vec<u8>, u32)) -> Self {
        Self { bytes, mode }
    }
}

/// A file or link that is made, changed or removed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    /// Its place, relative to the project.
    pub path: Utf8PathBuf,
    /// What is there before.
    pub old: Option<Content>,
    /// What is there after.
    pub new: Option<Content>,
    /// How many of the folders above it come or go with it.
    pub folders: usize,
}

impl Edit {
    /// An edit with which no folder comes or goes.
    pub fn new(path: impl Into<Utf8PathBuf>, old: Option<Content>, new: Option<Content>) -> Self {
        Self {
            path: path.into(),
            old,
            new,
            folders: 0,
        }
    }
}
