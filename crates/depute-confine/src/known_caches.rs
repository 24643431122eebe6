//! The list of package caches. Add a row to let another tool's installations work in the sandbox.
//!
//! A row must name nothing that holds a token or a setting. Cargo's and Go's downloads come with their toolchains.

use camino::Utf8PathBuf;

use crate::variables::Environment;

/// One tool's cache.
#[derive(Debug)]
pub(crate) struct KnownCache {
    pub(crate) parent: Parent,
    /// Its usual path in `parent`.
    pub(crate) name: &'static str,
    /// The variables that move it.
    pub(crate) variables: &'static [&'static str],
    /// Whether its tool writes there even in order to read, as for a lock.
    pub(crate) is_written_to_read: bool,
    /// Whether its tool writes only the files at its top in order to read, as for an index.
    pub(crate) has_written_index: bool,
    /// The file that a project must have for this cache to count.
    pub(crate) only_beside: Option<&'static str>,
}

/// A folder that holds caches.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Parent {
    Home,
    /// `~/.cache`, or on macOS `~/Library/Caches`.
    Caches,
    /// `~/.cache` on every system.
    XdgCache,
    /// `~/.gradle`.
    Gradle,
    /// `~/.local/share/pnpm`, or on macOS `~/Library/pnpm`.
    Pnpm,
}

const fn cache(
    parent: Parent,
    name: &'static str,
    variables: &'static [&'static str],
) -> KnownCache {
    KnownCache {
        parent,
        name,
        variables,
        is_written_to_read: false,
        has_written_index: false,
        only_beside: None,
    }
}

impl KnownCache {
    const fn written_to_read(mut self) -> Self {
        self.is_written_to_read = true;
        self
    }

    const fn with_written_index(mut self) -> Self {
        self.has_written_index = true;
        self
    }

    const fn only_beside(mut self, file: &'static str) -> Self {
        self.only_beside = Some(file);
        self
    }
}

pub(crate) const KNOWN_CACHES: &[KnownCache] = &[
    cache(Parent::Caches, "pypoetry", &["POETRY_CACHE_DIR"]),
    cache(Parent::XdgCache, "uv", &["UV_CACHE_DIR"]).written_to_read(),
    cache(Parent::Caches, "pip", &["PIP_CACHE_DIR"]).written_to_read(),
    cache(
        Parent::Caches,
        "ms-playwright",
        &["PLAYWRIGHT_BROWSERS_PATH"],
    ),
    cache(Parent::XdgCache, "pre-commit", &["PRE_COMMIT_HOME"]).with_written_index(),
    cache(Parent::XdgCache, "node/corepack", &["COREPACK_HOME"]),
    cache(Parent::Caches, "pnpm", &[]).written_to_read(),
    // pnpm would take a store on another mount for one on another disk, and begin a new one. npm warns of its variable.
    cache(
        Parent::Pnpm,
        "store",
        &["npm_config_store_dir", "pnpm_config_store_dir"],
    )
    .written_to_read()
    .only_beside("pnpm-lock.yaml"),
    cache(Parent::Caches, "yarn", &[]).written_to_read(),
    cache(Parent::Home, ".yarn/berry", &[]),
    cache(Parent::Gradle, "caches", &[]).written_to_read(),
    cache(Parent::Gradle, "wrapper", &[]).written_to_read(),
    cache(Parent::Gradle, "jdks", &[]),
    cache(Parent::Home, ".m2/repository", &[]),
    cache(Parent::Home, ".m2/wrapper", &[]),
];

const IS_MACOS: bool = cfg!(target_os = "macos");

impl Parent {
    /// The variables that are pointed at a folder of the run's own, since tools must be able to write in those parents.
    pub(crate) const STAND_IN_VARIABLES: [&'static str; 2] = ["XDG_CACHE_HOME", "GRADLE_USER_HOME"];

    pub(crate) fn stand_in_variable(self) -> Option<&'static str> {
        let [caches, gradle] = Self::STAND_IN_VARIABLES;
        match self {
            Self::Caches | Self::XdgCache => Some(caches),
            Self::Gradle => Some(gradle),
            Self::Home | Self::Pnpm => None,
        }
    }

    pub(crate) fn folder(self, environment: &Environment<'_>) -> Option<Utf8PathBuf> {
        match self {
            Self::Home => environment.home().map(Into::into),
            Self::Caches if IS_MACOS => Some(environment.home()?.join("Library/Caches")),
            Self::Caches | Self::XdgCache => environment.folder("XDG_CACHE_HOME", ".cache"),
            Self::Gradle => environment.folder("GRADLE_USER_HOME", ".gradle"),
            Self::Pnpm if IS_MACOS => environment.folder("PNPM_HOME", "Library/pnpm"),
            Self::Pnpm => match environment.get("PNPM_HOME") {
                Some(folder) => Some(folder.into()),
                None => Some(
                    environment
                        .folder("XDG_DATA_HOME", ".local/share")?
                        .join("pnpm"),
                ),
            },
        }
    }
}
