//! Finds the control files of subfolders, such as `web/.claude/settings.json`. They count once a
//! tool is started there.

use std::collections::{BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use ignore::WalkBuilder;

use super::{
    places::{NestedPlace, OTHER_TOOL_FILES, Places, SETTINGS_WITH_COMMANDS, is_guarded_subfolder},
    programs::Origin,
    scripts,
};
use crate::workspace::Workspace;

impl Workspace {
    /// The control files that any folder can have, by their paths within it.
    fn nested_names(&self) -> Vec<&Utf8Path> {
        let project = self.sandbox.base();
        let hosts_names = self
            .guarded
            .folders
            .iter()
            .filter_map(|folder| folder.strip_prefix(project).ok())
            // A visible name, such as that of a plugin's `agents`, means nothing in another folder.
            .filter(|name| name.as_str().starts_with('.'));
        SETTINGS_WITH_COMMANDS
            .iter()
            .chain(OTHER_TOOL_FILES)
            .map(Utf8Path::new)
            .chain(hosts_names)
            .collect()
    }

    /// The nested places that these paths lie in or lead to. A relative path counts from the project.
    pub(super) fn nested_places_along(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Utf8Path>>,
    ) -> Vec<NestedPlace> {
        let project = self.sandbox.base();
        let names = self.nested_names();
        let mut places = BTreeSet::new();
        for path in paths {
            let path = path.as_ref();
            for step in path.strip_prefix(project).unwrap_or(path).ancestors() {
                let (Some(subfolder), Some(last)) = (step.parent(), step.file_name()) else {
                    continue;
                };
                for &name in &names {
                    if first_part(name).eq_ignore_ascii_case(last)
                        && is_guarded_subfolder(subfolder)
                    {
                        places.insert(NestedPlace {
                            subfolder: project.join(subfolder),
                            name: name.into(),
                        });
                    }
                }
            }
        }
        places.into_iter().collect()
    }

    /// The nested places that exist as a command begins.
    pub(super) fn existing_nested_places(&self) -> Vec<NestedPlace> {
        let Some(watch) = &self.watch else {
            return Vec::new();
        };
        let first_parts: HashSet<&str> = self.nested_names().into_iter().map(first_part).collect();
        self.nested_places_along(watch.paths_named(&first_parts))
    }

    /// The nested places in which the running commands have made a file.
    pub(super) fn new_nested_places(&self) -> Vec<NestedPlace> {
        match &self.watch {
            Some(watch) => self.nested_places_along(watch.new_files()),
            None => Vec::new(),
        }
    }

    /// The nested places that a walk of the project finds, for when no snapshot knows them.
    pub(super) fn nested_places_on_disk(&self) -> Vec<NestedPlace> {
        let paths = WalkBuilder::new(self.sandbox.base())
            .standard_filters(false)
            .filter_entry(|entry| {
                entry.file_name() != ".git" && !depute_snapshot::Rebuilt::is_at(entry.path())
            })
            .build()
            .flatten()
            .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
        self.nested_places_along(paths)
    }

    /// The settings with commands that the subfolders above these absolute paths may have.
    pub(super) fn settings_above(&self, paths: &[Utf8PathBuf]) -> Vec<NestedPlace> {
        let project = self.sandbox.base();
        let subfolders: BTreeSet<&Utf8Path> = paths
            .iter()
            .filter_map(|path| path.strip_prefix(project).ok()?.parent())
            .flat_map(Utf8Path::ancestors)
            .filter(|subfolder| is_guarded_subfolder(subfolder))
            .collect();
        let mut settings = Vec::new();
        for subfolder in subfolders {
            settings.extend(SETTINGS_WITH_COMMANDS.iter().map(|name| NestedPlace {
                subfolder: project.join(subfolder),
                name: name.into(),
            }));
        }
        settings
    }

    /// Adds the project's scripts that these subfolders' settings run.
    pub(super) fn add_nested_scripts(&self, settings: &BTreeSet<NestedPlace>, places: &mut Places) {
        let finder = self.finder();
        for place in settings.iter().filter(|place| place.has_commands()) {
            let origin = Origin::new(&place.subfolder, finder.home());
            for script in scripts::run_by_file(&place.path(), &origin) {
                match script.strip_prefix(&place.subfolder) {
                    // It belongs to the subfolder, and so may move or go with that.
                    Ok(name) => places.add_nested([NestedPlace {
                        subfolder: place.subfolder.clone(),
                        name: name.into(),
                    }]),
                    Err(_) if script.starts_with(finder.project) => places.all.push(script),
                    Err(_) => {}
                }
            }
        }
    }
}

fn first_part(name: &Utf8Path) -> &str {
    name.iter().next().unwrap_or_default()
}
