//! The folders from which all others are found.

use camino::{Utf8Path, Utf8PathBuf};

#[derive(Debug, Clone, Default)]
pub(crate) struct Locations {
    pub(crate) home: Utf8PathBuf,
    pub(crate) project: Option<Utf8PathBuf>,
    /// Each of other tools' folders in the home folder that the user has moved, and where it is.
    pub(crate) moved: Vec<(&'static str, Utf8PathBuf)>,
    /// The folder of Claude Code's managed settings.
    pub(crate) managed: Option<Utf8PathBuf>,
    /// The root of the repository around the project, if commands can read that.
    pub(crate) repository: Option<Utf8PathBuf>,
    /// The folder in which the user started.
    pub(crate) start: Option<Utf8PathBuf>,
}

impl Locations {
    /// The project's subfolders on the way to the one in which the user started, from the top down and with that one.
    pub(crate) fn way_to_start(&self) -> Vec<&Utf8Path> {
        let (Some(start), Some(project)) = (&self.start, &self.project) else {
            return Vec::new();
        };
        let inside = start.strip_prefix(project).unwrap_or("".into());
        let mut folders: Vec<_> = inside.ancestors().filter(|folder| *folder != "").collect();
        folders.reverse();
        folders
    }

    /// The folder in which the user started, and each above it up to the root of the repository or else of the project.
    pub(crate) fn start_and_above(&self) -> Vec<Utf8PathBuf> {
        let Some(project) = &self.project else {
            return Vec::new();
        };
        let start = self
            .start
            .as_ref()
            .filter(|start| start.starts_with(project));
        let top = self.repository.as_ref().unwrap_or(project);
        let folders = start.unwrap_or(project).ancestors();
        folders
            .take_while(|folder| folder.starts_with(top))
            .map(Into::into)
            .collect()
    }

    /// Where another tool's `path`, such as `.claude/skills`, is for this user.
    pub(crate) fn in_home(&self, path: &str) -> Utf8PathBuf {
        for (folder, place) in &self.moved {
            if let Ok(inside) = Utf8Path::new(path).strip_prefix(folder) {
                return place.components().chain(inside.components()).collect();
            }
        }
        self.home.join(path)
    }
}
