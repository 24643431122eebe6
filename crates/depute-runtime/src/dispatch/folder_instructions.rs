//! Gives an agent further instructions with the first result that they are about: a folder's own, such as its
//! `AGENTS.md`, and the rule files whose `paths` match.

use std::{collections::HashSet, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{Restrictions, ToolContext};
use parking_lot::Mutex;

use crate::{
    plan::{PathRule, Planner, exist_in},
    run_error::RunError,
    supervisor::Node,
    threads::blocking,
};

/// A folder is listed among the files that the agent has seen, with this in place of a digest. That list is recorded, so
/// a resumed agent doesn't get the same instructions again.
const GIVEN: &str = "instructions";
/// A rule is listed in the same way, under its file's path with this name after it.
const MATCHED: &str = "#matched";

#[derive(Default)]
pub(super) struct FolderInstructions {
    /// The folders that have been checked, as the model wrote them.
    checked: Mutex<HashSet<Utf8PathBuf>>,
    pub(super) path_rules: Vec<Arc<PathRule>>,
}

/// What a look for new instructions works with.
struct Lookup {
    path: Utf8PathBuf,
    path_rules: Vec<Arc<PathRule>>,
    restrictions: Arc<Restrictions>,
    context: ToolContext,
}

impl FolderInstructions {
    /// The instructions about `path` that the agent hasn't had yet.
    pub(super) async fn new_for(
        &self,
        path: &Utf8Path,
        node: &Arc<Node>,
        restrictions: &Arc<Restrictions>,
        context: &ToolContext,
    ) -> Result<String, RunError> {
        // Most calls are about a file in a folder that was checked before, and cost nothing here.
        let may_be_new_folder = path.extension().is_none() && self.is_first_visit(path);
        let is_in_new_folder = path
            .parent()
            .is_some_and(|folder| self.is_first_visit(folder));
        let mut path_rules = self.path_rules.clone();
        path_rules.retain(|rule| context.seen(&rule.file.join(MATCHED)).is_none());
        if !may_be_new_folder && !is_in_new_folder && path_rules.is_empty() {
            return Ok(String::new());
        }

        let lookup = Lookup {
            path: path.to_owned(),
            path_rules,
            restrictions: restrictions.clone(),
            context: context.clone(),
        };
        let session = node.session().clone();
        let reading = blocking(move || lookup.read(&session.planner).unwrap_or_default());
        let (text, warnings) = node.clock.unless_stopped(reading).await?;
        for warning in &warnings {
            node.warn(warning);
        }
        Ok(text)
    }

    /// Reads again all the instructions that the agent has had from here, a section for each folder and rule.
    pub(super) async fn given(
        &self,
        node: &Node,
        restrictions: &Arc<Restrictions>,
        context: &ToolContext,
    ) -> Result<Vec<String>, RunError> {
        let mut folders = context.seen_with(GIVEN);
        if folders.is_empty() {
            return Ok(Vec::new());
        }
        let mut path_rules = self.path_rules.clone();
        path_rules.retain(|rule| folders.contains(&rule.file.join(MATCHED)));
        folders.retain(|folder| !folder.ends_with(MATCHED));

        let session = node.session().clone();
        let restrictions = restrictions.clone();
        let room = context.max_result_bytes / 2;
        let reading = blocking(move || {
            let mut instructions = session.planner.standing_instructions(&restrictions);
            let mut sections = Vec::new();
            for folder in &folders {
                instructions.start_over(room);
                instructions.add_folder(folder);
                sections.push(instructions.text());
            }
            for rule in &path_rules {
                instructions.start_over(room);
                instructions.add_rule(rule);
                sections.push(instructions.text());
            }
            sections.retain(|section| !section.is_empty());
            sections
        });
        node.clock.unless_stopped(reading).await
    }

    fn is_first_visit(&self, folder: &Utf8Path) -> bool {
        folder != "" && self.checked.lock().insert(folder.to_owned())
    }
}

impl Lookup {
    /// The text of the new instructions, if there are any, and the warnings about them.
    fn read(mut self, planner: &Planner) -> Option<(String, Vec<String>)> {
        let context = &self.context;
        let location = planner.sandbox.locate(&self.path).ok()?;
        let path = location.in_base()?;
        self.path_rules.retain(|rule| rule.matches(path));

        // The root's instructions are in the system prompt.
        let has_own = |folder: &&Utf8Path| {
            *folder != "" && exist_in(planner.registry.folders(), planner.sandbox.base(), folder)
        };
        let mut folders: Vec<_> = path.ancestors().filter(has_own).collect();
        folders.reverse();
        let (given, new): (Vec<_>, Vec<_>) = folders
            .into_iter()
            .partition(|folder| context.seen(folder).is_some());
        if new.is_empty() && self.path_rules.is_empty() {
            return None;
        }

        // Loading what the agent already has keeps a file that both import from being sent twice.
        let mut instructions = planner.standing_instructions(&self.restrictions);
        for folder in given {
            instructions.add_folder(folder);
        }
        instructions.start_over(context.max_result_bytes / 2);
        // If these can't be recorded, the run is about to end for that reason.
        for folder in new {
            instructions.add_folder(folder);
            let _ = context.note_seen(folder, GIVEN.into());
        }
        for rule in &self.path_rules {
            instructions.add_rule(rule);
            let _ = context.note_seen(&rule.file.join(MATCHED), GIVEN.into());
        }
        Some((instructions.text(), instructions.warnings))
    }
}
