//! The project that a copy stands in for, and how the copy's commands are shown it.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Access, Reach};
use depute_isolation::Mounted;
use depute_sandbox::real_path;
use depute_snapshot::Watch;
use depute_types::Mirror;

/// The folders in `node_modules` that tools write as they run.
const CACHES: [&str; 3] = [".cache", ".vite", ".vite-temp"];

/// The project that a workspace stands in for.
#[derive(Debug)]
pub(crate) struct Original {
    pub(crate) mirror: Mirror,
    /// The same for the top of the project's repository.
    pub(crate) top: Mirror,
    /// The path by which the copy reaches what it borrows from that top.
    pub(crate) aside: Utf8PathBuf,
    /// Whether a command is to be shown the copy in the project's place.
    pub(crate) is_mounted: bool,
    /// The folders that the copy has only where a mount shows them.
    pub(crate) mounted: Vec<Mounted>,
    /// It records what a command changes in the project, where nothing holds that to the copy.
    pub(crate) watch: Option<Arc<Watch>>,
}

impl Original {
    /// Has a command see the copy in the project's place, with the folders that it borrows.
    pub(crate) fn mount(&self, reach: &mut Reach) {
        reach.show_at(&self.top.copy, &self.top.project);
        reach.show_at(&self.top.project, &self.aside);
        // An earlier command may have put a link in the place of any of these folders.
        let is_plain = |folder: &Utf8Path| real_path(folder) == folder && folder.is_dir();
        for Mounted { path, layer, .. } in &self.mounted {
            let [theirs, ours] =
                [&self.mirror.project, &self.mirror.copy].map(|root| root.join(path));
            if !is_plain(&theirs) || !is_plain(&ours) {
                continue;
            }
            reach.allow_reading(&theirs);
            let is_writable = reach.writes(&ours);
            if let Some(layer) = layer.clone().filter(|_| is_writable) {
                reach.lend(&theirs, &ours, Access::Layered(layer));
                continue;
            }
            reach.lend(&theirs, &ours, Access::ReadOnly);
            for name in CACHES
                .into_iter()
                .filter(|name| is_writable && is_plain(&theirs.join(name)))
            {
                let cache = ours.join(name);
                let _ = std::fs::create_dir(&cache);
                if is_plain(&cache) {
                    reach.lend(&cache, &cache, Access::Writable);
                }
            }
        }
    }

    /// Where a command's version of this absolute path in the copy is, if that lies in a folder which only a mount shows.
    pub(crate) fn borrowed(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let real = real_path(path);
        let inside = real.strip_prefix(&self.mirror.copy).ok()?;
        let mounted = self
            .mounted
            .iter()
            .find(|it| inside.starts_with(&it.path))?;
        let in_project = self.mirror.project.join(inside);
        let written = written_in(mounted)
            .zip(inside.strip_prefix(&mounted.path).ok())
            .map(|(layer, rest)| layer.join(rest));
        Some(
            written
                .filter(|it| it.is_file() || (it.is_dir() && !in_project.exists()))
                .unwrap_or(in_project),
        )
    }

    /// The folders that hold what commands have written to the borrowed ones.
    pub(crate) fn layers(&self) -> impl Iterator<Item = Utf8PathBuf> {
        self.mounted.iter().filter_map(written_in)
    }

    /// A word for a command that failed to remove or move a borrowed folder.
    pub(crate) fn hint(&self, output: &str) -> Option<String> {
        let is_busy = |it: &&Mounted| {
            output
                .lines()
                .any(|line| line.contains("resource busy") && line.contains(it.path.as_str()))
        };
        let Mounted { path, .. } = self.mounted.iter().find(is_busy)?;
        Some(format!(
            "[`{path}` is mounted in your copy, so the folder itself can't be removed or moved. Go on with it there.]"
        ))
    }
}

fn written_in(mounted: &Mounted) -> Option<Utf8PathBuf> {
    Some(mounted.layer.as_ref()?.join(Access::UPPER))
}
