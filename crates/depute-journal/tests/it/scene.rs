//! A run whose commands are real, and watched.

use std::sync::Arc;

use camino::Utf8Path;
use depute_git::Git;
use depute_journal::{Journal, Undo, Undone};
use depute_sandbox::Sandbox;
use depute_snapshot::Watch;
use depute_testkit::World;
use depute_types::{Brief, RecorderSource, RunId, Step, ToolContext};

/// A script that creates a repository, with everything in the folder as its first commit.
pub(crate) const COMMIT: &str = "git init -q; git add -A; git commit -qm first";
pub(crate) const NOTHING: [&str; 0] = [];

pub(crate) fn run_id() -> RunId {
    RunId::new("run")
}

pub(crate) fn journal(world: &World) -> Journal {
    journal_in(world, &world.project)
}

/// The runs of `world`, as seen from the folder `project`.
pub(crate) fn journal_in(world: &World, project: &Utf8Path) -> Journal {
    Journal::new(world.path("~/runs"), project).environment(world.environment())
}

/// One turn of the run `run`. It ends when it is dropped.
pub(crate) struct Turn<'a> {
    world: &'a World,
    project: &'a Utf8Path,
    pub(crate) watch: Arc<Watch>,
    pub(crate) context: ToolContext,
}

impl<'a> Turn<'a> {
    /// Begins the run in the folder `project` or, if it exists, resumes it with a further prompt.
    pub(crate) fn begin(world: &'a World, project: &'a Utf8Path) -> Self {
        let journal = journal_in(world, project);
        let id = run_id();
        let recorder = if journal.has(&id) {
            let (_, recorder) = journal.reopen("run").unwrap();
            recorder.record(&id, Step::Resumed(Some("More"))).unwrap();
            recorder
        } else {
            let recorder = journal.begin(&id).unwrap();
            let brief = Brief::new("main", "Task", "a/b".parse().unwrap());
            recorder.record(&id, Step::Started(&brief)).unwrap();
            recorder
        };
        let mut context = ToolContext::new(id, "");
        context.recorder = Some(recorder);
        let git = Git::new(world.environment(), project);
        let sandbox = Sandbox::new(project).unwrap();
        Self {
            world,
            project,
            watch: Watch::new(sandbox, git, world.path("~/snapshots")),
            context,
        }
    }

    pub(crate) fn command(&self, script: &str) {
        let _running = self.watch.begin(&self.context).unwrap();
        self.world.sh(&format!("cd '{}'; {script}", self.project));
    }
}

/// Creates a project with the script `setup`.
pub(crate) fn project(setup: &str) -> World {
    let world = World::new().with_git_user();
    world.sh(setup);
    world
}

/// Runs one turn with these commands.
pub(crate) fn run_turn(world: &World, commands: &[&str]) {
    let turn = Turn::begin(world, &world.project);
    for command in commands {
        turn.command(command);
    }
}

/// The options of an undo that includes the changes by commands.
pub(crate) fn with_commands() -> Undo {
    Undo {
        all: true,
        ..Undo::default()
    }
}

pub(crate) fn undo_all(world: &World) -> Undone {
    journal(world).undo_with("run", with_commands()).unwrap()
}

pub(crate) fn undo_last_turn(world: &World) -> Undone {
    let mut options = with_commands();
    options.last_turn = true;
    journal(world).undo_with("run", options).unwrap()
}

/// Each file that was left, as "PATH: REASON".
pub(crate) fn left(undone: &Undone) -> Vec<String> {
    undone
        .left
        .iter()
        .map(|left| format!("{}: {}", left.path, left.reason))
        .collect()
}

pub(crate) fn left_paths(undone: &Undone) -> Vec<&str> {
    undone.left.iter().map(|left| left.path.as_str()).collect()
}

/// The files that the run's report lists as changed.
pub(crate) fn reported_files(world: &World) -> Vec<String> {
    let report = journal(world).read("run").unwrap().root.report();
    report.changed_files.into_iter().map(Into::into).collect()
}
