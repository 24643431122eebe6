//! Sets agents to work for a page: a chat's input, a message to a child, a workflow, or the applying of a change.

use std::sync::Arc;

use depute::{
    Operation, RunHandle, Status,
    host::{
        AgentView, Conversation, ConversationError, Opening, OwnCommand, Response, RunError,
        SharedConversation, Steering,
    },
    journal::OtherProjects,
    types::{Cancel, RunId},
};

use crate::{
    active::{ActiveRuns, JobKind, OpenChat, Outcome, Starter},
    fault::Fault,
    place::Place,
};

/// What a page has to do about an input that was taken.
pub(crate) enum Taken {
    /// Nothing: the run has changed, and the page follows that.
    Followed,
    /// The agent reads it before its next step.
    Joined,
    /// It was a command that has this to show, or that leaves the chat.
    Answered(Response),
}

/// Opens a chat with its first input. Returns the run's id.
pub(crate) fn start_chat(
    place: &Place,
    opening: Opening,
    input: &str,
) -> Result<(RunId, Taken), Fault> {
    place.ensure_current_settings()?;
    let chat = open_chat(
        place,
        SharedConversation::new(place.project().clone(), opening),
    )?;
    let taken = take_in_chat(place, &mut place.state.active.starter(), &chat, input)?;
    Ok((chat.conversation.id().clone(), taken))
}

/// Gives the first agent of a run an input, whether it is idle, at work here, or at work in another process.
///
/// `status` is that of its record. A chat has no record before its first turn.
pub(crate) fn say_to_root(
    place: &Place,
    run: &RunId,
    status: Option<Status>,
    input: &str,
) -> Result<Taken, Fault> {
    let mut starter = place.state.active.starter();
    let active = place.active(run);
    let job = active.as_ref().and_then(|active| active.job.as_ref());
    if job.is_some_and(|job| job.kind != JobKind::ChatTurn) {
        return Err(place.explain_run(RunError::TurnUnderWay));
    }
    let is_idle = active.as_ref().is_none_or(|active| active.is_idle());
    let runs_elsewhere = is_idle && status == Some(Status::Running);
    if runs_elsewhere {
        refuse_command(place, input)?;
        steer(place, run, Steering::Send(input.into()))?;
        return Ok(Taken::Joined);
    }
    if job.is_none() {
        place.ensure_current_settings()?;
    }
    // A chat takes up changed settings by being opened again, which must wait while it has anything running.
    let can_reopen = is_idle && status.is_some();
    let project = place.project().clone();
    let chat = match active.and_then(|active| active.chat) {
        Some(chat) if can_reopen && chat.settings != place.opened.stamp => {
            open_chat(place, chat.conversation.reopen(project))?
        }
        Some(chat) => chat,
        None => open_chat(place, SharedConversation::resume(project, run.as_str()))?,
    };
    take_in_chat(place, &mut starter, &chat, input)
}

/// Keeps a chat's command from reaching a model as text, where no chat of the panel's could carry it out.
fn refuse_command(place: &Place, input: &str) -> Result<(), Fault> {
    if Conversation::is_command(input) {
        return Err(Fault::refused(place.words.word("chat.no_commands")));
    }
    Ok(())
}

fn open_chat(
    place: &Place,
    opened: Result<SharedConversation, ConversationError>,
) -> Result<OpenChat, Fault> {
    Ok(OpenChat {
        conversation: opened.map_err(|error| explain(place, error))?,
        settings: place.opened.stamp.clone(),
    })
}

fn take_in_chat(
    place: &Place,
    starter: &mut Starter<'_>,
    chat: &OpenChat,
    input: &str,
) -> Result<Taken, Fault> {
    let conversation = &chat.conversation;
    let response = conversation
        .take(input)
        .map_err(|error| explain(place, error))?;
    let run = conversation.id();
    starter.hold(chat.clone());
    match response {
        Response::Turn(turn) => {
            let shared = conversation.clone();
            starter.start(
                run,
                conversation.handle(),
                JobKind::ChatTurn,
                |_| async move {
                    let ending = shared.finish(*turn).await;
                    Outcome::Turn {
                        error: ending.report.error,
                        unsent: ending.unsent,
                    }
                },
            );
        }
        Response::Command(command) => {
            let runs = place.state.active.clone();
            starter.start(run, conversation.handle(), JobKind::Other, |cancel| {
                run_own_command(runs, run.clone(), command, cancel)
            });
        }
        Response::Joined => return Ok(Taken::Joined),
        other => return Ok(Taken::Answered(other)),
    }
    Ok(Taken::Followed)
}

async fn run_own_command(
    runs: Arc<ActiveRuns>,
    run: RunId,
    command: OwnCommand,
    cancel: Cancel,
) -> Outcome {
    let show = |tail: &str| runs.set_outcome(&run, Outcome::Output(tail.into()));
    Outcome::Output(command.run_for_tail(&cancel, show).await)
}

/// Gives a child a message if it is running, and else a further task.
pub(crate) fn say_to_child(place: &Place, child: &AgentView, text: &str) -> Result<Taken, Fault> {
    refuse_command(place, text)?;
    if child.status == Status::Running {
        steer(place, &child.id, Steering::Send(text.into()))?;
        return Ok(Taken::Joined);
    }
    continue_run(place, &child.id, Operation::prompt(text))?;
    Ok(Taken::Followed)
}

/// Sends a running agent a message or stops it, in whichever process it runs.
pub(crate) fn steer(place: &Place, agent: &RunId, steering: Steering) -> Result<(), Fault> {
    let active = place
        .active(&agent.root())
        .filter(|active| !active.is_idle());
    let steered = match (active.as_ref().and_then(|active| active.handle()), steering) {
        (Some(handle), Steering::Send(text)) => handle.send(agent, text),
        (Some(handle), Steering::Stop) => handle.stop(agent),
        (None, steering) => place.project().steer(agent.as_str(), steering).map(drop),
    };
    steered.map_err(|error| place.explain_run(error))
}

/// The handle of a recorded run or agent of the page's project. It fails while the panel has anything running there.
pub(crate) fn open_idle(place: &Place, id: &RunId) -> Result<RunHandle, Fault> {
    let mut opening = Opening::default();
    if let Some(active) = place.active(&id.root()) {
        // The `/auto` of a run's chat binds all that is done in that run.
        if let Some(auto_approve) = active.switched_auto_approve() {
            opening = opening.session(move |builder| builder.auto_approve(auto_approve));
        }
        if active.job.is_some() {
            return Err(place.explain_run(RunError::TurnUnderWay));
        }
        if let Some(command) = active.handle().and_then(|handle| handle.commands().pop()) {
            return Err(place.explain_run(RunError::CommandRunning(command.id)));
        }
    }
    Ok(RunHandle::open(
        place.project().clone(),
        opening,
        id.as_str(),
        OtherProjects::Refuse,
    ))
}

/// Starts an operation on a recorded run or agent, outside any chat.
pub(crate) fn continue_run(place: &Place, id: &RunId, operation: Operation) -> Result<(), Fault> {
    let mut starter = place.state.active.starter();
    start_turn(place, &mut starter, &open_idle(place, id)?, operation).map(drop)
}

/// Starts a new run that is no chat, and returns its id.
pub(crate) fn start_run(place: &Place, operation: Operation) -> Result<RunId, Fault> {
    let handle = RunHandle::new(place.project().clone(), Opening::default());
    let handle = handle.map_err(|error| place.explain_run(error))?;
    start_turn(place, &mut place.state.active.starter(), &handle, operation)
}

fn start_turn(
    place: &Place,
    starter: &mut Starter<'_>,
    handle: &RunHandle,
    operation: Operation,
) -> Result<RunId, Fault> {
    place.ensure_current_settings()?;
    let is_apply = matches!(operation, Operation::Apply { .. });
    let turn = handle
        .start(operation)
        .map_err(|error| place.explain_run(error))?;
    let run = turn.id().root();
    let journal = place.project().journal();
    starter.start(&run, handle, JobKind::Other, |_| async move {
        let report = turn.interactive().finish().await;
        if !is_apply {
            return Outcome::Turn {
                error: report.error,
                unsent: None,
            };
        }
        let run = report.id.root();
        let version = depute::runtime::blocking(move || journal.version(&run)).await;
        Outcome::Applied {
            report: Box::new(report),
            version: version.unwrap_or_default(),
        }
    });
    Ok(run)
}

fn explain(place: &Place, error: ConversationError) -> Fault {
    match error {
        ConversationError::Run(error) => place.explain_run(error),
        other => other.into(),
    }
}
