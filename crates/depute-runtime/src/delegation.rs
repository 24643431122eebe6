//! `spawn_agent`: starting a child, and telling the parent what came of it.

use std::{collections::btree_map::Entry, fs::DirBuilder, os::unix::fs::DirBuilderExt, time::Instant};

use camino::Utf8PathBuf;
use depute_sandbox::Sandbox;
use depute_types::{BoxFuture, Report, Status, ToolError, ToolOutput, text};
use serde_json::Value;
use tokio::task::spawn_blocking;

use crate::{
    Plan, Spawn, StartError,
    agent::{Agent, Ending, Opening},
    asking::Line,
    dispatch::Fault,
    lock,
    roster::Roster,
    run::Node,
};

const MAX_ANSWER_BYTES: usize = 16_000;

impl<'t> Agent<'t> {
    /// Plans the child from the files as they have been since `moment`. Awaiting the result runs it.
    pub(crate) async fn prepare_child(
        &self,
        arguments: &Value,
        number: u32,
        moment: Instant,
    ) -> Result<BoxFuture<'t, Report>, Fault> {
        let tree = self.node.tree;
        let (id, parent) = (self.node.id.child(number as usize), Some(self.node.id.clone()));
        let start = |plan: Plan, line, opening| {
            let node = Node { tree, id, parent, name: plan.name.clone() };
            Agent::new(node, plan, line).run_boxed(opening)
        };
        if let Entry::Occupied(recorded) = lock(&self.recorded_children).entry(number) {
            if !recorded.get().own.status.is_unfinished() {
                return Ok(Box::pin(std::future::ready(recorded.remove().report())));
            }
            // As a result, such a fault as a missing key would lose the child's work for good.
            let plan = tree.session.plan_again(&recorded.get().brief).map_err(Ending::failed)?;
            let line = Line::open(&tree.session.0, &plan).map_err(Ending::failed)?;
            return Ok(start(plan, line, Opening::Record(Box::new(recorded.remove()), None)));
        }
        let limit = tree.session.0.limits.max_spawns;
        if number > limit {
            return Err(ToolError::new(format!(
                "this run has used all of its {limit} spawns (--max-spawns); do the rest yourself"
            ))
            .into());
        }
        let argument = |name: &str| arguments[name].as_str().map(str::to_owned);
        let spawn = Spawn {
            instructions_file: argument("instructions_file")
                .filter(|path| !path.trim().is_empty())
                .map(Into::into),
            by_model: true,
            ..Spawn::new(argument("agent").unwrap_or_default(), argument("task").unwrap_or_default())
        };
        if spawn.task.trim().is_empty() {
            return Err(ToolError::from(StartError::EmptyTask).into());
        }
        let session = tree.session.clone();
        let planning = move || {
            session
                .plan_among(&session.0.registry.agents_since(moment), &spawn)
                .map(|plan| (plan, spawn.task))
        };
        let (plan, task) =
            spawn_blocking(planning).await.map_err(ToolError::from)?.map_err(ToolError::from)?;
        let line = Line::open(&tree.session.0, &plan).map_err(ToolError::from)?;
        Ok(start(plan, line, Opening::Task(task)))
    }

    /// Boxing ends the recursion of the futures' types.
    fn run_boxed(self, opening: Opening) -> BoxFuture<'t, Report> {
        Box::pin(self.run(opening))
    }

    /// The answer, the status, and our own record of the files changed.
    pub(crate) async fn hand_back(&self, child: &Report) -> Result<ToolOutput, Fault> {
        // The call stays open, so that resuming goes on with the child.
        if child.status.is_unfinished() {
            return Err(Ending::new(child.status, child.error.as_deref().unwrap_or_default()).into());
        }
        let room = self.context.max_result_bytes / 2;
        let (start, rest) =
            child.answer.split_at(child.answer.floor_char_boundary(room.min(MAX_ANSWER_BYTES)));
        let mut text = start.to_owned();
        if !rest.is_empty() {
            let size = child.answer.len();
            text.push_str(&match self.keep_answer(child).await {
                Ok(path) => format!("\n\n[Cut here. Read all {size} bytes with read_file at {path} ]"),
                Err(error) => format!("\n\n[Cut here, of {size} bytes. The rest could not be kept: {error}]"),
            });
        }
        text.push_str(&format!("\n\n[status: {}", child.status));
        text.extend(child.error.iter().map(|error| format!("; {error}")));
        if !child.changed_files.is_empty() {
            let files = Vec::from_iter(child.changed_files.iter().map(|path| path.as_str())).join(", ");
            text.push_str(&format!(
                "; changed files ({}): {}",
                child.changed_files.len(),
                text::cut(&files, room / 2)
            ));
        }
        let text = format!("{}]", text.trim_start_matches('\n'));
        if child.status == Status::Completed { Ok(text.into()) } else { Err(ToolError::new(text).into()) }
    }

    async fn keep_answer(&self, child: &Report) -> Result<Utf8PathBuf, ToolError> {
        let folder = self
            .context
            .answers
            .clone()
            .ok_or_else(|| ToolError::new("no folder is set for long answers"))?;
        let (name, answer) = (format!("{}.md", child.id), child.answer.clone());
        let keep = move || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let file = Sandbox::new(folder)?.locate(name)?;
            file.replace(answer.as_bytes(), Some(0o600))?;
            Ok(file.path().to_owned())
        };
        spawn_blocking(keep).await?
    }

    /// The tool's description never changes, since providers cache and sign it, so news is appended.
    pub(crate) async fn announce_changed_agents(&mut self) -> Result<(), Ending> {
        let Some(known) = &self.plan.roster else { return Ok(()) };
        let session = self.node.tree.session.clone();
        if let Ok(now) = spawn_blocking(move || Roster::of(&session, &session.0.registry.agents())).await
            && let Some(news) = known.news(&now)
        {
            self.say(&news)?;
            self.plan.roster = Some(now);
        }
        Ok(())
    }
}
