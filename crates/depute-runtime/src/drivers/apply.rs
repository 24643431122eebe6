//! Applies a recorded run's kept changes, because a person asked for that.

use camino::Utf8PathBuf;
use depute_text::{cut, quoted};
use depute_types::{
    Isolation, IsolationState, ModelRef, Report, Restrictions, RunId, Status, Transcript,
};

use crate::{
    copies::{self, Change, MergeError},
    notices,
    start_error::{NothingKept, StartError},
    supervisor::{Node, Placement, SpawnCount, Work},
};

/// A kept change, and the agent in whose name a question about it is put.
struct Candidate {
    name: String,
    model: ModelRef,
    change: Change,
}

/// The work of merging the kept changes of `run`, or only those of its `child`.
pub(crate) fn applying(
    run: Transcript,
    child: Option<&RunId>,
    markers: bool,
) -> Result<Work, StartError> {
    let id = child.unwrap_or(&run.own.id).clone();
    let report = Report::new(
        id.clone(),
        &run.own.agent,
        run.own.model.clone(),
        Status::Failed,
    );
    let run_restrictions = run.brief.restrictions.clone();

    let mut agents = Vec::new();
    flatten(run, &mut agents);
    agents.retain(|agent| child.is_none_or(|id| *id == agent.own.id));
    let why_none = why_nothing_is_kept(&agents);
    let candidates = candidates(agents, &run_restrictions);
    if candidates.is_empty() {
        return Err(StartError::NothingKept(id, why_none));
    }
    Ok(Box::new(move |placement| {
        Box::pin(async move {
            let outcomes = merge_all(&placement, &candidates, markers).await;
            conclude(report, &candidates, outcomes)
        })
    }))
}

/// Adds `agent` to `agents`, and then its descendants.
fn flatten(mut agent: Transcript, agents: &mut Vec<Transcript>) {
    let children = std::mem::take(&mut agent.children);
    agents.push(agent);
    for child in children {
        flatten(child, agents);
    }
}

/// The reason to give if none of these agents turns out to have a change.
fn why_nothing_is_kept(agents: &[Transcript]) -> NothingKept {
    if agents.is_empty() {
        return NothingKept::NoSuchChild;
    }
    for agent in agents {
        if agent.is_in_copy {
            return NothingKept::StillInCopy;
        }
        if agent
            .own
            .isolation
            .as_ref()
            .is_some_and(|isolation| isolation.state == IsolationState::Applied)
        {
            return NothingKept::AlreadyApplied;
        }
    }
    if agents.iter().any(|agent| !agent.kept.commits.is_empty()) {
        NothingKept::OnlyCommits
    } else {
        NothingKept::NoChange
    }
}

fn candidates(agents: Vec<Transcript>, run_restrictions: &Restrictions) -> Vec<Candidate> {
    // A change that was undone is taken only when no other waits, so that applying one child's doesn't bring back another's.
    let is_any_waiting = agents
        .iter()
        .filter_map(|agent| agent.own.isolation.as_ref())
        .any(Isolation::is_waiting);
    let is_wanted = if is_any_waiting {
        Isolation::is_waiting
    } else {
        Isolation::can_be_applied
    };

    let mut candidates = Vec::new();
    for agent in agents {
        let was_put_back = agent.has_put_back();
        if was_put_back || agent.own.isolation.as_ref().is_some_and(is_wanted) {
            let change = Change {
                agent: agent.own.id,
                edits: agent.kept.edits.into(),
                restrictions: agent
                    .brief
                    .all_restrictions()
                    .by_patterns(run_restrictions.patterns()),
                was_put_back,
            };
            candidates.push(Candidate {
                name: agent.own.agent,
                model: agent.own.model,
                change,
            });
        }
    }
    candidates
}

async fn merge_all(
    root: &Placement,
    candidates: &[Candidate],
    markers: bool,
) -> Result<Vec<Isolation>, MergeError> {
    for Candidate {
        name,
        model,
        change,
    } in candidates
    {
        let placement = if change.agent == root.id {
            Placement::root(root.supervisor.clone())
        } else {
            root.child(change.agent.clone(), None)
        };
        let node = Node::new(
            placement,
            name.clone(),
            "",
            model.clone(),
            &Restrictions::default(),
            SpawnCount::new(0),
        );
        let all_files = if markers {
            change.with_conflict_files()
        } else {
            change.clone()
        };
        all_files.pass_guards(&node).await?;
    }
    let changes = candidates
        .iter()
        .map(|candidate| candidate.change.clone())
        .collect();
    copies::merge(&root.supervisor, changes, markers).await
}

/// Sums up what came of all the changes, as one outcome in `report`.
fn conclude(
    mut report: Report,
    candidates: &[Candidate],
    outcomes: Result<Vec<Isolation>, MergeError>,
) -> Report {
    let files = candidates
        .iter()
        .flat_map(|candidate| candidate.change.paths().cloned());
    let mut total = Isolation::new(IsolationState::Kept, files);
    match outcomes {
        Err(error) => total.reason = Some(error.to_string()),
        Ok(outcomes) => {
            for outcome in outcomes {
                if outcome.state != IsolationState::Kept {
                    total.state = outcome.state;
                }
                total.conflicts.extend(outcome.conflicts);
                total.reason = total.reason.or(outcome.reason);
            }
        }
    }
    total.conflicts.sort();
    total.conflicts.dedup();

    if total.is_waiting() {
        let between_agents = total
            .conflicts
            .iter()
            .find_map(|path| conflict_between_agents(path, candidates));
        report.error = between_agents.or_else(|| notices::unapplied_change(&total, &report.id));
    } else {
        report.status = Status::Completed;
        report.changed_files = total.files.clone();
    }
    report.isolation = Some(total);
    report
}

/// Says what to do, if several agents have changed `path`.
fn conflict_between_agents(path: &Utf8PathBuf, candidates: &[Candidate]) -> Option<String> {
    let changes = candidates.iter().map(|candidate| &candidate.change);
    let ids: Vec<&str> = changes
        .filter(|change| change.paths().any(|own| own == path))
        .map(|change| change.agent.as_str())
        .collect();
    let [first, _, ..] = ids[..] else { return None };
    Some(format!(
        "{} each change `{path}`. Take one, as with `depute apply {first}`, or all with --markers",
        cut(&quoted(&ids), 1000)
    ))
}
