//! A watch around real commands, in scratch trees.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::{io, sync::Arc};

use depute_git::Git;
use depute_sandbox::Sandbox;
use depute_snapshot::{Watch, within_limits};
use depute_testkit::{World, assert_has};
use depute_types::{Loss, LossCause, Recorder, RunId, SavedBytes, SavedFile, Step, ToolContext};
use parking_lot::Mutex;

/// What was recorded: each change as its author, its path and its old text, and each loss.
#[derive(Default)]
struct Heard {
    changes: Mutex<Vec<String>>,
    losses: Mutex<Vec<Loss>>,
}

fn text(file: &SavedFile) -> String {
    let bytes = match &file.bytes {
        SavedBytes::Part {
            file,
            offset,
            length,
        } => std::fs::read(file).unwrap()[*offset as usize..][..*length as usize].to_vec(),
        SavedBytes::Whole(file) => std::fs::read(file).unwrap(),
        SavedBytes::InProject => b"unsaved".to_vec(),
    };
    String::from_utf8_lossy(&bytes[..bytes.len().min(30)]).into_owned()
}

impl Recorder for Heard {
    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        if let Step::Commanded(changes) = step {
            for file in &changes.files {
                let old = file.old.as_ref().map_or("none".into(), text);
                self.changes.lock().push(format!(
                    "{run} {} was {}",
                    file.path,
                    old.trim_end_matches('\n')
                ));
            }
            self.losses.lock().extend(changes.losses.iter().cloned());
        }
        Ok(())
    }
}

/// A watched project, with two agents of one run.
struct Scene {
    world: World,
    watch: Arc<Watch>,
    agents: [ToolContext; 2],
    heard: Arc<Heard>,
}

impl Scene {
    fn new(script: &str) -> Self {
        let world = World::new().with_git_user();
        world.sh(script);
        let heard = Arc::new(Heard::default());
        let context = |id| {
            let mut context = ToolContext::new(RunId::new(id), "");
            context.recorder = Some(heard.clone());
            context
        };
        let run = Arc::new(context("run"));
        let mut agents = ["run.1", "run.2"].map(context);
        for agent in &mut agents {
            agent.whole_run = Some(run.clone());
        }
        let git = Git::new(world.environment(), &world.project);
        let watch = Watch::new(
            Sandbox::new(&world.project).unwrap(),
            git,
            world.path("~/snapshots"),
        );
        Self {
            world,
            watch,
            agents,
            heard,
        }
    }

    /// Runs a command of the first agent's, and gives the changes that were recorded.
    fn run(&self, script: &str) -> Vec<String> {
        self.run_as(0, script)
    }

    fn run_as(&self, agent: usize, script: &str) -> Vec<String> {
        let command = self.watch.begin(&self.agents[agent]).unwrap();
        self.world.sh(script);
        drop(command);
        std::mem::take(&mut self.heard.changes.lock())
    }

    fn losses(&self) -> Vec<(String, LossCause)> {
        self.heard
            .losses
            .lock()
            .drain(..)
            .map(|loss| (loss.path.into(), loss.cause))
            .collect()
    }

    fn stored_kibibytes(&self) -> u64 {
        self.world
            .sh("du -sk ~/snapshots | cut -f1")
            .trim()
            .parse()
            .unwrap()
    }
}

#[test]
fn a_command_has_only_its_own_changes_and_those_that_overlap_are_the_runs() {
    let scene = Scene::new("");
    assert_eq!(scene.run("echo 1 > a"), ["run.1 a was none"]);
    scene.world.sh("echo typed | tee a > typed");
    assert_eq!(
        scene.run_as(1, "echo 2 > a; touch typed"),
        ["run.2 a was typed"]
    );

    let slow = scene.watch.begin(&scene.agents[0]).unwrap();
    assert_eq!(scene.run_as(1, "echo > b"), ["run b was none"]);
    let own = scene.watch.own_write(vec!["by-tool".into()]);
    scene.world.write("by-tool", "");
    drop(own);
    scene.world.write("c", "");
    drop(slow);
    assert_eq!(*scene.heard.changes.lock(), ["run c was none"]);
    assert_eq!(Vec::from_iter(scene.agents[0].changed_files()), ["a"]);
}

#[test]
fn the_bytes_on_the_disk_are_kept_whatever_git_stores_or_ignores() {
    let scene = Scene::new(
        "git init -q; git config filter.strip.clean 'sed /^out/d'; echo .env > .gitignore; echo secret > .env
         printf '*.bat text eol=crlf\\nbook filter=strip' > .gitattributes; printf 'a\\r\\nb' > run.bat; echo out > book
         mkdir inner; (cd inner; git init -q; echo inner > file; git add .; git commit -qm a)
         touch -d 2020-01-01 *; git add -A 2> /dev/null; git commit -qm a",
    );
    assert_eq!(
        scene.run("rm .env book inner/file run.bat"),
        [
            "run.1 .env was secret",
            "run.1 book was out",
            "run.1 inner/file was inner",
            "run.1 run.bat was a\r\nb"
        ]
    );
    assert_eq!(
        Vec::from_iter(scene.agents[0].changed_files()),
        ["book", "inner/file", "run.bat"]
    );
}

#[test]
fn a_folder_that_a_tool_rebuilds_is_passed_over_unless_git_tracks_something_in_it() {
    let scene = Scene::new(
        "mkdir -p node_modules env target kept/node_modules; touch env/pyvenv.cfg target/CACHEDIR.TAG
         echo 1 | tee node_modules/a env/a target/a > kept/node_modules/a; git init -q; git add kept",
    );
    assert_eq!(
        scene.run("rm -r node_modules env target kept"),
        ["run.1 kept/node_modules/a was 1"]
    );
    assert_eq!(scene.losses(), []);
}

#[test]
fn a_change_is_noticed_however_it_is_made() {
    let scene =
        Scene::new("mkdir -p a/b; echo 1 | tee a/b/file linked > same; ln linked ~/other-name");
    assert_eq!(
        scene.run("mv a c"),
        ["run.1 a/b/file was 1", "run.1 c/b/file was none"]
    );
    assert_eq!(scene.run("echo 2 > c/b/file"), ["run.1 c/b/file was 1"]);
    assert_eq!(
        scene.run("mkdir -p x/y/z; echo 1 > x/y/z/new"),
        ["run.1 x/y/z/new was none"]
    );
    assert_eq!(
        scene.run("rm -r x; mkdir -p x/y/z"),
        ["run.1 x/y/z/new was 1"]
    );
    assert_eq!(
        scene.run("echo 1 > x/y/z/again"),
        ["run.1 x/y/z/again was none"]
    );
    assert_eq!(scene.run("echo 2 > ~/other-name"), ["run.1 linked was 1"]);
    assert_eq!(
        scene.run("cp -p same ~/time; echo 2 > same; touch -r ~/time same"),
        ["run.1 same was 1"]
    );
    // So many events overflow the system's queue, or come close to that.
    assert_eq!(scene.run("seq 20000 | xargs touch").len(), 20_000);
}

#[test]
fn a_file_beyond_the_limit_is_named_and_so_is_the_place_that_it_was_moved_to() {
    let scene = Scene::new("truncate -s 257M moved gone still");
    assert_eq!(
        scene.run("mv moved there; rm gone"),
        ["run.1 there was none"]
    );
    let expected = [
        ("gone".into(), LossCause::Destroyed),
        ("moved".into(), LossCause::MovedTo("there".into())),
        ("there".into(), LossCause::MovedFrom("moved".into())),
    ];
    assert_eq!(scene.losses(), expected);
    assert_has!(
        scene.agents[0].take_warnings().concat(),
        "`gone`, `moved` can't be undone",
        "256 MiB"
    );
}

#[test]
fn the_smallest_files_get_the_room_first() {
    let mebibytes = [256, 257, 1, 256, 256, 256].map(|size: u64| size << 20);
    assert_eq!(
        within_limits(mebibytes.into_iter()),
        [true, false, true, true, true, false]
    );
}

#[test]
fn the_snapshot_holds_one_version_of_each_file_and_goes_with_its_watch() {
    let scene = Scene::new("head -c 1M /dev/urandom > database");
    for round in 0..8 {
        scene.run(&format!(
            "echo >> database; mv database {round}; mv {round} database"
        ));
    }
    scene.run("mv database renamed");
    assert!(scene.stored_kibibytes() < 1500);
    let Scene { world, watch, .. } = scene;
    drop(watch);
    assert_eq!(world.sh("ls ~/snapshots"), "");
}
