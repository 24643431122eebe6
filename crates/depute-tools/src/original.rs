//! The project that a private copy stands in for, and how the copy's commands are shown it.

use std::{fs, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Access, Reach};
use depute_isolation::Mounted;
use depute_sandbox::real_path;
use depute_snapshot::Watch;
use depute_types::Mirror;

use crate::confinement::Limits;

/// The folders in `node_modules` that tools write as they run.
const CACHES: [&str; 3] = [".cache", ".vite", ".vite-temp"];
/// What programs say of a path that they can't reach, without the first letter, whose case varies.
const UNREACHABLE_SIGNS: [&str; 2] = ["ermission denied", "o such file"];

/// The project that a workspace is a private copy of.
#[derive(Debug)]
pub(crate) struct Original {
    /// The project's folder and its copy.
    pub(crate) mirror: Mirror,
    /// The top of the project's repository and its copy. They differ from `mirror` if the project is a subfolder.
    pub(crate) top: Mirror,
    /// The path by which links in the copy reach the original's top.
    pub(crate) path_to_top: Utf8PathBuf,
    /// Whether commands see the copy mounted in the project's place.
    pub(crate) is_mounted: bool,
    /// The large folders that the copy borrows from the project. Only a mount shows them in the copy.
    pub(crate) borrowed: Vec<Mounted>,
    /// Records what commands change in the project itself, if nothing confines them to the copy.
    pub(crate) watch: Option<Arc<Watch>>,
}

impl Original {
    /// Has a command see the copy in the project's place, with the folders that it borrows.
    pub(crate) fn mount(&self, reach: &mut Reach) {
        reach.show_at(&self.top.copy, &self.top.project);
        reach.show_at(&self.top.project, &self.path_to_top);
        for folder in &self.borrowed {
            self.mount_borrowed(folder, reach);
        }
    }

    fn mount_borrowed(&self, folder: &Mounted, reach: &mut Reach) {
        let in_project = self.mirror.project.join(&folder.path);
        let in_copy = self.mirror.copy.join(&folder.path);
        if !is_real_folder(&in_project) || !is_real_folder(&in_copy) {
            return;
        }
        reach.allow_reading(&in_project);
        let is_writable = reach.writes(&in_copy);
        if is_writable && let Some(layer) = &folder.layer {
            reach.lend(&in_project, &in_copy, Access::Layered(layer.clone()));
            return;
        }
        reach.lend(&in_project, &in_copy, Access::ReadOnly);
        if !is_writable {
            return;
        }
        // Without a layer for writes, each cache gets a folder of the copy's own.
        for name in CACHES {
            if is_real_folder(&in_project.join(name)) {
                let cache = in_copy.join(name);
                let _ = fs::create_dir(&cache);
                if is_real_folder(&cache) {
                    reach.lend(&cache, &cache, Access::Writable);
                }
            }
        }
    }

    /// Where the file really is that a command sees at this absolute path in the copy, if that is in a borrowed folder.
    pub(crate) fn borrowed_path(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let real = real_path(path);
        let relative = real.strip_prefix(&self.mirror.copy).ok()?;
        let folder = self
            .borrowed
            .iter()
            .find(|folder| relative.starts_with(&folder.path))?;
        let in_project = self.mirror.project.join(relative);
        if let Some(layer) = upper_layer(folder)
            && let Ok(inside) = relative.strip_prefix(&folder.path)
        {
            let written = layer.join(inside);
            if written.is_file() || (written.is_dir() && !in_project.exists()) {
                return Some(written);
            }
        }
        Some(in_project)
    }

    /// The folders that hold what commands have written to the borrowed ones.
    pub(crate) fn upper_layers(&self) -> impl Iterator<Item = Utf8PathBuf> {
        self.borrowed.iter().filter_map(upper_layer)
    }

    /// A hint for the model, if a command's `output` shows that the copy or its other `limits` got in the way.
    pub(crate) fn hint(&self, output: &str, limits: &Limits<'_>) -> Option<String> {
        if self.is_mounted {
            // The command printed the project's paths, and the limits are about the copy's.
            return self
                .busy_folder_hint(output)
                .or_else(|| limits.hint(&self.mirror.text_in_copy(output)));
        }
        if output.lines().any(|line| self.complains_of_project(line)) {
            return Some(format!(
                "[This command was confined. Your copy of the project is at {}; use that path.]",
                limits.project
            ));
        }
        limits.hint(output)
    }

    /// A hint for a command that failed to remove or move a borrowed folder.
    fn busy_folder_hint(&self, output: &str) -> Option<String> {
        let is_reported_busy = |path: &&Utf8PathBuf| {
            output
                .lines()
                .any(|line| line.contains("resource busy") && line.contains(path.as_str()))
        };
        let path = self
            .borrowed
            .iter()
            .map(|folder| &folder.path)
            .find(is_reported_busy)?;
        Some(format!(
            "[`{path}` is mounted in your copy, so the folder itself can't be removed or moved. Go on with it there.]"
        ))
    }

    /// Whether a line of output says that a path in the original project couldn't be reached.
    fn complains_of_project(&self, line: &str) -> bool {
        let is_complaint = UNREACHABLE_SIGNS.iter().any(|sign| line.contains(sign));
        is_complaint && self.mirror.text_in_copy(line) != line
    }
}

/// Whether `path` is a folder with no link on the way. An earlier command may have put a link in its place.
fn is_real_folder(path: &Utf8Path) -> bool {
    real_path(path) == path && path.is_dir()
}

fn upper_layer(folder: &Mounted) -> Option<Utf8PathBuf> {
    Some(folder.layer.as_ref()?.join(Access::UPPER))
}
