//! Keeps the outline of a live run up to date, from its events and its report.

use std::time::SystemTime;

use depute_types::{Event, EventKind, Report, RunId, Status};

use super::{AgentKind, AgentView, BatchProgress, RunView, TurnView, turn::time_of};

impl RunView {
    /// Updates the view with one event. A [`RunHandle`](crate::RunHandle) does this for its own view.
    pub fn observe(&mut self, event: &Event) {
        let turn = self.turn.get_or_insert_with(|| {
            TurnView::new(event.parent.as_ref().unwrap_or(&event.id).clone())
        });
        turn.observe(event);
        let is_row = turn.batch.is_some() && event.id != turn.agent;

        let now = time_of(event);
        let index = self.find_or_add(&event.id, event.parent.as_ref(), &event.agent, now);
        let agent = &mut self.agents[index];
        agent.last_active = now;
        match &event.kind {
            EventKind::Started { model, .. } | EventKind::Request { model } => {
                agent.model = Some(model.clone());
                agent.status = Status::Running;
                agent.error = None;
                if let EventKind::Started {
                    background,
                    label,
                    is_workflow,
                    ..
                } = &event.kind
                {
                    agent.name.clone_from(&event.agent);
                    agent.label.clone_from(label);
                    agent.background |= background;
                    if *is_workflow {
                        agent.kind = AgentKind::Workflow;
                    }
                }
            }
            EventKind::Verified { verification } => {
                agent.verification = Some(Box::new(verification.clone()))
            }
            EventKind::Usage { usage, .. } => {
                self.update_upwards(index, |agent| agent.usage += *usage)
            }
            EventKind::Warning { message } => self.update_upwards(index, |agent| {
                if !agent.warnings.contains(message) {
                    agent.warnings.push(message.clone());
                }
            }),
            // A batch may have millions of rows, so each leaves the outline when it ends.
            EventKind::Finished { .. } if is_row => self.remove(index),
            EventKind::Finished {
                status,
                error,
                activity,
                ..
            } => {
                agent.activity.clone_from(activity.as_ref());
                agent.status = *status;
                agent.error.clone_from(error);
            }
            _ => {}
        }
    }

    /// Starts a turn of the agent `id`. `name` and `kind` describe the agent if the view doesn't have it yet.
    pub(crate) fn begin_turn(&mut self, id: &RunId, name: &str, kind: AgentKind) {
        let is_new = self.agent(id).is_none();
        let parent = id.lineage().map(|(parent, _)| parent);
        let index = self.find_or_add(id, parent.as_ref(), name, SystemTime::now());
        let agent = &mut self.agents[index];
        if is_new {
            agent.kind = kind;
        }
        agent.status = Status::Running;
        agent.error = None;
        self.turn = Some(TurnView::new(id.clone()));
    }

    /// Starts a turn that reports so many `rows` of the batch `id`.
    pub(crate) fn begin_batch(&mut self, id: &RunId, rows: usize) {
        self.begin_turn(id, "batch", AgentKind::Batch);
        if let Some(turn) = &mut self.turn {
            turn.batch = Some(BatchProgress {
                rows,
                ..BatchProgress::default()
            });
        }
    }

    /// Takes from a turn's report what events don't tell, such as the changed files.
    pub(crate) fn settle(&mut self, report: &Report) {
        self.settle_agent(report, None);
        if let Ok(index) = self.position(&report.id) {
            self.agents[index].last_active = SystemTime::now();
        }
    }

    fn settle_agent(&mut self, report: &Report, parent: Option<&RunId>) {
        let index = self.find_or_add(&report.id, parent, &report.agent, SystemTime::now());
        self.agents[index].update_from(report);
        for child in &report.children {
            self.settle_agent(child, Some(&report.id));
        }
    }

    /// Ends the turn, and returns its last state. Agents that haven't reported count as interrupted, as in a record.
    pub(crate) fn end_turn(&mut self) -> Option<TurnView> {
        for agent in &mut self.agents {
            if agent.status == Status::Running {
                agent.status = Status::Interrupted;
            }
        }
        self.turn.take()
    }

    /// The agent's position in `agents`.
    fn find_or_add(
        &mut self,
        id: &RunId,
        parent: Option<&RunId>,
        name: &str,
        now: SystemTime,
    ) -> usize {
        let index = match self.position(id) {
            Ok(index) => return index,
            Err(index) => index,
        };
        let agent = AgentView::new(id.clone(), parent.cloned(), name, now);
        self.agents.insert(index, agent);
        if let Some(parent) = self.parent_position(index) {
            let siblings = &mut self.agents[parent].children;
            let place = siblings.partition_point(|sibling| sibling.cmp_in_tree(id).is_lt());
            siblings.insert(place, id.clone());
        }
        index
    }

    fn remove(&mut self, index: usize) {
        let id = self.agents[index].id.clone();
        if let Some(parent) = self.parent_position(index) {
            self.agents[parent].children.retain(|child| *child != id);
        }
        self.agents.remove(index);
    }

    /// Calls `update` for the agent at `index`, and for each agent above it.
    fn update_upwards(&mut self, index: usize, update: impl Fn(&mut AgentView)) {
        let mut next = Some(index);
        while let Some(index) = next {
            update(&mut self.agents[index]);
            next = self.parent_position(index);
        }
    }

    fn parent_position(&self, index: usize) -> Option<usize> {
        let parent = self.agents[index].parent.as_ref()?;
        self.position(parent).ok()
    }
}
