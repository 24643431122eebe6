use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Instant,
};

use camino::Utf8PathBuf;
use depute_definition::{Origin, Reading};
use parking_lot::Mutex;

use crate::{
    AgentFile, Agents, Folders, Scope,
    files::{self, Stamp},
    folders::Source,
    plugins::Plugin,
    walk::{Found, Walk},
};

const BUILTINS: &[&str] = &[
    include_str!("../builtin/general.md"),
    include_str!("../builtin/explore.md"),
];

type Cache = HashMap<Utf8PathBuf, (Stamp, AgentFile)>;

/// The agents and skills that serve one project. Clones share what they have read.
#[derive(Debug, Clone)]
pub struct Registry {
    folders: Arc<Folders>,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    /// What the files were read as. A plugin may change its scope, and not its files.
    sources: Vec<Source>,
    cache: Cache,
    latest: Option<(Instant, Arc<Scan>)>,
    /// What the latest scan found, unless some file was too fresh, or unreadable, to be remembered.
    walks: Option<Vec<Walk>>,
}

/// The agents, and the places on which they depend.
#[derive(Debug)]
#[cfg_attr(not(feature = "watch"), expect(dead_code))]
pub(crate) struct Scan {
    pub(crate) agents: Arc<Agents>,
    pub(crate) folders: Vec<Utf8PathBuf>,
    pub(crate) links: Vec<Utf8PathBuf>,
}

impl Registry {
    /// A registry that has read nothing yet.
    pub fn new(folders: Folders) -> Self {
        Self {
            folders: Arc::new(folders),
            state: Arc::default(),
        }
    }

    /// Where it looks.
    pub fn folders(&self) -> &Folders {
        &self.folders
    }

    /// The agent files as they are now. Only changed files are read again, and with none it gives the same `Arc`.
    pub fn agents(&self) -> Arc<Agents> {
        self.agents_since(Instant::now())
    }

    /// The agent files as they were at `moment` or later, so that a burst of spawns can share one look.
    #[doc(hidden)]
    pub fn agents_since(&self, moment: Instant) -> Arc<Agents> {
        self.scan(moment).agents.clone()
    }

    pub(crate) fn scan(&self, moment: Instant) -> Arc<Scan> {
        let mut state = self.state.lock();
        if let Some((_, scan)) = state
            .latest
            .as_ref()
            .filter(|(started, _)| *started >= moment)
        {
            return scan.clone();
        }
        let started = Instant::now();
        let sources = self.folders.sources();
        if state.sources != sources {
            *state = State {
                sources: sources.clone(),
                ..State::default()
            };
        }
        let walks = Vec::from_iter(sources.iter().map(Walk::of_source));
        if state.walks.as_ref() == Some(&walks)
            && let Some((checked, scan)) = &mut state.latest
        {
            *checked = started;
            return scan.clone();
        }
        let builtin = Source::native(Utf8PathBuf::new(), Scope::Builtin);
        let builtins = BUILTINS
            .iter()
            .map(|text| AgentFile::new(&builtin, None, Reading::of(text, Origin::native())));
        let (mut entries, mut folders, mut links) =
            (Vec::from_iter(builtins), Vec::new(), Vec::new());
        let mut earlier = std::mem::take(&mut state.cache);
        for (source, walk) in sources.iter().zip(&walks) {
            let load = |(path, found)| load(source, path, found, &mut earlier, &mut state.cache);
            entries.extend(walk.found.iter().cloned().map(load));
            folders.extend_from_slice(&walk.folders);
            links.extend_from_slice(&walk.links);
        }
        let mut files = walks
            .iter()
            .flat_map(|walk| &walk.found)
            .filter(|(_, found)| matches!(found, Found::File(_)));
        state.walks = files
            .all(|(path, _)| state.cache.contains_key(path))
            .then_some(walks);
        let scan = Arc::new(Scan {
            agents: Arc::new(Agents::settle(entries)),
            folders,
            links,
        });
        state.latest = Some((started, scan.clone()));
        scan
    }

    /// The entries for files or folders anywhere. Those that serve this project have their real status,
    /// and the rest are judged among themselves.
    pub fn inspect(&self, paths: &[Utf8PathBuf]) -> Vec<AgentFile> {
        let agents = self.agents();
        let known: HashMap<_, _> = agents
            .entries()
            .iter()
            .map(|entry| (entry.place(), entry))
            .collect();
        let find = |path: &Utf8PathBuf| match path.metadata() {
            Ok(metadata) if !metadata.is_dir() => vec![(path.clone(), Found::file(&metadata))],
            _ => Walk::of(path).found,
        };
        let found: BTreeMap<_, _> = paths.iter().flat_map(find).collect();
        let (mut ours, mut others) = (Vec::new(), Vec::new());
        for (path, found) in found {
            match known.get(path.as_str()) {
                Some(&entry) => ours.push(entry.clone()),
                None => others.push(load(
                    &Folders::source_like(&path),
                    path,
                    found,
                    &mut Cache::new(),
                    &mut Cache::new(),
                )),
            }
        }
        ours.extend_from_slice(Agents::settle(others).entries());
        ours
    }
}

fn load(
    source: &Source,
    path: Utf8PathBuf,
    found: Found,
    earlier: &mut Cache,
    cache: &mut Cache,
) -> AgentFile {
    let entry = |reading| AgentFile::new(source, Some(&path), reading);
    let stamp = match found {
        Found::File(stamp) => stamp,
        Found::Fault(diagnostic) => return entry(diagnostic.into()),
        Found::Hidden(diagnostic) => {
            return AgentFile {
                hides_files: true,
                ..entry(diagnostic.into())
            };
        }
    };
    let entry = match earlier.remove(&path) {
        Some((then, entry)) if Some(then) == stamp => entry,
        _ => match files::read(&path) {
            Ok(bytes) => {
                // In the frontmatter too, where a pattern may name the plugin's own script.
                let text = source
                    .plugin
                    .as_ref()
                    .and_then(|it| Some((it, depute_frontmatter::decode(&bytes).ok()?)));
                let filled = text.map(|(plugin, text)| Plugin::fill(&plugin.root, &text));
                entry(Reading::of_bytes(
                    filled.as_ref().map_or(&bytes, String::as_bytes),
                    source.origin(&path),
                ))
            }
            // The cause may pass, as a lack of file descriptors does, so it isn't remembered.
            Err(diagnostic) => return entry(diagnostic.into()),
        },
    };
    cache.extend(stamp.map(|stamp| (path, (stamp, entry.clone()))));
    entry
}
