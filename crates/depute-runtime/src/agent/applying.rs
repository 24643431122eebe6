//! Applies a recorded run's kept changes, at a person's word.

use camino::Utf8PathBuf;
use depute_text::{cut, quoted};
use depute_types::{Isolation, IsolationState, Report, RunId, Status, Transcript};

use super::{
    assignment::Ready,
    merging::{self, Change},
};
use crate::{error::StartError, tree::Node};

pub(crate) fn applying(
    mut run: Transcript,
    child: Option<&RunId>,
    markers: bool,
) -> Result<Ready, StartError> {
    let (lasting, children) = (
        run.brief.restrictions.clone(),
        std::mem::take(&mut run.children),
    );
    let mut report = Report::new(
        child.unwrap_or(&run.own.id).clone(),
        &run.own.agent,
        run.own.model.clone(),
        Status::Failed,
    );
    let agents = Vec::from_iter(
        [run]
            .into_iter()
            .chain(children)
            .filter(|it| child.is_none_or(|id| *id == it.own.id)),
    );
    let state = |agent: &Transcript| agent.own.isolation.as_ref().map(|it| it.state);
    let why_none = match agents
        .iter()
        .find(|it| it.is_in_copy || state(it) == Some(IsolationState::Applied))
    {
        _ if agents.is_empty() => "the run has no such child",
        Some(agent) if agent.is_in_copy => {
            "it was stopped in its copy, and `depute resume` goes on there"
        }
        Some(_) => "it is applied already",
        None if agents.iter().any(|it| !it.kept.commits.is_empty()) => {
            "it left only commits, which --branch NAME brings in"
        }
        None => "nothing was changed in a private copy, or put back",
    };
    // A change that was undone is taken only when no other waits, so that applying one child's doesn't bring back another's.
    let has = |agent: &Transcript, test: fn(&Isolation) -> bool| {
        agent.own.isolation.as_ref().is_some_and(test)
    };
    let is_any_waiting = agents.iter().any(|agent| has(agent, Isolation::is_waiting));
    let is_taken = if is_any_waiting {
        Isolation::is_waiting
    } else {
        Isolation::can_be_applied
    };
    let mut changes = Vec::new();
    for agent in agents
        .into_iter()
        .filter(|agent| has(agent, is_taken) || agent.has_put_back())
    {
        let was_put_back = agent.has_put_back();
        let restrictions = agent
            .brief
            .all_restrictions()
            .by_patterns(lasting.patterns());
        let change = Change {
            agent: agent.own.id,
            edits: agent.kept.edits.into(),
            restrictions,
            was_put_back,
        };
        changes.push((agent.own.agent, change));
    }
    if changes.is_empty() {
        return Err(StartError::NothingKept(report.id, why_none));
    }
    Ok(Box::new(move |tree, root| {
        Box::pin(async move {
            let mut sum = Isolation::new(IsolationState::Kept, []);
            let outcomes = async {
                for (name, change) in &changes {
                    change
                        .with_spares(markers)
                        .pass(&Node::new(
                            tree.clone(),
                            change.agent.clone(),
                            name.clone(),
                            None,
                        ))
                        .await?;
                }
                let node = Node::new(tree.clone(), root, String::new(), None);
                merging::merge(
                    &node,
                    changes.iter().map(|(_, change)| change.clone()).collect(),
                    markers,
                )
                .await
            };
            for outcome in outcomes
                .await
                .inspect_err(|why| sum.reason = Some(why.clone()))
                .into_iter()
                .flatten()
            {
                sum.state = if outcome.state == IsolationState::Kept {
                    sum.state
                } else {
                    outcome.state
                };
                sum.conflicts.extend(outcome.conflicts);
                sum.reason = sum.reason.or(outcome.reason);
            }
            sum.conflicts.sort();
            sum.conflicts.dedup();
            sum.files = changes
                .iter()
                .flat_map(|(_, it)| it.edits.iter().map(|edit| edit.path.clone()))
                .collect();
            let rivals = |path: &Utf8PathBuf| {
                let touches = |change: &&Change| change.edits.iter().any(|edit| edit.path == *path);
                let ids = changes
                    .iter()
                    .map(|(_, change)| change)
                    .filter(touches)
                    .map(|it| it.agent.as_str());
                Some(Vec::from_iter(ids)).filter(|ids| ids.len() > 1 && sum.is_waiting()).map(|ids| {
                    format!(
                        "{} each change `{path}`. Take one, as with `depute apply {}`, or all with --markers",
                        cut(&quoted(&ids), 1000),
                        ids[0]
                    )
                })
            };
            report.error = sum
                .conflicts
                .iter()
                .find_map(rivals)
                .or_else(|| sum.notice(&report.id));
            if !sum.is_waiting() {
                (report.status, report.changed_files) = (Status::Completed, sum.files.clone());
            }
            report.isolation = Some(sum);
            report
        })
    }))
}
