//! The approval stage of a call: a person approves it, if the rules want that.

use std::hash::{DefaultHasher, Hash, Hasher};

use depute_policy::Ruling;
use depute_types::{Edit, Question, Subject, ToolError, WaitCause};
use serde_json::Value;

use super::{
    call::PreparedCall,
    rules::{self, Decision},
};
use crate::{
    run_error::CallError,
    supervisor::{ApprovalRequest, Consent, Node, QuestionDetails, RulesToSave, Topic},
    threads::blocking,
};

const ONLY_A_PERSON: &str = "Only a person can allow this during a run, even with --yes.";
const APPROVE_BEFOREHAND: &str = "The user can allow such calls with --yes, or some with --allow.";
const APPROVE_THE_WEB: &str =
    "The user can allow the web with --allow-network, or some of it with --allow.";
const ANSWER_LASTS: &str = "; any answer, even \"once\", holds for all such calls of this run";

/// Asks a person about the call, and notes their approval in its context. A no is the error.
pub(super) async fn obtain(call: &mut PreparedCall, ruling: &Ruling) -> Result<(), CallError> {
    let proposal = Proposal {
        call_id: &call.id,
        tool: &call.spec().name,
        arguments: call.arguments.clone(),
        ruling,
        topic: topic_for_whole_run(call, ruling),
    };
    let mut shown_diff = None;
    let details = async {
        let call = call.clone();
        let ruling = ruling.clone();
        let details = blocking(move || current_details(&call, &ruling)).await?;
        shown_diff = details.as_ref().and_then(|details| details.diff.clone());
        Ok(details)
    };
    let consent = ask(&call.node, proposal, details).await?;
    call.context.approved = matches!(consent, Consent::Approved { .. });
    // The tool refuses to make any other change than this one.
    call.context.approved_diff = shown_diff;
    Ok(())
}

/// One answer serves a host, or searching, for the whole run, unless a rule wants every call asked for.
fn topic_for_whole_run(call: &PreparedCall, ruling: &Ruling) -> Option<Topic> {
    if !ruling.is_asked_by_default || !call.spec().uses_the_web() {
        return None;
    }
    Some(match call.subjects().pop() {
        Some(Subject::Host(host, _)) => Topic::Host(host),
        _ => Topic::Search,
    })
}

/// What the question shows, now that it is its turn. It is `None` if an earlier answer saved a rule that allows the call.
fn current_details(
    call: &PreparedCall,
    ruling: &Ruling,
) -> Result<Option<QuestionDetails>, ToolError> {
    if ruling.is_asked_by_default && matches!(rules::decide(call)?, Decision::Allow) {
        return Ok(None);
    }
    let mut details = QuestionDetails::default();
    if ruling.is_asked_by_default && call.node.planner().rulebook.saver.is_some() {
        details.rules = call.judge().suggest_rules(call.spec(), &call.subjects());
    }
    details.diff = call.granted.tool.diff(&call.arguments, &call.context)?;
    Ok(Some(details))
}

/// Something that a person is to approve: a call, or a change that is shown like one.
pub(crate) struct Proposal<'a> {
    pub(crate) call_id: &'a str,
    pub(crate) tool: &'a str,
    pub(crate) arguments: Value,
    /// Why a person is asked.
    pub(crate) ruling: &'a Ruling,
    /// What any answer settles for the rest of the run, if that is more than this call.
    pub(crate) topic: Option<Topic>,
}

/// How the user can allow such a call beforehand, if they can.
fn advice_on_flags(ruling: &Ruling, topic: Option<&Topic>) -> Option<&'static str> {
    if ruling.remedy.is_some() {
        return ruling.remedy;
    }
    if !ruling.is_asked_by_default {
        return None;
    }
    match topic {
        Some(_) => Some(APPROVE_THE_WEB),
        None => Some(APPROVE_BEFOREHAND),
    }
}

/// Puts the question when its turn comes, and saves any rules that the person chooses to. A no is the error.
pub(crate) async fn ask(
    node: &Node,
    proposal: Proposal<'_>,
    details: impl Future<Output = Result<Option<QuestionDetails>, ToolError>>,
) -> Result<Consent, CallError> {
    let Proposal {
        call_id,
        tool,
        arguments,
        ruling,
        topic,
    } = proposal;
    let mut question = Question::new(
        node.id().clone(),
        &node.name,
        tool,
        arguments,
        &ruling.reason,
    );
    question.call_id = call_id.into();
    if topic.is_some() && node.has_approver() {
        question.reason.push_str(ANSWER_LASTS);
    }
    let flag_advice = advice_on_flags(ruling, topic.as_ref());
    let remedy = flag_advice.unwrap_or(ONLY_A_PERSON);

    if !node.has_approver() {
        let mut warning = format!(
            "calls of {tool} were denied, since nobody could be asked for approval. {remedy}"
        );
        // If no flag helps, the reason says what else would.
        if flag_advice.is_none() {
            warning.push_str(&format!(" Asked because: {}.", question.reason));
        }
        node.warn(&warning);
    }

    let masked_details = async {
        let mut details = details.await?;
        if let Some(QuestionDetails {
            diff: Some(diff), ..
        }) = &mut details
        {
            *diff = mask_diff(node, std::mem::take(diff)).await;
        }
        Ok(details)
    };
    let asking = node.supervisor().approvals.obtain(
        ApprovalRequest {
            question,
            remedy,
            topic,
        },
        || node.begin_wait(WaitCause::Approval, None),
        masked_details,
        |rules| node.planner().rulebook.allow(rules),
    );
    let consent = node.untimed(asking).await??;
    if let Consent::Approved {
        to_save: Some(to_save),
    } = &consent
    {
        save_rules(node, to_save.clone()).await?;
    }
    Ok(consent)
}

async fn mask_diff(node: &Node, diff: String) -> String {
    let secrets = node.secrets().clone();
    blocking(move || {
        secrets.refresh();
        secrets.mask_diff(&diff)
    })
    .await
}

/// Stores rules for later sessions. They already count in this one.
async fn save_rules(node: &Node, to_save: RulesToSave) -> Result<(), CallError> {
    let rulebook = &node.planner().rulebook;
    let saver = match to_save.only_in_this_project {
        true => rulebook.project_saver.clone(),
        false => rulebook.saver.clone(),
    };
    let Some(save) = saver else {
        node.warn("the rule holds for this run only, since this session has nowhere to save it");
        return Ok(());
    };
    if let Err(error) = node
        .clock
        .unless_stopped(blocking(move || save(&to_save.rules)))
        .await?
    {
        node.warn(&format!(
            "the rule holds for this run only, since it couldn't be saved: {error}"
        ));
    }
    Ok(())
}

/// Names a set of `edits`, for the arguments of a question about a change.
///
/// An answer for the whole run holds for the same arguments, so those must differ whenever the change does.
pub(crate) fn version_of(edits: &[Edit]) -> String {
    let mut hasher = DefaultHasher::new();
    for edit in edits {
        edit.path.hash(&mut hasher);
        for side in [&edit.old, &edit.new] {
            let content = side.as_ref().map(|content| (&content.bytes, content.mode));
            content.hash(&mut hasher);
        }
    }
    format!("{:016x}", hasher.finish())
}
