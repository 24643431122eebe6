//! What an agent is given before its first request.

use depute_types::RunId;

use super::{
    admission::{Admitted, Place, Skills},
    resume::{self, Resumed, Stopped},
    turns::Agent,
};
use crate::{assignment::StartReason, run_error::RunError, supervisor::Work};

/// What is left to do once an agent has been given all that it starts with.
pub(super) enum Begun {
    AlreadyAnswered,
    Ready,
    /// A person wants this child to run in the agent's place.
    WithChild(Work),
    /// The same, for the child with this id, which was stopped with the agent.
    WithEarlierChild(RunId, Work),
}

/// Brings an agent to its first request: into its copy, through the hooks of its start, and past its prompts.
pub(super) async fn begin(
    agent: &mut Agent,
    reason: StartReason,
    stopped: Option<Stopped>,
    skill_commands: Vec<String>,
) -> Result<Begun, RunError> {
    let is_task_new = stopped
        .as_ref()
        .is_none_or(|stopped| !stopped.is_task_rephrased);
    let task = agent
        .history
        .unread_task()
        .filter(|_| is_task_new && agent.prompts_are_from_person);
    let mut prompts: Vec<_> = task
        .map(|task| (task.to_owned(), Place::Task))
        .into_iter()
        .collect();
    if let Some(stopped) = stopped {
        match resume::finish_open_turn(agent, stopped).await? {
            Resumed::AlreadyAnswered => return Ok(Begun::AlreadyAnswered),
            Resumed::WithChild(id, child) => return Ok(Begun::WithEarlierChild(id, child)),
            Resumed::NeedsMoreTurns(pending) => {
                prompts.extend(pending.into_iter().map(|prompt| (prompt, Place::Next)))
            }
        }
    }

    let mut begun = Begun::Ready;
    let mut skills = Skills::Ignore;
    match reason {
        StartReason::Delegation(child) => begun = Begun::WithChild(child),
        StartReason::Compaction => {}
        StartReason::Run | StartReason::Correction | StartReason::FollowUp | StartReason::Turn => {
            skills = Skills::Start;
            for note in agent.enter_copy().await? {
                agent.push_user_message(note);
            }
        }
    }
    agent.fire_start(false).await;

    let count = prompts.len();
    for (index, (prompt, place)) in prompts.into_iter().enumerate() {
        if !agent.prompts_are_from_person {
            agent.push_prompt(prompt);
            continue;
        }
        let is_latest = index + 1 == count;
        let skills = if is_latest { skills } else { Skills::Ignore };
        match agent.admit(prompt, place, skills).await? {
            Admitted::Told => {}
            Admitted::Forked(child) => begun = Begun::WithChild(child),
            Admitted::Blocked(reason) if is_latest => return Err(RunError::failed(reason)),
            Admitted::Blocked(reason) => agent.node.warn(&reason),
        }
    }
    agent.read_shared_commands();
    agent.run_skill_commands(skill_commands).await?;
    agent.read_hook_notes();
    Ok(begun)
}
