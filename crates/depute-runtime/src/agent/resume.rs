//! Restores an agent from its record, and finishes the turn in which it was stopped.

use std::{collections::BTreeMap, time::SystemTime};

use depute_types::{CallState, Message, News, RunId, Status, ToolCall, Transcript};

use super::turns::{Agent, AnswerCheck};
use crate::{
    assignment::StartReason, prompts, run_error::RunError, supervisor::OwnedStep, tools::spawn,
};

/// Where a resumed agent had stopped.
pub(super) struct Stopped {
    /// How its last run ended.
    status: Status,
    /// Whether it continues where it stopped. If not, its pending calls are dropped.
    continues: bool,
    /// How far each call of its last reply got.
    open_calls: Vec<CallState>,
    /// When the latest call that isn't safe to repeat began.
    calling_since: SystemTime,
    /// The children of its last reply that hadn't ended.
    unfinished_children: Vec<RunId>,
    /// What has happened to the project since.
    news: Vec<News>,
    /// The prompts that the model has yet to be given.
    pending_messages: Vec<String>,
}

#[derive(PartialEq)]
pub(super) enum Resumed {
    /// The agent's last reply stands as its answer, so no request is needed.
    AlreadyAnswered,
    NeedsMoreTurns,
}

/// Hands each part of the agent its state from the record.
pub(super) fn restore(
    agent: &mut Agent,
    mut record: Transcript,
    prompt: Option<String>,
    reason: &StartReason,
) -> Stopped {
    let parents_call = agent
        .node
        .placement
        .spawned_by
        .as_ref()
        .and_then(|link| link.call);
    agent
        .node
        .record(|| match (reason, parents_call, prompt.clone()) {
            (StartReason::FollowUp, Some(call), Some(prompt)) => {
                OwnedStep::FollowedUp(call, prompt)
            }
            (_, _, prompt) => OwnedStep::Resumed(prompt),
        });
    let continues = matches!(reason, StartReason::Run);
    let is_same_task = matches!(reason, StartReason::Run | StartReason::Correction);
    if !is_same_task {
        record.turns = 0;
    }

    let unfinished_children = restore_children(agent, &mut record, continues);
    agent.history.restore(&mut record, prompt.as_deref());
    agent
        .dispatcher
        .restore(std::mem::take(&mut record.seen), &record.own.changed_files);
    if let Some(isolated) = &mut agent.isolated {
        isolated.restore(&mut record);
    }
    *agent.node.usage.lock() = record.own.usage;
    for warning in &record.own.warnings {
        agent.node.add_warning_to_report(warning);
    }

    record.pending_messages.extend(prompt);
    Stopped {
        status: record.own.status,
        continues,
        open_calls: record.open_calls,
        calling_since: record.calling_since,
        unfinished_children,
        news: record.news,
        pending_messages: record.pending_messages,
    }
}

/// Takes over the reports of a main agent's children, and gives the ids of those of its last reply that hadn't ended.
///
/// If the parent `continues`, so do they. So does a child that its provider gave no reply, as on a spent quota, and
/// that call's result is taken back.
fn restore_children(agent: &Agent, parent: &mut Transcript, continues: bool) -> Vec<RunId> {
    let Some(delegation) = &agent.delegation else {
        return Vec::new();
    };
    // If two calls were about one child, the later counts.
    let calls_by_child: BTreeMap<RunId, usize> = parent
        .children_by_call
        .iter()
        .map(|(call, child)| (child.clone(), *call))
        .collect();
    let mut unfinished = Vec::new();
    let mut children_by_call = BTreeMap::new();
    for child in std::mem::take(&mut parent.children) {
        agent.node.children.restore(child.report());
        let Some(&call) = calls_by_child.get(&child.own.id) else {
            continue;
        };
        if child.own.status.is_unfinished() {
            unfinished.push(child.own.id.clone());
        }
        if continues && child.stopped_by_provider && parent.reopen_call(call) {
            agent.node.record(|| OwnedStep::Reopened(call));
        }
        if parent.open_calls.get(call) == Some(&CallState::Pending) {
            children_by_call.insert(call, child);
        }
    }
    if continues {
        delegation
            .spawn_tool
            .restore(children_by_call, parent.spawn_count);
    }
    unfinished
}

/// Gives each open call of the last reply a result, and then tells the model what it has missed.
pub(super) async fn finish_open_turn(
    agent: &mut Agent,
    mut stopped: Stopped,
) -> Result<Resumed, RunError> {
    // An agent that only has its answer left to give needs no new copy.
    let has_work_left = !stopped.open_calls.is_empty() || !stopped.pending_messages.is_empty();
    if has_work_left
        || agent
            .isolated
            .as_ref()
            .is_some_and(|isolated| isolated.was_in_copy())
    {
        let notes = agent.enter_copy().await?;
        stopped.pending_messages.splice(..0, notes);
    }

    let last_message = agent.history.messages().last().cloned();
    if let Some(Message::Assistant(reply)) = last_message.as_deref() {
        if agent
            .max_turns
            .is_some_and(|limit| agent.history.turns() > limit)
        {
            return Err(agent.stop_at_turn_limit(&reply.calls, stopped.open_calls));
        }
        if !reply.calls.is_empty() {
            finish_calls(agent, &reply.calls, &mut stopped).await?;
        } else if stopped.continues
            && stopped.pending_messages.is_empty()
            && last_answer_stands(agent, &stopped)?
        {
            return Ok(Resumed::AlreadyAnswered);
        }
    }

    for message in stopped
        .news
        .iter()
        .map(prompts::news)
        .chain(stopped.pending_messages)
    {
        agent.push_user_message(message);
    }
    Ok(Resumed::NeedsMoreTurns)
}

async fn finish_calls(
    agent: &mut Agent,
    calls: &[ToolCall],
    stopped: &mut Stopped,
) -> Result<(), RunError> {
    let mut states = std::mem::take(&mut stopped.open_calls);
    states.resize(calls.len(), CallState::Pending);
    if stopped.status == Status::Interrupted {
        for (call, state) in calls.iter().zip(&states) {
            if *state == CallState::InFlight {
                agent
                    .dispatcher
                    .recover(call, stopped.calling_since)
                    .await?;
            }
        }
    }
    if !stopped.continues {
        agent.refuse_pending(calls, &mut states, prompts::DROPPED, |_| true);
        if !stopped.unfinished_children.is_empty() {
            stopped
                .pending_messages
                .insert(0, prompts::stopped_children(&stopped.unfinished_children));
        }
    }
    if stopped.was_undone() {
        // A child is told of the undo itself, so its call may stay.
        agent.refuse_pending(calls, &mut states, prompts::OUTDATED, |call| {
            !spawn::is_spawn(call)
        });
    }
    agent.run_calls(calls, states).await
}

/// Whether the last reply, which has no calls, ends the agent. If not, the model has been told to continue.
fn last_answer_stands(agent: &mut Agent, stopped: &Stopped) -> Result<bool, RunError> {
    let had_failed = stopped.status != Status::Completed && !stopped.status.is_unfinished();
    if had_failed {
        agent.push_user_message(prompts::CONTINUE);
        return Ok(false);
    }
    if agent.check_answer()? == AnswerCheck::Retry {
        return Ok(false);
    }
    if stopped.was_undone() {
        agent.node.warn("this answer was given before the run's edits were undone; add a prompt to go on from there");
    }
    Ok(true)
}

impl Stopped {
    fn was_undone(&self) -> bool {
        self.news
            .iter()
            .any(|news| matches!(news, News::Reverted(_)))
    }
}
