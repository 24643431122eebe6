//! A watched project, and a recorder that remembers what the watch told it.

use std::{fs, io, mem, sync::Arc};

use depute_git::Git;
use depute_sandbox::Sandbox;
use depute_snapshot::Watch;
use depute_testkit::World;
use depute_types::{LossCause, Recorder, RunId, SavedBytes, SavedFile, Step, ToolContext};
use parking_lot::Mutex;

#[derive(Default)]
struct MemoryRecorder {
    /// Each as "AUTHOR PATH was OLD_TEXT".
    changes: Mutex<Vec<String>>,
    losses: Mutex<Vec<(String, LossCause)>>,
}

impl Recorder for MemoryRecorder {
    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        let Step::Commanded(changes) = step else {
            return Ok(());
        };
        for file in &changes.files {
            let old = file.old.as_ref().map_or("none".into(), beginning_of);
            self.changes
                .lock()
                .push(format!("{run} {} was {old}", file.path));
        }
        for loss in &changes.losses {
            self.losses
                .lock()
                .push((loss.path.to_string(), loss.cause.clone()));
        }
        Ok(())
    }
}

fn beginning_of(file: &SavedFile) -> String {
    let bytes = match &file.bytes {
        SavedBytes::Part {
            file,
            offset,
            length,
        } => fs::read(file).unwrap()[*offset as usize..][..*length as usize].to_vec(),
        SavedBytes::Whole(file) => fs::read(file).unwrap(),
        SavedBytes::InProject => b"unsaved".to_vec(),
    };
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(30)]);
    text.trim_end_matches('\n').into()
}

/// A watched project with two agents, `run.1` and `run.2`, of the run `run`.
pub(crate) struct WatchedProject {
    pub(crate) world: World,
    pub(crate) watch: Arc<Watch>,
    pub(crate) first_agent: ToolContext,
    pub(crate) second_agent: ToolContext,
    recorder: Arc<MemoryRecorder>,
}

impl WatchedProject {
    /// Watches the project that the script `setup` creates.
    pub(crate) fn new(setup: &str) -> Self {
        let world = World::new().with_git_user();
        world.sh(setup);
        let recorder = Arc::new(MemoryRecorder::default());
        let context = |id| {
            let mut context = ToolContext::new(RunId::new(id), "");
            context.recorder = Some(recorder.clone());
            context
        };
        let run_context = Arc::new(context("run"));
        let agent = |id| {
            let mut agent = context(id);
            agent.run_context = Some(run_context.clone());
            agent
        };
        let git = Git::new(world.environment(), &world.project);
        let sandbox = Sandbox::new(&world.project).unwrap();
        Self {
            watch: Watch::new(sandbox, git, world.path("~/snapshots")),
            first_agent: agent("run.1"),
            second_agent: agent("run.2"),
            world,
            recorder,
        }
    }

    /// Runs a command of the first agent, and returns the changes that were recorded.
    pub(crate) fn run(&self, script: &str) -> Vec<String> {
        self.run_as(&self.first_agent, script)
    }

    /// Runs a command of `agent`, and returns the changes that were recorded.
    pub(crate) fn run_as(&self, agent: &ToolContext, script: &str) -> Vec<String> {
        let command = self.watch.begin(agent).unwrap();
        self.world.sh(script);
        drop(command);
        self.take_changes()
    }

    pub(crate) fn take_changes(&self) -> Vec<String> {
        mem::take(&mut self.recorder.changes.lock())
    }

    pub(crate) fn take_losses(&self) -> Vec<(String, LossCause)> {
        mem::take(&mut self.recorder.losses.lock())
    }

    /// The files that the first agent's report would list as changed.
    pub(crate) fn reported_files(&self) -> Vec<String> {
        self.first_agent
            .changed_files()
            .into_iter()
            .map(Into::into)
            .collect()
    }
}
