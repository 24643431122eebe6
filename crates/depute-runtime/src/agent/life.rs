//! What comes before and after the loop: an agent is set up, begins or goes on, and reports.

use std::sync::Arc;

use depute_types::{
    Brief, CallState, Message, News, Report, Restrictions, RunId, SPAWN_AGENT, Status, ToolContext,
    Transcript,
};

use super::{
    assignment::{Assignment, Occasion, Origin, Ready},
    children::Children,
    client::ModelClient,
    conversation::Conversation,
    dispatcher::Dispatcher,
    isolated::Isolated,
    summary,
    turns::Agent,
};
use crate::{
    ending::Ending,
    error::StartError,
    planning::{Plan, Role},
    prompts,
    rules::Rereading,
    shared::Shared,
    spawn_tool,
    tree::{Entry, Node, Tree},
};

/// Every agent starts here. It fails now if the model can't be called.
pub(crate) fn launch(session: &Shared, assignment: Assignment) -> Result<Ready, StartError> {
    match assignment.occasion {
        Occasion::Turn | Occasion::Delegation(_) => {
            session.planner.rulebook.reread(Rereading::Whole)
        }
        Occasion::FollowUp(_) => session.planner.rulebook.reread(Rereading::Stricter),
        Occasion::Usual | Occasion::Correction | Occasion::Compaction => {}
    }
    session.planner.check_rules()?;
    let mut client = ModelClient::open(
        session,
        assignment.plan.models(),
        assignment.plan.thinking_level,
    )?;
    client.temperature = assignment.plan.temperature;
    Ok(Box::new(|tree, id| {
        Box::pin(live(tree, id, assignment, client))
    }))
}

async fn live(
    tree: Arc<Tree>,
    id: RunId,
    Assignment {
        plan,
        origin,
        mut occasion,
    }: Assignment,
    client: ModelClient,
) -> Report {
    let planner = &tree.session.planner;
    let lasting = planner.lasting(&plan);
    let limited = planner
        .within_limits(&plan.role, lasting.clone())
        .turns_at_most(plan.max_turns)
        .time_at_most(plan.timeout);
    let cheaper_default = planner.is_cheaper_default(&plan, &client.spec);
    let mut node = Node::new(tree, id, plan.name.clone(), limited.timeout());
    node.cheaper_default = cheaper_default;
    let mut agent = assemble(&node, &plan, &limited, client);
    let stop = match origin {
        Origin::Task(task) => {
            node.note(|| Entry::Started(brief(&agent, &plan, lasting, &task).into()));
            agent.conversation.begin(task);
            None
        }
        Origin::Record(record, prompt) => {
            // Whoever adds a prompt may be taking back what was pending.
            if matches!(occasion, Occasion::Usual)
                && (prompt.is_some() || !record.untold.is_empty())
            {
                occasion = Occasion::Correction;
            }
            // It may have lost its tools since, but not its work.
            if record.is_in_copy || record.own.isolation.is_some() {
                agent.isolated = Some(Isolated::new(limited.clone()));
            }
            Some(recall(&mut agent, record, prompt, &occasion))
        }
    };
    let outcome = work(&mut agent, plan.into_warnings(), stop, occasion).await;
    if let Some(talk) = node.talk() {
        *talk.window.lock() = Some((
            agent.conversation.tokens(),
            agent.client.spec.context_window,
        ));
    }
    agent.conversation.gather_answer();
    conclude(&agent, outcome).await
}

fn assemble<'a>(
    node: &'a Node,
    plan: &Plan,
    restrictions: &Restrictions,
    client: ModelClient,
) -> Agent<'a> {
    let dispatcher = Dispatcher::new(node, plan, restrictions, &client.spec);
    let tools = dispatcher.offer(node);
    let role = match &plan.role {
        Role::Main(first) => {
            let told = node.talk().and_then(|talk| talk.roster.lock().clone());
            Role::Main(Children::new(
                launch,
                told.unwrap_or_else(|| first.clone()),
                restrictions,
            ))
        }
        Role::Sub => Role::Sub,
    };
    let conversation = Conversation::new(
        plan.system_prompt.clone(),
        tools,
        plan.output_schema.clone(),
    );
    let isolated = dispatcher
        .is_isolated()
        .then(|| Isolated::new(restrictions.clone()));
    Agent {
        node,
        conversation,
        client,
        dispatcher,
        role,
        max_turns: restrictions.max_turns(),
        isolated,
    }
}

fn brief(agent: &Agent<'_>, plan: &Plan, restrictions: Restrictions, task: &str) -> Brief {
    let tools = agent.dispatcher.names();
    let mut brief = Brief::new(&plan.name, task, agent.client.spec.model.clone())
        .restricted(tools, restrictions);
    (brief.models, brief.thinking_level) = (plan.models(), plan.thinking_level.value);
    (brief.system_prompt, brief.output_schema) =
        (plan.system_prompt.clone(), plan.output_schema.clone());
    brief.temperature = plan.temperature;
    brief.roster = plan.role.main().map(|roster| roster.0.clone());
    brief
}

/// Hands a record's state to the parts, and gives what is left of it. It comes before any wait, so that a stop
/// during one loses nothing.
fn recall(
    agent: &mut Agent<'_>,
    mut record: Box<Transcript>,
    prompt: Option<String>,
    occasion: &Occasion,
) -> Box<Transcript> {
    agent.node.note(|| match (occasion, prompt.clone()) {
        (Occasion::FollowUp(number), Some(prompt)) => Entry::FollowedUp(*number, prompt),
        (_, prompt) => Entry::Resumed(prompt),
    });
    let goes_on = matches!(occasion, Occasion::Usual);
    if !goes_on && !matches!(occasion, Occasion::Correction) {
        record.turns = 0;
    }
    if let Role::Main(children) = &mut agent.role {
        children
            .recall(&mut record, goes_on)
            .into_iter()
            .for_each(|index| agent.node.note(|| Entry::Reopened(index)));
    }
    agent.conversation.recall(&mut record, prompt.as_deref());
    agent
        .dispatcher
        .recall(std::mem::take(&mut record.seen), &record.own.changed_files);
    agent
        .isolated
        .iter_mut()
        .for_each(|isolated| isolated.recall(&mut record));
    *agent.client.usage.lock() = record.own.usage;
    for warning in &record.own.warnings {
        agent.node.recall_warning(warning);
    }
    record.untold.extend(prompt);
    record
}

async fn work(
    agent: &mut Agent<'_>,
    warnings: Vec<String>,
    stop: Option<Box<Transcript>>,
    occasion: Occasion,
) -> Result<(), Ending> {
    let node = agent.node;
    // A run that has been heard of can be resumed.
    if node.is_root() {
        node.recorded().await?;
    }
    // A waiting parent holds no slot, so its children can always run.
    let _slot = match agent.role {
        Role::Sub => Some(
            node.queue(
                "queued behind --max-parallel",
                node.tree.session.agent_slots.acquire(),
            )
            .await?,
        ),
        Role::Main(_) => None,
    };
    node.clock.resume();
    node.started(&agent.client.spec.model, agent.conversation.task());
    warnings.iter().for_each(|warning| node.warn(warning));
    if agent.dispatcher.gather(node).await? {
        agent.conversation.offer(agent.dispatcher.offer(node));
    }
    if let Some(stop) = stop
        && Box::pin(go_on(agent, stop, matches!(occasion, Occasion::Usual))).await? == Left::Nothing
    {
        return Ok(());
    }
    match occasion {
        Occasion::Delegation(child) => Box::pin(delegate(agent, child)).await,
        Occasion::Compaction => {
            let Agent {
                conversation,
                client,
                ..
            } = agent;
            conversation.pass_on(String::new());
            client.learn_window(node).await?;
            Box::pin(summary::summarise(
                node,
                conversation,
                client,
                prompts::AWAIT_PROMPT,
            ))
            .await
        }
        _ => {
            for note in enter_copy(agent).await? {
                agent.tell(note);
            }
            agent.converse().await
        }
    }
}

/// The turn ends as the child does.
async fn delegate(agent: &mut Agent<'_>, child: Ready) -> Result<(), Ending> {
    let (node, Role::Main(children)) = (agent.node, &mut agent.role) else {
        return Err(Ending::failed(StartError::NotMain));
    };
    let child = children.delegate(node, child).await;
    let result =
        spawn_tool::result(&child, ToolContext::MAX_RESULT_BYTES, node.tree.answers()).await;
    agent.tell(prompts::delegated(
        &child.agent,
        &result.map_or_else(|error| error.to_string(), |output| output.text),
    ));
    agent.conversation.pass_on(child.answer);
    child
        .error
        .map_or(Ok(()), |reason| Err(Ending::new(child.status, reason)))
}

/// Comes before an isolated agent's first call or request. Gives what it must be told.
async fn enter_copy(agent: &mut Agent<'_>) -> Result<Vec<String>, Ending> {
    let Some(isolated) = &mut agent.isolated else {
        return Ok(Vec::new());
    };
    let entering = isolated.enter(agent.node, agent.dispatcher.has_commands());
    let Some(entered) = Box::pin(entering).await? else {
        return Ok(Vec::new());
    };
    agent.dispatcher.move_to(&*entered.copy, entered.recorder);
    Ok(entered.notes)
}

#[derive(PartialEq)]
enum Left {
    Nothing,
    MoreToAsk,
}

/// Ends the turn in which the agent was stopped, and tells it what it has missed. Unless it `goes_on`, no call runs for that.
async fn go_on(
    agent: &mut Agent<'_>,
    stop: Box<Transcript>,
    goes_on: bool,
) -> Result<Left, Ending> {
    let Transcript {
        mut open_calls,
        mut untold,
        news,
        own,
        calling_since,
        ..
    } = *stop;
    // One that only has its answer left to give needs no new copy.
    if !open_calls.is_empty()
        || !untold.is_empty()
        || agent.isolated.as_ref().is_some_and(|it| !it.is_settled())
    {
        untold.splice(..0, enter_copy(agent).await?);
    }
    let was_undone = news.iter().any(|news| matches!(news, News::Reverted(_)));
    let last = agent.conversation.messages().last().cloned();
    match last.as_deref() {
        Some(Message::Assistant(reply))
            if agent
                .max_turns
                .is_some_and(|limit| agent.conversation.turns() > limit) =>
        {
            return Err(agent.out_of_turns(&reply.calls, open_calls));
        }
        Some(Message::Assistant(reply)) if !reply.calls.is_empty() => {
            open_calls.resize(reply.calls.len(), CallState::Pending);
            for (call, state) in reply.calls.iter().zip(&open_calls) {
                if *state == CallState::InFlight && own.status == Status::Interrupted {
                    agent
                        .dispatcher
                        .recover(agent.node, call, calling_since)
                        .await?;
                }
            }
            if !goes_on {
                agent.turn_down(&reply.calls, &mut open_calls, |_| Some(prompts::DROPPED));
                let stopped = agent
                    .role
                    .main()
                    .map(Children::stopped)
                    .filter(|ids| !ids.is_empty());
                untold.splice(..0, stopped.map(|ids| prompts::stopped_children(&ids)));
            }
            if was_undone {
                agent.turn_down(&reply.calls, &mut open_calls, |call| {
                    (call.name != SPAWN_AGENT).then_some(prompts::OUTDATED)
                });
            }
            agent.act(&reply.calls, open_calls).await?;
        }
        Some(Message::Assistant(_)) if untold.is_empty() && goes_on => {
            if own.status != Status::Completed && !own.status.is_unfinished() {
                agent.tell(prompts::GO_ON);
            } else if agent.answer_stands()? {
                if was_undone {
                    agent.node.warn("this answer was given before the run's edits were undone; add a prompt to go on from there");
                }
                return Ok(Left::Nothing);
            }
        }
        _ => {}
    }
    news.iter()
        .filter_map(prompts::news)
        .chain(untold)
        .for_each(|text| agent.tell(text));
    Ok(Left::MoreToAsk)
}

async fn conclude(agent: &Agent<'_>, outcome: Result<(), Ending>) -> Report {
    let Agent {
        node,
        conversation,
        client,
        dispatcher,
        role,
        ..
    } = agent;
    let mut report = Report::new(
        node.id.clone(),
        &node.name,
        client.spec.model.clone(),
        Status::Completed,
    );
    (report.answer, report.output) = conversation.answer();
    (report.usage, report.changed_files) = (*client.usage.lock(), dispatcher.changed_files());
    let end_as = |report: &mut Report, ending: Ending| {
        report.status = ending.status;
        report.error = Some(node.secrets().mask(&ending.reason).into_owned());
    };
    if let Err(ending) = outcome {
        end_as(&mut report, ending);
    }
    if let Some(isolated) = &agent.isolated
        && let Err(ending) = Box::pin(isolated.settle(node, &mut report)).await
    {
        end_as(&mut report, ending);
    }
    if node.is_root() {
        report
            .changed_files
            .extend(node.tree.whole_run.changed_files());
    }
    report.warnings = node.warnings();
    role.main()
        .into_iter()
        .flat_map(Children::take_reports)
        .for_each(|child| report.adopt(child));
    node.note(|| Entry::Finished(report.clone().into()));
    if let Err(ending) = node.recorded().await {
        end_as(&mut report, ending);
    }
    node.finished(conversation.task(), &report);
    report
}
