//! A run whose commands are real, and watched.

use std::sync::Arc;

use camino::Utf8Path;
use depute_git::Git;
use depute_journal::{Journal, Undo, Undone};
use depute_sandbox::Sandbox;
use depute_snapshot::Watch;
use depute_testkit::World;
use depute_types::{Brief, RecorderSource, RunId, Step, ToolContext};

pub(crate) const COMMIT: &str = "git init -q; git add -A; git commit -qm first";

pub(crate) fn journal(world: &World, project: &Utf8Path) -> Journal {
    Journal::new(world.path("~/runs"), project).environment(world.environment())
}

/// It ends when it is dropped.
pub(crate) struct Run<'a> {
    world: &'a World,
    project: &'a Utf8Path,
    pub(crate) watch: Arc<Watch>,
    pub(crate) context: ToolContext,
}

impl<'a> Run<'a> {
    /// Begins the run `run` in this folder, or takes it up with a further prompt.
    pub(crate) fn open(world: &'a World, project: &'a Utf8Path) -> Self {
        let (journal, id) = (journal(world, project), RunId::new("run"));
        let brief = Brief::new("main", "Task", "a/b".parse().unwrap());
        let (recorder, step) = match journal.has(&id) {
            true => (
                journal.reopen("run").unwrap().1,
                Step::Resumed(Some("More")),
            ),
            false => (journal.begin(&id).unwrap(), Step::Started(&brief)),
        };
        recorder.record(&id, step).unwrap();
        let mut context = ToolContext::new(id, "");
        context.recorder = Some(recorder);
        let git = Git::new(world.environment(), project);
        let watch = Watch::new(
            Sandbox::new(project).unwrap(),
            git,
            world.path("~/snapshots"),
        );
        Self {
            world,
            project,
            watch,
            context,
        }
    }

    pub(crate) fn command(&self, script: &str) {
        let _running = self.watch.begin(&self.context).unwrap();
        self.world.sh(&format!("cd '{}'; {script}", self.project));
    }
}

/// A project that `script` makes.
pub(crate) fn project(script: &str) -> World {
    let world = World::new().with_git_user();
    world.sh(script);
    world
}

/// One turn of the run, with these commands.
pub(crate) fn run(world: &World, commands: &[&str]) {
    let run = Run::open(world, &world.project);
    for command in commands {
        run.command(command);
    }
}

pub(crate) fn all() -> Undo {
    let mut how = Undo::default();
    how.all = true;
    how
}

pub(crate) fn undo_all(world: &World) -> Undone {
    journal(world, &world.project)
        .undo_with("run", all())
        .unwrap()
}

/// Each file that was left, with why.
pub(crate) fn left(undone: &Undone) -> Vec<String> {
    undone
        .left
        .iter()
        .map(|it| format!("{}: {}", it.path, it.reason))
        .collect()
}

pub(crate) fn recorded_kibibytes(world: &World) -> u64 {
    world.sh("du -sk ~/runs | cut -f1").trim().parse().unwrap()
}
