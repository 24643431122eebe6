//! A kept change's way past the guards that a write would meet, and into the project.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_policy::{GrantRule, Ruling};
use depute_types::{
    Edit, Effect, Isolation, IsolationState, Isolator, Restrictions, RunId, Subject, ToolCall,
    ToolSpec, Verdict,
};
use serde_json::json;

use super::gate;
use crate::{
    ending::Fault,
    shared::Shared,
    threads::blocking,
    tree::{Details, Node},
};

/// The tools that a rule about writing may name.
const WRITING: [&str; 2] = ["write_file", "edit_file"];

/// What one agent changed in its copy.
#[derive(Clone)]
pub(super) struct Change {
    pub(super) agent: RunId,
    pub(super) edits: Arc<[Edit]>,
    pub(super) restrictions: Restrictions,
    /// Whether it is no copy's, but a change to control files that was put back.
    pub(super) was_put_back: bool,
}

pub(super) fn isolator(session: &Shared) -> Result<Arc<dyn Isolator>, String> {
    session
        .isolator
        .clone()
        .ok_or_else(|| "this session's tools can't work in a copy".into())
}

/// A control file is shown as text whatever it holds. Any other binary file is only summed up.
fn diff_for_approval(edits: &[Edit], isolator: &dyn Isolator) -> String {
    let diff = |(edit, objection)| match objection {
        Ok(None) => depute_diff::unified(edit),
        Ok(Some(_)) | Err(_) => depute_diff::unified_as_text(edit),
    };
    edits
        .iter()
        .zip(isolator.objections(edits, None))
        .map(diff)
        .collect()
}

impl Change {
    pub(super) fn outcome(&self, state: IsolationState, reason: Option<String>) -> Isolation {
        let mut outcome = Isolation::new(state, self.edits.iter().map(|edit| edit.path.clone()));
        outcome.reason = reason;
        outcome
    }

    /// It, and every further file that a merge with `markers` might write.
    pub(super) fn with_spares(&self, markers: bool) -> Self {
        let spares = self
            .edits
            .iter()
            .filter(|edit| markers && edit.new.as_ref().is_some_and(|it| !it.is_text()));
        let spares =
            spares.map(|edit| Edit::new(format!("{}{}", edit.path, Isolation::THEIRS), None, None));
        Self {
            edits: self.edits.iter().cloned().chain(spares).collect(),
            ..self.clone()
        }
    }

    /// Says why it may not be merged. If a guard wants a person, they get one question for all of it.
    pub(super) async fn pass(&self, node: &Node) -> Result<(), String> {
        let (session, change) = (node.tree.session.clone(), self.clone());
        let Some(ruling) = blocking(move || change.question(&session)).await? else {
            return Ok(());
        };
        let (edits, files) = (
            self.edits.clone(),
            Vec::from_iter(self.edits.iter().map(|edit| &edit.path)),
        );
        let isolator = isolator(&node.tree.session)?;
        let details = blocking(move || {
            Ok(Some(Details {
                diff: Some(diff_for_approval(&edits, &*isolator)),
                rules: Vec::new(),
            }))
        });
        let (call, arguments) = (
            ToolCall::new("merge", "merge", ""),
            json!({"agent": self.agent, "files": files}),
        );
        match Box::pin(gate::ask(node, &call, (&arguments, None), &ruling, details)).await {
            Ok(_) => Ok(()),
            Err(Fault::Tool(denial)) => Err(format!("the {denial}")),
            Err(Fault::End(ending)) => Err(ending.reason),
        }
    }

    fn question(&self, session: &Shared) -> Result<Option<Ruling>, String> {
        session
            .planner
            .check_rules()
            .map_err(|fault| fault.to_string())?;
        let (isolator, judge) = (
            isolator(session)?,
            session.planner.rulebook.judge(&self.restrictions),
        );
        let tools = WRITING.map(|name| ToolSpec::new(name, Effect::Write, "", json!({})));
        let mut question = None;
        let objections = isolator.objections(&self.edits, self.restrictions.write_paths());
        for (Edit { path, old, .. }, objection) in self.edits.iter().zip(objections) {
            let refusal = |why: String| format!("`{path}` can't be written: {why}");
            let objection = match self.was_put_back && isolator.steers_git(path) {
                true => Some("it changes git's hooks or configuration".into()),
                false => objection.map_err(refusal)?,
            };
            // It is judged as the call that would have made it.
            let tool = &tools[usize::from(old.is_some())];
            let asked = self
                .restrictions
                .always_asks_for(&tool.name)
                .then_some(GrantRule::AgentFile);
            let ruling = judge.by_rules(tool, &[Subject::Edit(path.clone())], asked);
            let why = match ruling.verdict {
                Verdict::Deny => return Err(refusal(ruling.reason)),
                Verdict::Ask => Some(ruling.reason),
                Verdict::Allow => objection,
            };
            question = question
                .or(why.map(|why| Ruling::new(Verdict::Ask, format!("of `{path}`, {why}"))));
        }
        Ok(question)
    }
}

/// Merges all of these or none, and records what came of each.
pub(super) async fn merge(
    node: &Node,
    changes: Vec<Change>,
    markers: bool,
) -> Result<Vec<Isolation>, String> {
    let (session, recorder) = (
        node.tree.session.clone(),
        node.tree.whole_run.recorder.clone(),
    );
    blocking(move || {
        let edits = Vec::from_iter(changes.iter().map(|change| (&change.agent, &*change.edits)));
        let mut outcomes = isolator(&session)?.merge(&edits, markers, recorder.as_deref())?;
        for (change, outcome) in changes
            .iter()
            .zip(&mut outcomes)
            .filter(|(_, it)| !it.hunks.is_empty())
        {
            // A hunk shows the project's version of a file, which an agent may be able to write and not to read.
            let judge = session.planner.rulebook.judge(&change.restrictions);
            let reading = ToolSpec::new("read_file", Effect::Read, "", json!({}));
            let ruling =
                |path: &Utf8PathBuf| judge.by_rules(&reading, &[Subject::Read(path.clone())], None);
            outcome
                .hunks
                .retain(|path, _| ruling(path).verdict == Verdict::Allow);
            session.planner.secrets.look(true);
            outcome
                .hunks
                .values_mut()
                .for_each(|hunk| session.planner.secrets.mask_in_place(hunk));
        }
        Ok(outcomes)
    })
    .await
}
