//! The list of package caches. Add a row to let another tool's installations work in the sandbox.
//!
//! A row must name nothing that holds a token or a setting. Patterns are globs, relative to the cache.

use camino::{Utf8Path, Utf8PathBuf};
use globset::GlobBuilder;

use crate::variables::Environment;

/// One tool's cache.
#[derive(Debug)]
pub(crate) struct KnownCache {
    pub(crate) parent: Parent,
    /// Its usual path in `parent`.
    pub(crate) name: &'static str,
    /// The variables that move it.
    pub(crate) variables: &'static [&'static str],
    /// Whether its tool needs write access even to read the cache, for example to take a lock.
    pub(crate) needs_write_to_read: bool,
    /// Whether its tool writes only the files at its top in order to read, as for an index.
    pub(crate) has_written_index: bool,
    /// The file that a project must have for this cache to count.
    pub(crate) only_beside: Option<&'static str>,
    /// Patterns for the folders that are each one installation, such as an environment or a browser.
    pub(crate) installations: &'static [&'static str],
    /// The folders at its top that hold only downloads, if it has installations too.
    pub(crate) downloads: &'static [&'static str],
    /// Patterns for the files that its tool must rewrite so that it finds what it has added.
    indexes: &'static [&'static str],
    pub(crate) has_poetry_environments: bool,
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
    /// `~/.cargo`.
    Cargo,
    /// `~/go/pkg/mod`, which is itself a cache.
    GoModules,
    /// `~/go/pkg`.
    GoPackages,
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
        needs_write_to_read: false,
        has_written_index: false,
        only_beside: None,
        installations: &[],
        downloads: &[],
        indexes: &[],
        has_poetry_environments: false,
    }
}

impl KnownCache {
    const fn written_to_read(mut self) -> Self {
        self.needs_write_to_read = true;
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

    const fn installations(mut self, patterns: &'static [&'static str]) -> Self {
        self.installations = patterns;
        self
    }

    const fn downloads(mut self, folders: &'static [&'static str]) -> Self {
        self.downloads = folders;
        self
    }

    const fn indexes(mut self, patterns: &'static [&'static str]) -> Self {
        self.indexes = patterns;
        self
    }

    const fn with_poetry_environments(mut self) -> Self {
        self.has_poetry_environments = true;
        self
    }

    pub(crate) fn is_installation(&self, path: &Utf8Path) -> bool {
        let mut patterns = self.installations.iter();
        patterns.any(|pattern| matcher(pattern)(path.as_str()))
    }

    pub(crate) fn is_index(&self, path: &Utf8Path) -> bool {
        let mut patterns = self.indexes.iter();
        patterns.any(|pattern| matcher(pattern)(path.as_str()))
    }
}

/// Compiles a pattern, which costs far more than trying a path on it.
pub(crate) fn matcher(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    let compiled = glob.map(|glob| glob.compile_matcher());
    move |path| compiled.as_ref().is_ok_and(|glob| glob.is_match(path))
}

pub(crate) const KNOWN_CACHES: &[KnownCache] = &[
    cache(Parent::Caches, "pypoetry", &["POETRY_CACHE_DIR"])
        .installations(&["virtualenvs/*-py*"])
        .indexes(&["virtualenvs/envs.toml"])
        .downloads(&["artifacts", "cache"])
        .with_poetry_environments(),
    cache(Parent::XdgCache, "uv", &["UV_CACHE_DIR"])
        .written_to_read()
        .installations(&["environments-v*/*"])
        .indexes(&["simple-v*/**"]),
    cache(Parent::Caches, "pip", &["PIP_CACHE_DIR"]).written_to_read(),
    cache(
        Parent::Caches,
        "ms-playwright",
        &["PLAYWRIGHT_BROWSERS_PATH"],
    )
    .installations(&["*-*"]),
    cache(Parent::XdgCache, "pre-commit", &["PRE_COMMIT_HOME"])
        .with_written_index()
        .installations(&["repo*/*env-*"])
        .indexes(&["db.db"]),
    cache(Parent::XdgCache, "node/corepack", &["COREPACK_HOME"]).installations(&["v1/*/*"]),
    cache(Parent::Caches, "pnpm", &[])
        .written_to_read()
        .indexes(&["**/metadata*/**", "lockfile-verified.jsonl"]),
    // pnpm would take a store on another mount for one on another disk, and begin a new one. npm warns of its variable.
    cache(
        Parent::Pnpm,
        "store",
        &["npm_config_store_dir", "pnpm_config_store_dir"],
    )
    .written_to_read()
    .indexes(&["v*/index.db"])
    .only_beside("pnpm-lock.yaml"),
    cache(Parent::Caches, "yarn", &[]).written_to_read(),
    cache(Parent::Home, ".yarn/berry", &[]),
    cache(Parent::Gradle, "caches", &[])
        .written_to_read()
        .indexes(&["**/*.{bin,lock,properties}"]),
    cache(Parent::Gradle, "wrapper", &[]).written_to_read(),
    cache(Parent::Gradle, "jdks", &[]).installations(&["*"]),
    // Each `mvn install` rewrites a snapshot, and the next build must get the new one.
    cache(Parent::Home, ".m2/repository", &[]).indexes(&[
        "**/{_remote.repositories,maven-metadata*,resolver-status.properties}",
        "**/*-SNAPSHOT/*",
    ]),
    cache(Parent::Home, ".m2/wrapper", &[]),
    cache(Parent::Cargo, "registry", &[]).indexes(&["index/**"]),
    cache(Parent::Cargo, "git", &[]).indexes(&["db/*/{FETCH_HEAD,packed-refs,refs/**}"]),
    cache(Parent::GoModules, "", &[]).indexes(&["cache/download/**/list"]),
    cache(Parent::GoPackages, "sumdb", &[]).indexes(&["*/latest"]),
];

const IS_MACOS: bool = cfg!(target_os = "macos");

impl Parent {
    pub(crate) const CACHE_VARIABLE: &'static str = "XDG_CACHE_HOME";
    const GRADLE_VARIABLE: &'static str = "GRADLE_USER_HOME";
    /// The variables that are pointed at a folder of the run's own, since tools must be able to write in those parents.
    pub(crate) const STAND_IN_VARIABLES: [&'static str; 2] =
        [Self::CACHE_VARIABLE, Self::GRADLE_VARIABLE];

    pub(crate) fn stand_in_variable(self) -> Option<&'static str> {
        match self {
            Self::Caches | Self::XdgCache => Some(Self::CACHE_VARIABLE),
            Self::Gradle => Some(Self::GRADLE_VARIABLE),
            _ => None,
        }
    }

    /// The files in this folder by which processes that write its caches keep out of each other's way.
    pub(crate) fn lock_files(self) -> &'static [&'static str] {
        match self {
            Self::Cargo => &[".package-cache", ".package-cache-mutate", ".global-cache"],
            _ => &[],
        }
    }

    pub(crate) fn folder(self, environment: &Environment<'_>) -> Option<Utf8PathBuf> {
        match self {
            Self::Home => environment.home().map(Into::into),
            Self::Caches if IS_MACOS => Some(environment.home()?.join("Library/Caches")),
            Self::Caches | Self::XdgCache => environment.folder("XDG_CACHE_HOME", ".cache"),
            Self::Gradle => environment.folder("GRADLE_USER_HOME", ".gradle"),
            Self::Cargo => environment.cargo_home(),
            Self::GoModules => environment.go_module_cache(),
            Self::GoPackages => Some(environment.go_module_cache()?.parent()?.into()),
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
