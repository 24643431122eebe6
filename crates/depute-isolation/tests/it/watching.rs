use std::sync::Arc;

use depute_isolation::Watch;
use depute_testkit::assert_has;
use depute_types::{Edit, Recorder, Step, ToolContext, sync::Lock};

use super::*;

#[derive(Default)]
struct Edits(Lock<Vec<(String, Edit)>>);

impl Recorder for Edits {
    fn record(&self, run: &RunId, step: Step<'_>) -> std::io::Result<()> {
        let Step::Commanded(edits, _) = step else { panic!("{step:?}") };
        self.0.lock().extend(edits.iter().map(|edit| (run.to_string(), edit.clone())));
        Ok(())
    }
}

impl Edits {
    /// Each as its author and its path.
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut *self.0.lock())
            .into_iter()
            .map(|(run, edit)| format!("{run} {}", edit.path))
            .collect()
    }
}

/// With two agents of one run.
fn watch(world: &World) -> (Arc<Watch>, [ToolContext; 2], Arc<Edits>) {
    let edits = Arc::new(Edits::default());
    let context = |id| {
        let mut context = ToolContext::new(RunId::new(id), "");
        context.recorder = Some(edits.clone());
        context
    };
    let (mut agents, run) = (["run.1", "run.2"].map(context), Arc::new(context("run")));
    agents.iter_mut().for_each(|agent| agent.whole_run = Some(run.clone()));
    (Watch::new(Sandbox::new(&world.project).unwrap(), environment(world)), agents, edits)
}

fn run(world: &World, watch: &Arc<Watch>, agent: &ToolContext, script: &str) {
    let command = watch.begin(agent);
    sh(world, script);
    command.end();
}

#[test]
fn a_command_has_only_its_own_changes_and_those_that_overlap_are_the_runs() {
    let world = World::new();
    let (watch, [one, two], edits) = watch(&world);
    run(&world, &watch, &one, "echo 1 > a");
    world.write("a", "typed");
    world.write("typed", "");
    run(&world, &watch, &two, "echo 2 > a; touch typed");
    assert_eq!(edits.0.lock()[1].1.old.as_ref().unwrap().bytes, b"typed");
    assert_eq!(edits.take(), ["run.1 a", "run.2 a"]);

    let slow = watch.begin(&one);
    run(&world, &watch, &two, "echo > b");
    let own = watch.own_write(vec!["by-tool".into()]);
    world.write("by-tool", "");
    drop(own);
    world.write("c", "");
    slow.end();
    assert_eq!(edits.take(), ["run b", "run c"]);
    assert_eq!(Vec::from_iter(one.changed_files()), ["a"]);
}

#[test]
fn the_exact_bytes_and_mode_are_kept_whatever_the_repository_stores() {
    let world = World::new();
    world.write("crlf.bat", "one\r\ntwo\r\n");
    sh(
        &world,
        "echo '*.bat text eol=crlf' > .gitattributes; mkdir inner; echo 1 | tee private > inner/file; chmod 600 private",
    );
    sh(&world, &format!("touch -d 2020-01-01 *; (cd inner; {COMMIT}); {COMMIT} 2> /dev/null"));
    let (watch, [agent, _], edits) = watch(&world);
    run(&world, &watch, &agent, "rm crlf.bat private inner/file");
    let edits = edits.0.lock();
    let old = Vec::from_iter(
        edits.iter().map(|(_, edit)| edit.old.as_ref().map(|it| (&it.bytes[..], it.mode & 0o707)).unwrap()),
    );
    assert_eq!(old, [(&b"one\r\ntwo\r\n"[..], 0o604), (b"1\n", 0o604), (b"1\n", 0o600)]);
}

#[test]
fn a_large_file_is_named_and_one_that_was_ignored_is_never_taken_for_new() {
    let world = World::new();
    sh(&world, "echo '*.env' > .gitignore; echo | tee a.env > b.env; truncate -s 9M large still; sleep 0.05");
    let (watch, [agent, _], edits) = watch(&world);
    run(&world, &watch, &agent, "echo >> large; echo >> a.env; echo > c.env");
    assert_has!(agent.take_warnings().concat(), "`large` can't be undone", "8 MiB");
    assert_eq!((edits.take().len(), Vec::from_iter(agent.changed_files())), (0, vec!["large".into()]));
    sh(&world, "sleep 0.05");
    run(&world, &watch, &agent, "rm .gitignore");
    assert_eq!((edits.take(), agent.take_warnings()), (vec!["run.1 .gitignore".to_owned()], vec![]));

    sh(&world, "echo 'out/' > .gitignore; mkdir out; echo | tee out/edited > out/moved; sleep 0.05");
    run(
        &world,
        &watch,
        &agent,
        "mv out/moved moved; echo > .gitignore; sed -i s/^/x/ out/edited; echo > new",
    );
    assert_eq!(edits.take(), ["run.1 .gitignore", "run.1 new"]);
    assert_has!(agent.take_warnings().concat(), "`moved`, `out/edited` can't be undone");
}
