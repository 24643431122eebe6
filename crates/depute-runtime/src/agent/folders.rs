//! Brings an agent a folder's own instructions, with its first result from beneath that folder.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_types::{Restrictions, ToolContext};
use parking_lot::Mutex;

use crate::{
    ending::Ending,
    planning::conventions::{self, Conventions},
    threads::blocking,
    tree::Node,
};

/// Stands for a folder among what the agent has seen, so that a resumed agent isn't told again.
const TOLD: &str = "instructions";

/// The folders that have been looked in, as the model wrote them.
#[derive(Default)]
pub(super) struct Folders(Mutex<HashSet<Utf8PathBuf>>);

impl Folders {
    /// What is to follow the result of a call on `path`.
    pub(super) async fn instructions(
        &self,
        node: &Node,
        path: &Utf8Path,
        restrictions: &Restrictions,
        context: &ToolContext,
    ) -> Result<String, Ending> {
        // Most calls are on a file in a folder that is known, and cost nothing here.
        let is_new = |folder: &Utf8Path| folder != "" && self.0.lock().insert(folder.to_owned());
        let may_be_folder = path.extension().is_none() && is_new(path);
        if !(path.parent().is_some_and(is_new) || may_be_folder) {
            return Ok(String::new());
        }
        let (session, path, context) =
            (node.tree.session.clone(), path.to_owned(), context.clone());
        let found = Conventions::new(
            context.reads,
            session.planner.rulebook.judge(restrictions),
            session.planner.secrets.clone(),
        );
        let look = blocking(move || untold(found, &session.planner.sandbox, &path, &context));
        let found = node.clock.guard(look).await?;
        found.warnings.iter().for_each(|warning| node.warn(warning));
        Ok(found.text)
    }
}

fn untold(
    mut found: Conventions,
    sandbox: &Sandbox,
    path: &Utf8Path,
    context: &ToolContext,
) -> Conventions {
    let place = sandbox
        .locate(path)
        .ok()
        .and_then(|it| it.in_base().map(Utf8Path::to_owned))
        .unwrap_or_default();
    let mut folders = Vec::from_iter(
        place
            .ancestors()
            .filter(|folder| Conventions::lie_in(sandbox, folder)),
    );
    folders.reverse();
    let (told, new): (Vec<_>, Vec<_>) = folders
        .into_iter()
        .partition(|it| *it == "" || context.seen(it).is_some());
    if !new.is_empty() {
        // What it already has as an import is not sent again.
        told.iter()
            .for_each(|folder| found.add(sandbox, folder, conventions::MAX_BYTES));
        found.text.clear();
    }
    for folder in new {
        found.add(sandbox, folder, context.max_result_bytes / 2);
        // If this can't be recorded, the run is about to end of that.
        let _ = context.note_seen(folder, TOLD.into());
    }
    found
}
