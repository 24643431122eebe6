//! Gives an agent a folder's own instructions, such as its `AGENTS.md`, with the first result from that folder.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_types::{Restrictions, ToolContext};
use parking_lot::Mutex;

use crate::{plan::ProjectInstructions, run_error::RunError, supervisor::Node, threads::blocking};

/// A folder is listed among the files that the agent has seen, with this in place of a digest. That list is recorded, so
/// a resumed agent doesn't get the same instructions again.
const GIVEN: &str = "instructions";

#[derive(Default)]
pub(super) struct FolderInstructions {
    /// The folders that have been checked, as the model wrote them.
    checked: Mutex<HashSet<Utf8PathBuf>>,
}

impl FolderInstructions {
    /// The instructions of the folders above `path` that the agent hasn't had yet.
    pub(super) async fn new_for(
        &self,
        path: &Utf8Path,
        node: &Node,
        restrictions: &Restrictions,
        context: &ToolContext,
    ) -> Result<String, RunError> {
        // Most calls are about a file in a folder that was checked before, and cost nothing here.
        let may_be_new_folder = path.extension().is_none() && self.is_first_visit(path);
        let is_in_new_folder = path
            .parent()
            .is_some_and(|folder| self.is_first_visit(folder));
        if !may_be_new_folder && !is_in_new_folder {
            return Ok(String::new());
        }

        let mut instructions = ProjectInstructions::new(
            context.can_read_unasked,
            node.judge(restrictions),
            node.secrets().clone(),
        );
        let session = node.session().clone();
        let path = path.to_owned();
        let context = context.clone();
        let reading = blocking(move || {
            add_new_folders(&mut instructions, &session.planner.sandbox, &path, &context);
            instructions
        });
        let instructions = node.clock.unless_stopped(reading).await?;
        for warning in &instructions.warnings {
            node.warn(warning);
        }
        Ok(instructions.text)
    }

    fn is_first_visit(&self, folder: &Utf8Path) -> bool {
        folder != "" && self.checked.lock().insert(folder.to_owned())
    }
}

fn add_new_folders(
    instructions: &mut ProjectInstructions,
    sandbox: &Sandbox,
    path: &Utf8Path,
    context: &ToolContext,
) {
    let Ok(location) = sandbox.locate(path) else {
        return;
    };
    let Some(path) = location.in_base() else {
        return;
    };
    let mut folders: Vec<_> = path
        .ancestors()
        .filter(|folder| ProjectInstructions::exist_in(sandbox, folder))
        .collect();
    folders.reverse();
    // The root's instructions are in the system prompt.
    let (given, new): (Vec<_>, Vec<_>) = folders
        .into_iter()
        .partition(|folder| *folder == "" || context.seen(folder).is_some());
    if new.is_empty() {
        return;
    }
    // Loading what the agent already has keeps a file that both import from being sent twice.
    for folder in given {
        instructions.add(sandbox, folder, ProjectInstructions::MAX_BYTES);
    }
    instructions.text.clear();
    for folder in new {
        instructions.add(sandbox, folder, context.max_result_bytes / 2);
        // If this can't be recorded, the run is about to end for that reason.
        let _ = context.note_seen(folder, GIVEN.into());
    }
}
