//! Withholds the files into which a command has copied or moved withheld content that it could read.

use std::{
    collections::{BTreeSet, HashSet},
    hash::{BuildHasher, RandomState},
    io::Read,
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;
use depute_types::{HostAccess, Screen, ToolContext};

use super::lines::{MIN_LETTERS, each_line, letters};
use crate::workspace::Workspace;

const REASON: &str = "a command copied or moved a file there that a rule withholds";

/// The lines of some withheld files.
#[derive(Default)]
pub(super) struct Fingerprints {
    hasher: RandomState,
    of_each_file: Vec<HashSet<u64>>,
    of_all_files: HashSet<u64>,
}

impl Fingerprints {
    fn lines_of(&self, content: impl Read) -> HashSet<u64> {
        let mut lines = HashSet::new();
        each_line(content, |line| {
            let letters = letters(line);
            if letters.len() >= MIN_LETTERS {
                lines.insert(self.hasher.hash_one(letters));
            }
        });
        lines
    }

    pub(super) fn add(&mut self, content: impl Read) {
        let lines = self.lines_of(content);
        if !lines.is_empty() {
            self.of_all_files.extend(&lines);
            self.of_each_file.push(lines);
        }
    }

    /// Whether `content` has only withheld lines, or all of some withheld file. Sharing some lines is not enough, since a
    /// build's output shares many with its source.
    pub(super) fn matches(&self, content: impl Read) -> bool {
        let lines = self.lines_of(content);
        let is_excerpt = !lines.is_empty() && lines.is_subset(&self.of_all_files);
        // A build leaves files of one line, such as `export {};`, that any source may have too.
        let holds = |file: &HashSet<u64>| file.len() > 1 && file.is_subset(&lines);
        is_excerpt || self.of_each_file.iter().any(holds)
    }
}

/// A call's screen, which withholds the duplicates too.
struct WithDuplicates {
    screen: Arc<dyn Screen>,
    /// Their real paths.
    duplicates: BTreeSet<Utf8PathBuf>,
}

impl Workspace {
    /// The context of a call, with the duplicates that commands have made withheld from it.
    pub(crate) fn withholding_duplicates(&self, context: &ToolContext) -> ToolContext {
        let mut context = context.clone();
        let duplicates = self.duplicates.lock().clone();
        if !duplicates.is_empty()
            && let Some(screen) = context
                .screen
                .clone()
                .filter(|screen| screen.withholds_any())
        {
            context.screen = Some(Arc::new(WithDuplicates { screen, duplicates }));
        }
        context
    }
}

impl Screen for WithDuplicates {
    fn withholds(&self, path: &Utf8Path) -> Option<String> {
        let is_duplicate = || self.duplicates.contains(&real_path(path));
        self.screen
            .withholds(path)
            .or_else(|| is_duplicate().then(|| REASON.into()))
    }

    fn locks(&self, path: &Utf8Path) -> Option<String> {
        self.screen.locks(path)
    }

    fn withheld(&self) -> Vec<Utf8PathBuf> {
        let mut withheld = self.screen.withheld();
        withheld.extend(
            self.duplicates
                .iter()
                .filter(|path| path.is_file())
                .cloned(),
        );
        withheld
    }

    fn access(&self, host: &str, port: u16) -> HostAccess {
        self.screen.access(host, port)
    }

    fn withholds_any(&self) -> bool {
        true
    }

    fn withholds_name(&self, path: &Utf8Path) -> bool {
        self.screen.withholds_name(path) || self.duplicates.contains(path)
    }
}
