//! Works out the edits of a merge, without writing any.

use std::collections::{BTreeMap, HashMap};

use camino::{Utf8Path, Utf8PathBuf};
use depute_diff::merge::Sides;
use depute_sandbox::Sandbox;
use depute_types::{Content, Edit, Isolation, RunId};

use super::{
    file::{FileMerge, merge_file},
    outcome::Outcome,
};
use crate::{Error, files};

/// Plans one agent's change after another, each on top of those before it.
pub(super) struct Planner<'a> {
    tree: &'a Sandbox,
    /// Whether a conflict is written into its file.
    markers: bool,
    /// The files as the edits that are planned so far would leave them.
    planned: HashMap<Utf8PathBuf, Option<Content>>,
}

impl<'a> Planner<'a> {
    pub(super) fn new(tree: &'a Sandbox, markers: bool) -> Self {
        Self {
            tree,
            markers,
            planned: HashMap::new(),
        }
    }

    /// Returns the edits of the tree that merge an agent's `change`, and adds its conflicts to `outcome`.
    pub(super) fn plan(
        &mut self,
        agent: &RunId,
        change: &[Edit],
        outcome: &mut Outcome,
    ) -> Result<Vec<Edit>, Error> {
        self.handle_renames_of_case(change);
        let mut edits = Vec::new();
        for edit in change {
            let path = &edit.path;
            let ours = self.current(path)?;
            let sides = Sides {
                base: edit.old.as_ref(),
                ours: ours.as_ref(),
                theirs: edit.new.as_ref(),
            };
            match merge_file(sides, agent.as_str()) {
                FileMerge::Clean(content) => edits.push(self.set(path, content, edit.folders)?),
                FileMerge::Marked(content, conflict) => {
                    outcome.add_conflict(path, conflict);
                    if self.markers {
                        edits.push(self.set(path, Some(content), 0)?);
                    }
                }
                FileMerge::Unmarkable(conflict) => {
                    outcome.add_conflict(path, conflict);
                    if self.markers {
                        edits.push(self.keep_both_sides(path, sides)?);
                    }
                }
            }
        }
        let mut edits = one_edit_per_file(edits);
        edits.retain(|edit| edit.old != edit.new);
        // Removals come first, to make way for a file in the place of a folder, or the reverse.
        edits.sort_by_key(|edit| edit.new.is_some());
        Ok(edits)
    }

    /// Plans a conflict that markers can't show. If one side removed the file, the other's version
    /// stays. Otherwise the agent's version gets a file beside the project's.
    fn keep_both_sides(
        &mut self,
        path: &Utf8Path,
        sides: Sides<Option<&Content>>,
    ) -> Result<Edit, Error> {
        let (Some(_), Some(theirs)) = (sides.ours, sides.theirs) else {
            return self.set(path, sides.ours.or(sides.theirs).cloned(), 0);
        };
        let beside = Utf8PathBuf::from(format!("{path}{}", Isolation::THEIRS));
        if theirs.is_text() || self.current(&beside)?.is_some() {
            return Err(Error::InTheWay(path.into()));
        }
        self.set(&beside, Some(theirs.clone()), 0)
    }

    /// If a rename changes only the case of letters, some file systems open the old file under the
    /// new name too. This notes that no file has the new name yet.
    fn handle_renames_of_case(&mut self, change: &[Edit]) {
        let mut spellings = HashMap::<_, Vec<_>>::new();
        for edit in change {
            spellings
                .entry(edit.path.as_str().to_lowercase())
                .or_default()
                .push(&edit.path);
        }
        for path in spellings
            .into_values()
            .filter(|paths| paths.len() > 1)
            .flatten()
        {
            if !self.tree.has_exact_name(path) {
                self.planned.entry(path.clone()).or_insert(None);
            }
        }
    }

    /// Returns the content that `path` has after the edits that are planned so far.
    fn current(&self, path: &Utf8Path) -> Result<Option<Content>, Error> {
        match self.planned.get(path) {
            Some(content) => Ok(content.clone()),
            None => files::read(self.tree, path),
        }
    }

    /// Plans to give `path` new content. If that is `None`, `removed_folders` of the folders above
    /// the file are removed with it.
    fn set(
        &mut self,
        path: &Utf8Path,
        new: Option<Content>,
        removed_folders: usize,
    ) -> Result<Edit, Error> {
        let mut edit = Edit::new(path, self.current(path)?, new);
        edit.folders = match edit.new {
            Some(_) => files::missing_folders(self.tree.base(), path),
            None => removed_folders,
        };
        self.planned.insert(path.into(), edit.new.clone());
        Ok(edit)
    }
}

/// Joins successive edits of each file. A change that is applied again after an undo may have several.
fn one_edit_per_file(edits: Vec<Edit>) -> Vec<Edit> {
    let mut by_path = BTreeMap::<Utf8PathBuf, Edit>::new();
    for mut edit in edits {
        if let Some(earlier) = by_path.remove(&edit.path) {
            edit.old = earlier.old;
        }
        by_path.insert(edit.path.clone(), edit);
    }
    by_path.into_values().collect()
}
