//! Restores an agent from its record, and finishes the turn in which it was stopped.

use std::{collections::BTreeMap, mem, time::SystemTime};

use depute_types::{CallState, Message, News, RunId, Status, ToolCall, Transcript};

use super::{
    instruction_changes::{self, Digests},
    turns::{Agent, AnswerCheck},
};
use crate::{
    assignment::StartReason,
    prompts,
    run_error::RunError,
    supervisor::{ChildNotice, CommandNotice, Node, Notice, OwnedStep, Work},
    tools::spawn_call,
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
    children: EarlierChildren,
    /// What has happened to the project since.
    news: Vec<News>,
    /// The prompts that the model has yet to be given.
    pending_messages: Vec<String>,
    /// What the runtime has to tell it before those.
    notes: Vec<String>,
    /// The versions of the instructions that it has been given.
    instructions: Digests,
    /// Whether its task has been through hooks and skills already.
    pub(super) is_task_rephrased: bool,
}

/// The children that a resumed agent has yet to hear from.
#[derive(Default)]
struct EarlierChildren {
    /// Those of its last reply that it was waiting for, and that hadn't ended.
    unfinished: Vec<RunId>,
    /// The background ones that are to continue.
    to_continue: Vec<Transcript>,
    /// The one that a person had started in the agent's place, if that is to continue.
    of_person: Option<Box<Transcript>>,
}

pub(super) enum Resumed {
    /// The agent's last reply stands as its answer, so no request is needed.
    AlreadyAnswered,
    /// It has more to do, beginning with these prompts.
    NeedsMoreTurns(Vec<String>),
    /// The child with this id, which a person had started in its place, goes on.
    WithChild(RunId, Work),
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

    if let Some(budget) = &agent.node.budget {
        budget.spend(&record.report().usage);
    }
    // The top of a tree counts for all of it.
    if continues && agent.node.placement.spawn_count.is_none() {
        let is_limit_set = agent.node.limits().max_spawns.is_some();
        agent
            .node
            .spawn_count
            .restore(spawns_of(&record, is_limit_set));
    }
    let children = restore_children(agent, &mut record, continues);
    report_lost_commands(&agent.node, &record);
    if !matches!(reason, StartReason::FollowUp) {
        *agent.dispatcher.activity.lock() = mem::take(&mut record.own.activity);
        agent.is_background |= record.own.background;
    }
    if prompt.is_none() {
        agent.verifier.restore(record.own.verification.take());
    }
    let instructions = instruction_changes::digests_in(&record.seen);
    agent.later_instructions.skill_outputs = skill_outputs_in(&record);
    agent.history.restore(&mut record, prompt.as_deref());
    agent
        .dispatcher
        .restore(mem::take(&mut record.seen), &record.own.changed_files);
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
        children,
        news: record.news,
        pending_messages: record.pending_messages,
        notes: Vec::new(),
        instructions,
        is_task_rephrased: record.is_task_rephrased,
    }
}

fn skill_outputs_in(record: &Transcript) -> Option<String> {
    record.messages.iter().find_map(|message| match &**message {
        Message::User(text) if prompts::is_skill_outputs(text) => Some(text.clone()),
        _ => None,
    })
}

/// How many spawns a tree has made. A workflow's count only against a limit that the user has set.
fn spawns_of(agent: &Transcript, with_workflows: bool) -> usize {
    if agent.brief.script().is_some() && !with_workflows {
        return 0;
    }
    let beneath = agent
        .children
        .iter()
        .map(|child| spawns_of(child, with_workflows));
    agent.spawn_count + beneath.sum::<usize>()
}

/// Takes over the reports of an agent's children, and removes their ids from those that it awaits.
///
/// If the parent `continues`, so do its children. So does a child that its provider gave no reply, as on a spent quota,
/// and the result of the call that waited for it is taken back.
fn restore_children(agent: &Agent, parent: &mut Transcript, continues: bool) -> EarlierChildren {
    let mut earlier = EarlierChildren::default();
    let Some(delegation) = &agent.delegation else {
        return earlier;
    };
    let node = &agent.node;
    // If two calls were about one child, the later counts.
    let calls_by_child: BTreeMap<RunId, usize> = parent
        .children_by_call
        .iter()
        .map(|(call, child)| (child.clone(), *call))
        .collect();
    let mut children_by_call = BTreeMap::new();
    for child in mem::take(&mut parent.children) {
        let id = child.own.id.clone();
        let call = calls_by_child.get(&id).copied();
        let is_awaited = parent.awaited.remove(&id);
        let will_continue = continues && (child.own.is_suspended() || child.stopped_by_provider);

        node.children.restore(child.report());
        if is_awaited && !will_continue {
            post_end(node, &id);
        }

        if let Some(call) = call
            && !child.own.background
        {
            if child.own.is_suspended() {
                earlier.unfinished.push(id);
            }
            if continues && child.stopped_by_provider && parent.reopen_call(call) {
                node.record(|| OwnedStep::Reopened(call));
            }
        }
        match call.filter(|&call| parent.open_calls.get(call) == Some(&CallState::Pending)) {
            Some(call) => {
                children_by_call.insert(call, child);
            }
            None if is_awaited && will_continue => earlier.to_continue.push(child),
            None if (will_continue || (continues && child.is_failed_workflow()))
                && !child.own.background
                && parent.child_of_person.as_ref() == Some(&child.own.id) =>
            {
                earlier.of_person = Some(Box::new(child));
            }
            None => {}
        }
    }
    if continues {
        delegation.spawn_tool.restore(children_by_call);
    }
    earlier
}

/// Gives the agent the notice of a background child that isn't running.
fn post_end(node: &Node, child: &RunId) {
    node.mailbox.await_child(child.clone());
    node.mailbox.post(Notice::Child(ChildNotice {
        id: child.clone(),
        is_from_record: true,
    }));
}

/// Gives the agent a notice for each background command that ended with its last run. A chat's may still be running.
fn report_lost_commands(node: &Node, record: &Transcript) {
    for id in &record.awaited {
        // A command posts its end before it leaves the table, so the table is looked at first.
        if !node.supervisor().agents.contains(id) && !node.mailbox.has_end_of(id) {
            node.mailbox.post(Notice::Command(CommandNotice {
                failed_command: None,
                id: id.clone(),
                has_ended: true,
                text: prompts::command_lost(id),
                warnings: Vec::new(),
            }));
        }
    }
}

/// Starts the background children again where they stopped.
fn continue_children(agent: &Agent, children: Vec<Transcript>) -> Result<(), RunError> {
    let Some(delegation) = &agent.delegation else {
        return Ok(());
    };
    for child in children {
        let id = child.own.id.clone();
        let call = child.brief.spawned_by.as_ref().and_then(|link| link.call);
        match delegation
            .spawn_tool
            .continuation(child)
            .map_err(RunError::failed)?
        {
            Some(work) => agent.node.start_in_background(work, id, call),
            None => post_end(&agent.node, &id),
        }
    }
    Ok(())
}

/// Gives each open call of the last reply a result, and then tells the model what it has missed.
pub(super) async fn finish_open_turn(
    agent: &mut Agent,
    mut stopped: Stopped,
) -> Result<Resumed, RunError> {
    // An agent that only has its answer left to give needs a copy only to have its change checked and merged.
    let has_work_left = !stopped.open_calls.is_empty()
        || !stopped.pending_messages.is_empty()
        || !stopped.children.to_continue.is_empty()
        || !agent.history.ends_in_answer();
    let has_unsettled_change = agent.isolated.as_ref().is_some_and(|isolated| {
        isolated.was_in_copy() || (stopped.status.is_unfinished() && isolated.has_kept_change())
    });
    if has_work_left || has_unsettled_change {
        stopped.notes = agent.enter_copy().await?;
    }
    agent.fire_start(true).await;
    let told = mem::take(&mut stopped.instructions);
    let changes = agent.find_changed_instructions(told).await?;

    continue_children(agent, mem::take(&mut stopped.children.to_continue))?;

    if let Some(child) = stopped.children.of_person.take()
        && let Some(delegation) = &agent.delegation
        && stopped.pending_messages.is_empty()
    {
        let id = child.own.id.clone();
        if let Some(work) = delegation
            .spawn_tool
            .continuation(*child)
            .map_err(RunError::failed)?
        {
            agent.tell_of(changes);
            return Ok(Resumed::WithChild(id, work));
        }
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
            && stopped.notes.is_empty()
            && last_answer_stands(agent, &stopped).await?
        {
            return Ok(Resumed::AlreadyAnswered);
        }
    }

    for message in stopped.news.iter().map(prompts::news).chain(stopped.notes) {
        agent.push_user_message(message);
    }
    agent.tell_of(changes);
    Ok(Resumed::NeedsMoreTurns(stopped.pending_messages))
}

async fn finish_calls(
    agent: &mut Agent,
    calls: &[ToolCall],
    stopped: &mut Stopped,
) -> Result<(), RunError> {
    let mut states = mem::take(&mut stopped.open_calls);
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
        if !stopped.children.unfinished.is_empty() {
            stopped
                .notes
                .insert(0, prompts::stopped_children(&stopped.children.unfinished));
        }
    }
    if stopped.was_undone() {
        // A child is told of the undo itself, so its call may stay.
        agent.refuse_pending(calls, &mut states, prompts::OUTDATED, |call| {
            !spawn_call::is_spawn(call)
        });
    }
    agent.run_calls(calls, states).await
}

/// Whether the last reply, which has no calls, ends the agent. If not, the model has more to read.
async fn last_answer_stands(agent: &mut Agent, stopped: &Stopped) -> Result<bool, RunError> {
    let had_failed = stopped.status != Status::Completed && !stopped.status.is_unfinished();
    if had_failed {
        agent.push_user_message(prompts::CONTINUE);
        return Ok(false);
    }
    if agent.check_answer().await? == AnswerCheck::Retry {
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
