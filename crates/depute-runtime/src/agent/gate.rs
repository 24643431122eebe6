//! One call's way past the rules and, if need be, a person.

use std::sync::{Arc, OnceLock};

use depute_policy::Ruling;
use depute_types::{
    Effect, Mirror, Question, Restrictions, Subject, ToolCall, ToolContext, ToolError, ToolSpec,
    Verdict,
};
use serde_json::Value;

use super::toolkit::Granted;
use crate::{
    ending::Fault,
    rules::{CallScreen, Judge, WebCall},
    shared::Shared,
    threads::blocking,
    tree::{Asking, Details, Node},
};

const ONLY_A_PERSON: &str = "Only a person can allow this, even with --yes.";
const APPROVE_BEFOREHAND: &str = "The user can allow such calls with --yes, or some with --allow.";
const APPROVE_THE_WEB: &str =
    "The user can allow the web with --allow-network, or some of it with --allow.";

/// A call, with all that is needed to judge it on another thread.
pub(super) struct Pending {
    pub(super) session: Arc<Shared>,
    pub(super) restrictions: Arc<Restrictions>,
    pub(super) mirror: Option<Mirror>,
    pub(super) granted: Granted,
    pub(super) arguments: Value,
    pub(super) context: ToolContext,
    /// The diff that a person was shown.
    pub(super) shown: OnceLock<String>,
}

/// How a call got through.
pub(super) struct Passage {
    pub(super) by_a_person: bool,
    pub(super) screen: Option<Arc<CallScreen>>,
}

pub(super) fn denial(tool: &str, ruling: &Ruling) -> ToolError {
    ToolError::new(format!(
        "{tool} was denied: {}. Don't look for another way to do it.",
        ruling.reason
    ))
}

impl Pending {
    fn judge(&self) -> Arc<Judge> {
        let judge = self.session.planner.rulebook.judge(&self.restrictions);
        self.mirror
            .as_ref()
            .map(|mirror| judge.in_copy(mirror).into())
            .unwrap_or(judge)
    }

    fn spec(&self) -> &ToolSpec {
        &self.granted.spec
    }

    fn subjects(&self) -> Vec<Subject> {
        self.granted.tool.subjects(&self.arguments, &self.context)
    }

    /// Gives the question for a person, if there is one.
    fn rule(&self) -> Result<Option<Ruling>, ToolError> {
        let tool = &*self.granted.tool;
        let ruling = self.judge().rule(
            (tool, self.spec()),
            &self.arguments,
            (&self.restrictions, self.granted.asked),
            &self.context,
        );
        match ruling.verdict {
            Verdict::Allow => Ok(None),
            Verdict::Ask => tool
                .refusal(&self.arguments, &self.context)
                .map_or(Ok(Some(ruling)), Err),
            Verdict::Deny => Err(denial(&self.spec().name, &ruling)),
        }
    }

    /// For when its turn to be asked has come. An earlier answer may have saved a rule that allows it.
    fn details(&self, asked: &Ruling) -> Result<Option<Details>, ToolError> {
        if asked.lacks_approval && self.rule()?.is_none() {
            return Ok(None);
        }
        let can_save = asked.lacks_approval && self.session.planner.rulebook.keeper.is_some();
        let rules = if can_save {
            self.judge().suggest(self.spec(), &self.subjects())
        } else {
            Vec::new()
        };
        let diff = self.granted.tool.diff(&self.arguments, &self.context)?;
        if let Some(diff) = &diff {
            let _ = self.shown.set(diff.clone());
        }
        Ok(Some(Details { diff, rules }))
    }

    pub(super) async fn pass(
        self: &Arc<Self>,
        node: &Node,
        call: &ToolCall,
    ) -> Result<Passage, Fault> {
        let (judge, this) = (self.judge(), self.clone());
        let has_rules = !judge.rules.is_empty();
        // Most calls read, under no rule, and are worth no thread.
        let question =
            match has_rules || self.granted.asked.is_some() || self.spec().effect != Effect::Read {
                true => node.clock.guard(blocking(move || this.rule())).await??,
                false => self.rule()?,
            };
        let by_a_person = match &question {
            Some(ruling) => Box::pin(self.ask(node, call, ruling)).await?,
            None => false,
        };
        let is_screened = has_rules || self.spec().uses_the_web();
        let screen = is_screened.then(|| {
            let approved = question
                .filter(|_| by_a_person)
                .map(|ruling| (ruling, self.subjects()));
            let web = (self.spec().uses_the_web()).then(|| WebCall {
                tool: self.granted.spec.clone(),
                asked: self.granted.asked,
                approved: node.tree.approvals.approved_hosts(),
            });
            Arc::new(CallScreen::new(judge, approved, web))
        });
        Ok(Passage {
            by_a_person,
            screen,
        })
    }

    /// Whether a person approved the call; `false` if in the end nobody had to.
    async fn ask(
        self: &Arc<Self>,
        node: &Node,
        call: &ToolCall,
        ruling: &Ruling,
    ) -> Result<bool, Fault> {
        let (this, asked) = (self.clone(), ruling.clone());
        // One answer serves a host, or searching, for the whole run, unless a rule wants every call asked for.
        let topic = (ruling.lacks_approval && self.spec().uses_the_web()).then(|| {
            match self.subjects().pop() {
                Some(Subject::Host(host, _)) => host,
                _ => String::new(),
            }
        });
        ask(
            node,
            call,
            (&self.arguments, topic),
            ruling,
            blocking(move || this.details(&asked)),
        )
        .await
    }
}

pub(super) async fn ask(
    node: &Node,
    call: &ToolCall,
    (arguments, topic): (&Value, Option<String>),
    ruling: &Ruling,
    details: impl Future<Output = Result<Option<Details>, ToolError>>,
) -> Result<bool, Fault> {
    let mut question = Question::new(
        node.id.clone(),
        &node.name,
        &call.name,
        arguments.clone(),
        &ruling.reason,
    );
    question.call_id.clone_from(&call.id);
    let (rulebook, mut saved) = (&node.tree.session.planner.rulebook, Vec::new());
    let remedy = match (ruling.lacks_approval, &topic) {
        (false, _) => ONLY_A_PERSON,
        (true, None) => APPROVE_BEFOREHAND,
        (true, Some(_)) => APPROVE_THE_WEB,
    };
    question.reason.extend(
        topic
            .as_ref()
            .map(|_| "; any answer, even \"once\", holds for all such calls of this run")
            .filter(|_| node.tree.approvals.approver.is_some()),
    );
    let save = |rules: Vec<_>| {
        rulebook.allow(&rules);
        saved = rules;
    };
    let details = async {
        let (mut details, secrets) = (details.await?, node.secrets().clone());
        if let Some(details) = &mut details
            && let Some(diff) = details.diff.take()
        {
            let masked = blocking(move || {
                secrets.look(false);
                secrets.mask_diff(&diff)
            });
            details.diff = Some(masked.await);
        }
        Ok(details)
    };
    let begin_wait = || node.begin_wait("awaiting approval", None);
    let approved = node
        .off_the_clock(node.tree.approvals.obtain(
            Asking {
                question,
                remedy,
                topic,
            },
            begin_wait,
            details,
            save,
        ))
        .await??;
    if let Some(keeper) = rulebook.keeper.clone().filter(|_| !saved.is_empty())
        && let Err(why) = node.clock.guard(blocking(move || keeper(&saved))).await?
    {
        node.warn(&format!(
            "the rule holds for this run only, since it couldn't be saved: {why}"
        ));
    }
    Ok(approved)
}
