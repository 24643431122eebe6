//! Waits for the end of a provider's usage limit, if `--max-wait` or a person allows that.

use std::time::Duration;

use depute_policy::Ruling;
use depute_types::{ModelRef, Verdict, WaitCause};
use serde_json::json;
use tokio::time::Instant;

use crate::{
    dispatch::approval::{self, Proposal},
    run_error::{CallError, RunError},
    supervisor::{Node, QuestionDetails, WaitConsent},
};

/// A provider's clock may be a little behind ours, and a wait of nothing would be a busy loop.
const MARGIN: Duration = Duration::from_secs(1);
/// Agents meet one limit at different moments. A person's answer covers each end that is this close to the one they saw.
const SAME_END: Duration = Duration::from_secs(60);
/// No limit lasts longer than a month, and a provider's number may be anything.
const MAX_WAIT: Duration = Duration::from_secs(32 * 86_400);

/// The waiting of one request.
#[derive(Default)]
pub(super) struct LimitWait {
    waited: Duration,
}

impl LimitWait {
    /// Waits until a limit of `model` that ends in `time` is over, and says whether it did.
    pub(super) async fn outlast(
        &mut self,
        node: &Node,
        model: &ModelRef,
        time: Duration,
    ) -> Result<bool, RunError> {
        if time > MAX_WAIT {
            return Ok(false);
        }
        let end = Instant::now() + time + MARGIN;
        let is_allowed = node
            .limits()
            .max_wait
            .is_some_and(|limit| self.waited + time <= limit);
        if !is_allowed && !person_agrees(node, model, end).await? {
            return Ok(false);
        }
        self.waited += time + MARGIN;
        let cause = WaitCause::Provider(format!("the usage limit of {model} is reached"));
        let _wait = node.begin_wait(cause, Some(end.saturating_duration_since(Instant::now())));
        node.untimed(tokio::time::sleep_until(end)).await?;
        Ok(true)
    }
}

/// Asks the person in a chat, once for all the agents of the turn.
async fn person_agrees(node: &Node, model: &ModelRef, end: Instant) -> Result<bool, RunError> {
    if !node.supervisor().is_chat() || !node.has_approver() {
        return Ok(false);
    }
    let mut consent = node.untimed(node.supervisor().wait_consent.lock()).await?;
    match *consent {
        WaitConsent::Refused => return Ok(false),
        WaitConsent::Until(agreed) if end <= agreed + SAME_END => return Ok(true),
        _ => {}
    }
    let seconds = end.saturating_duration_since(Instant::now()).as_secs();
    let time = humantime::format_duration(Duration::from_secs(seconds)).to_string();
    let reason = "its provider's usage limit is reached. Yes has every agent wait until it ends, and then go on";
    let proposal = Proposal {
        call_id: "",
        tool: "wait",
        arguments: json!({"model": model, "time": time}),
        ruling: &Ruling::new(Verdict::Ask, reason.to_owned()),
        topic: None,
    };
    let details = async { Ok(Some(QuestionDetails::default())) };
    let agrees = CallError::split(approval::ask(node, proposal, details).await)?.is_ok();
    *consent = match agrees {
        true => WaitConsent::Until(end),
        false => WaitConsent::Refused,
    };
    Ok(agrees)
}
