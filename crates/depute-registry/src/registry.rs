//! Scans the agents folders, and caches what it has read.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Instant,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Origin, Reading};
use parking_lot::Mutex;

use crate::{
    AgentFile, Agents, Folders, Scope,
    files::{self, Stamp},
    plugins,
    source::Source,
    walk::{Found, Walk},
};

const BUILTIN_AGENTS: &[&str] = &[
    include_str!("../builtin/general.md"),
    include_str!("../builtin/explore.md"),
];

/// The agents and skills that serve one project. Clones share what they have read.
#[derive(Debug, Clone)]
pub struct Registry {
    folders: Arc<Folders>,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    /// The sources of the latest scan. If they change, nothing is reused: a plugin's scope may change
    /// while its files don't.
    sources: Vec<Source>,
    cache: Cache,
    latest: Option<LatestScan>,
}

#[derive(Debug)]
struct LatestScan {
    scan: Arc<Scan>,
    /// When the scan was last known to be up to date.
    checked_at: Instant,
    /// Whether every file that it found is cached. Only then do equal walks mean equal agents.
    is_fully_cached: bool,
}

/// The agents at one moment, and the walks that found them.
#[derive(Debug)]
pub(crate) struct Scan {
    pub(crate) agents: Arc<Agents>,
    pub(crate) walks: Vec<Walk>,
}

impl Registry {
    /// Creates a registry that has read nothing yet.
    pub fn new(folders: Folders) -> Self {
        Self {
            folders: Arc::new(folders),
            state: Arc::default(),
        }
    }

    /// The folders in which the registry looks.
    pub fn folders(&self) -> &Folders {
        &self.folders
    }

    /// The agent files as they are now. Only changed files are read again, and if there are none, this
    /// returns the same `Arc` as before.
    pub fn agents(&self) -> Arc<Agents> {
        self.agents_since(Instant::now())
    }

    /// The agent files as they were at `moment` or later. Callers that pass the same moment, such as a
    /// burst of spawns, share one scan of the disk.
    pub fn agents_since(&self, moment: Instant) -> Arc<Agents> {
        self.scan(moment).agents.clone()
    }

    /// Reads the agent files at these paths, or in these folders, wherever they are.
    ///
    /// Those that serve this project have their real status. The others are compared only with each other.
    pub fn inspect(&self, paths: &[Utf8PathBuf]) -> Vec<AgentFile> {
        let mut found = BTreeMap::new();
        for path in paths {
            match path.metadata() {
                Ok(metadata) if !metadata.is_dir() => {
                    found.insert(path.clone(), Found::file(&metadata));
                }
                _ => found.extend(Walk::of_folder(path).found),
            }
        }

        let agents = self.agents();
        let serving: HashMap<_, _> = agents
            .entries()
            .iter()
            .map(|file| (file.place(), file))
            .collect();
        let mut files = Vec::new();
        let mut others = Vec::new();
        let mut loader = Loader::default();
        for (path, found) in &found {
            match serving.get(path.as_str()) {
                Some(&file) => files.push(file.clone()),
                None => others.push(loader.load(&Source::guess(path), path, found)),
            }
        }
        files.extend_from_slice(Agents::resolve(others).entries());
        files
    }

    /// Returns a scan that was up to date at `moment` or later.
    pub(crate) fn scan(&self, moment: Instant) -> Arc<Scan> {
        let mut state = self.state.lock();
        if let Some(latest) = &state.latest
            && latest.checked_at >= moment
        {
            return latest.scan.clone();
        }

        let checked_at = Instant::now();
        let sources = self.folders.agent_sources();
        if state.sources != sources {
            *state = State {
                sources,
                ..State::default()
            };
        }
        let walks: Vec<_> = state.sources.iter().map(Walk::of_source).collect();
        if let Some(latest) = &mut state.latest
            && latest.is_fully_cached
            && latest.scan.walks == walks
        {
            latest.checked_at = checked_at;
            return latest.scan.clone();
        }

        let mut loader = Loader {
            previous: std::mem::take(&mut state.cache),
            ..Loader::default()
        };
        let mut files = builtin_agents();
        for (source, walk) in state.sources.iter().zip(&walks) {
            for (path, found) in &walk.found {
                files.push(loader.load(source, path, found));
            }
        }
        let scan = Arc::new(Scan {
            agents: Arc::new(Agents::resolve(files)),
            walks,
        });
        state.cache = loader.current;
        state.latest = Some(LatestScan {
            scan: scan.clone(),
            checked_at,
            is_fully_cached: !loader.has_uncached,
        });
        scan
    }
}

fn builtin_agents() -> Vec<AgentFile> {
    let source = Source::native(Utf8PathBuf::new(), Scope::Builtin);
    BUILTIN_AGENTS
        .iter()
        .map(|text| AgentFile::new(&source, None, Reading::of(text, Origin::native())))
        .collect()
}

type Cache = HashMap<Utf8PathBuf, (Stamp, AgentFile)>;

/// Reads the files of one scan. It moves the unchanged ones from the previous cache to the current one, so
/// that files which are gone drop out.
#[derive(Default)]
struct Loader {
    previous: Cache,
    current: Cache,
    /// Whether some file was too new to be cached, or couldn't be read.
    has_uncached: bool,
}

impl Loader {
    fn load(&mut self, source: &Source, path: &Utf8Path, found: &Found) -> AgentFile {
        match found {
            Found::File(stamp) => self.load_file(source, path, *stamp),
            Found::Unusable(diagnostic) => AgentFile::unusable(source, path, diagnostic.clone()),
            Found::UnlistedFolder(diagnostic) => {
                AgentFile::unlisted_folder(source, path, diagnostic.clone())
            }
        }
    }

    fn load_file(&mut self, source: &Source, path: &Utf8Path, stamp: Option<Stamp>) -> AgentFile {
        let result = match self.previous.remove(path) {
            Some((cached_stamp, file)) if Some(cached_stamp) == stamp => Ok(file),
            _ => read_agent_file(source, path),
        };
        match (&result, stamp) {
            (Ok(file), Some(stamp)) => {
                self.current.insert(path.into(), (stamp, file.clone()));
            }
            // An error isn't cached, since its cause may pass, as a lack of file descriptors does.
            _ => self.has_uncached = true,
        }
        result.unwrap_or_else(|error| AgentFile::unusable(source, path, error))
    }
}

fn read_agent_file(source: &Source, path: &Utf8Path) -> Result<AgentFile, Diagnostic> {
    let mut bytes = files::read(path)?;
    // This includes the frontmatter, where a pattern may name the plugin's own script.
    if let Some(plugin) = &source.plugin
        && let Ok(text) = depute_frontmatter::decode(&bytes)
    {
        bytes = plugins::expand_root(&text, &plugin.root).into_bytes();
    }
    Ok(AgentFile::new(
        source,
        Some(path),
        Reading::of_bytes(&bytes, source.origin(path)),
    ))
}
