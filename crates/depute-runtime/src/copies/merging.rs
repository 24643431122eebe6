//! Takes a kept change past the guards that a write would meet, and into the project.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_policy::{GrantRule, Ruling, file_calls::FileCall};
use depute_types::{
    Edit, Isolation, IsolationState, Isolator, IsolatorError, Restrictions, RunId, Subject,
    ToolError, Verdict,
};
use serde_json::json;

use crate::{
    dispatch::approval::{self, Proposal},
    rules::Judge,
    run_error::CallError,
    session_state::SessionState,
    start_error::StartError,
    supervisor::{Node, QuestionDetails, Supervisor},
    threads::blocking,
};

/// What one agent changed, and the project lacks.
#[derive(Clone)]
pub(crate) struct Change {
    pub(crate) agent: RunId,
    pub(crate) edits: Arc<[Edit]>,
    pub(crate) restrictions: Restrictions,
    /// Whether it is a command's change to control files that was put back, and no private copy's.
    pub(crate) was_put_back: bool,
}

/// Why a change is not merged.
#[derive(Debug, thiserror::Error)]
pub(crate) enum MergeError {
    #[error("this session's tools can't work in a copy")]
    NoIsolator,
    #[error(transparent)]
    Rules(#[from] StartError),
    #[error("`{path}` can't be written: {reason}")]
    Refused { path: Utf8PathBuf, reason: String },
    #[error("the {0}")]
    NotApproved(ToolError),
    /// The agent was stopped while a person was being asked.
    #[error("{0}")]
    Stopped(String),
    #[error("{0}")]
    Failed(IsolatorError),
}

pub(super) fn isolator(session: &SessionState) -> Result<&dyn Isolator, MergeError> {
    session.isolator.as_deref().ok_or(MergeError::NoIsolator)
}

impl Change {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.edits.iter().map(|edit| &edit.path)
    }

    pub(super) fn outcome(&self, state: IsolationState, reason: Option<String>) -> Isolation {
        let mut outcome = Isolation::new(state, self.paths().cloned());
        outcome.reason = reason;
        outcome
    }

    /// This change, and the further files that a merge with conflict markers might write. The agent's version of a
    /// binary file or a link goes beside the project's.
    pub(crate) fn with_conflict_files(&self) -> Self {
        let mut edits = self.edits.to_vec();
        for edit in self.edits.iter() {
            if edit.new.as_ref().is_some_and(|content| !content.is_text()) {
                edits.push(Edit::new(
                    format!("{}{}", edit.path, Isolation::THEIRS),
                    None,
                    None,
                ));
            }
        }
        Self {
            edits: edits.into(),
            ..self.clone()
        }
    }

    /// Checks that the change may be merged. If a guard wants a person, they get one question about all of it.
    pub(crate) async fn pass_guards(&self, node: &Node) -> Result<(), MergeError> {
        let session = node.session().clone();
        let change = self.clone();
        let Some(ruling) = blocking(move || change.first_question(&session)).await? else {
            return Ok(());
        };

        let edits = self.edits.clone();
        let version = blocking(move || approval::version_of(&edits)).await;
        let files: Vec<_> = self.paths().collect();
        let proposal = Proposal {
            call_id: "merge",
            tool: "merge",
            arguments: json!({"agent": self.agent, "files": files, "version": version}),
            ruling: &ruling,
            topic: None,
        };
        let session = node.session().clone();
        let edits = self.edits.clone();
        let details = blocking(move || {
            let isolator = isolator(&session)?;
            let diff = diff_for_approval(&edits, isolator);
            Ok(Some(QuestionDetails {
                diff: Some(diff),
                rules: Vec::new(),
            }))
        });
        match Box::pin(approval::ask(node, proposal, details)).await {
            Ok(_) => Ok(()),
            Err(CallError::Tool(denial)) => Err(MergeError::NotApproved(denial)),
            Err(CallError::Run(error)) => Err(MergeError::Stopped(error.reason)),
        }
    }

    /// Why a person must approve the change, going by the first file that needs one. It fails if any file is refused.
    fn first_question(&self, session: &SessionState) -> Result<Option<Ruling>, MergeError> {
        session.planner.check_rules()?;
        let isolator = isolator(session)?;
        let judge = session.planner.rulebook.judge(&self.restrictions);
        let objections = isolator.objections(&self.edits, self.restrictions.write_paths());
        let mut question = None;
        for (edit, mut objection) in self.edits.iter().zip(objections) {
            // No tool may write these files, but a person may take back what was put back.
            if self.was_put_back && isolator.steers_git(&edit.path) {
                objection = Ok(Some("it changes git's hooks or configuration".into()));
            }
            if let Some(reason) = self.reason_to_ask(edit, objection, &judge)? {
                question.get_or_insert_with(|| {
                    Ruling::new(Verdict::Ask, format!("of `{}`, {reason}", edit.path))
                });
            }
        }
        Ok(question)
    }

    /// Judges one edit as the call that would have made it. `objection` is what the file tools say of it.
    fn reason_to_ask(
        &self,
        edit: &Edit,
        objection: Result<Option<String>, IsolatorError>,
        judge: &Judge,
    ) -> Result<Option<String>, MergeError> {
        let path = &edit.path;
        let refusal = |reason: String| MergeError::Refused {
            path: path.clone(),
            reason,
        };
        let tools_reason = objection.map_err(|error| refusal(error.to_string()))?;

        let call = if edit.old.is_some() {
            FileCall::Change
        } else {
            FileCall::Create
        };
        let ask_rule = self
            .restrictions
            .always_asks_for(call.tool_name())
            .then_some(GrantRule::AgentFile);
        let ruling = judge.by_rules(&call.spec(), &[Subject::Edit(path.clone())], ask_rule);
        match ruling.verdict {
            Verdict::Deny => Err(refusal(ruling.reason)),
            Verdict::Ask => Ok(Some(ruling.reason)),
            Verdict::Allow => Ok(tools_reason),
        }
    }
}

/// A control file is shown as text whatever it holds. Any other binary file is only summed up.
fn diff_for_approval(edits: &[Edit], isolator: &dyn Isolator) -> String {
    let mut diff = String::new();
    for (edit, objection) in edits.iter().zip(isolator.objections(edits, None)) {
        diff += &match objection {
            Ok(None) => depute_diff::unified(edit),
            Ok(Some(_)) | Err(_) => depute_diff::unified_as_text(edit),
        };
    }
    diff
}

/// Merges all of these changes or none, and records what came of each. With `markers`, a conflict is written out.
pub(crate) async fn merge(
    supervisor: &Supervisor,
    changes: Vec<Change>,
    markers: bool,
) -> Result<Vec<Isolation>, MergeError> {
    let session = supervisor.session.clone();
    let recorder = supervisor.recorder();
    blocking(move || {
        let edits: Vec<_> = changes
            .iter()
            .map(|change| (&change.agent, &*change.edits))
            .collect();
        let merged = isolator(&session)?.merge(&edits, markers, recorder.as_deref());
        let mut outcomes = merged.map_err(MergeError::Failed)?;
        for (change, outcome) in changes.iter().zip(&mut outcomes) {
            if !outcome.hunks.is_empty() {
                redact_hunks(outcome, &change.restrictions, &session);
            }
        }
        Ok(outcomes)
    })
    .await
}

/// A conflict's hunk shows the project's version of a file. That may hold secrets, or be one that the agent may not read.
fn redact_hunks(outcome: &mut Isolation, restrictions: &Restrictions, session: &SessionState) {
    let judge = session.planner.rulebook.judge(restrictions);
    let reading = FileCall::Read.spec();
    outcome.hunks.retain(|path, _| {
        judge
            .by_rules(&reading, &[Subject::Read(path.clone())], None)
            .verdict
            == Verdict::Allow
    });
    let secrets = &session.planner.secrets;
    secrets.search_project();
    for hunk in outcome.hunks.values_mut() {
        secrets.mask_in_place(hunk);
    }
}
