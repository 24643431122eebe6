//! Undoing what commands did to files.

use depute_journal::Undo;
use depute_testkit::{RandomProject, assert_has, seeds, tree, wait_until};
use depute_types::{RunId, Step};

use crate::scene::{COMMIT, Run, all, journal, left, project, recorded_kibibytes, run, undo_all};

#[test]
fn undo_restores_every_byte_and_mode_after_random_commands_and_redo_takes_that_back() {
    let further = [
        "chmod 700 %A",
        "chmod 750 .",
        "rm -rf .git",
        "rm -rf .git && git init -q",
        "ln %A %B",
        "gzip %A",
    ];
    for seed in seeds(60) {
        let mut project = RandomProject::new(seed);
        let commands = project.commands(&further);
        let RandomProject {
            world,
            root,
            recipe,
            ..
        } = &project;
        let story = format!("seed {seed}\n{recipe}\n\n{}", commands.join("\n"));
        let refs = || {
            world
                .sh("git for-each-ref --format='%(refname)' refs/heads refs/tags; git stash list --format=%H")
        };
        let (before, refs_before) = (tree(root), refs());

        let run = Run::open(world, root);
        for command in &commands {
            run.command(command);
        }
        drop(run);
        let after = tree(root);
        let journal = journal(world, root);
        assert_eq!(
            left(&journal.undo_with("run", all()).unwrap()),
            [""; 0],
            "{story}"
        );
        assert_eq!(tree(root), before, "{story}");
        let refs_now = refs();
        assert!(
            refs_before
                .lines()
                .all(|name| refs_now.lines().any(|it| it == name)),
            "{story}\n{refs_now}"
        );
        world.sh("git fsck --no-reflogs > /dev/null");

        assert_eq!(journal.redo("run").unwrap().left, [], "{story}");
        assert_eq!(tree(root), after, "{story}");
    }
}

#[test]
fn ignored_files_come_back_and_stay_out_of_the_report_and_the_diffs() {
    let world = project(&format!(
        "echo .env > .gitignore; echo 1 | tee .env > a; {COMMIT}"
    ));
    run(&world, &["git clean -qfdx; echo 2 > a"]);
    let record = journal(&world, &world.project).read("run").unwrap();
    assert_eq!(Vec::from_iter(record.root.report().changed_files), ["a"]);
    assert_eq!(
        Vec::from_iter(record.diffs().unwrap().into_iter().map(|diff| diff.path)),
        ["a"]
    );
    assert_eq!(
        record.foresee_undo(Undo::default()).unwrap().by_commands,
        [".env", "a"]
    );
    assert_eq!(undo_all(&world).reverted, [".env", "a"]);
    assert_eq!(world.read(".env"), "1\n");
}

#[test]
fn large_files_come_back_and_one_that_is_renamed_or_often_rewritten_is_stored_once() {
    let world = project(
        "mkdir photos; for name in photos/a photos/b data; do head -c 9M /dev/urandom > $name; done",
    );
    let sums = || world.sh("find . -type f | sort | xargs cksum");
    let before = sums();
    run(
        &world,
        &[
            "mv photos archive",
            "echo >> data",
            "echo >> data",
            "echo >> data",
        ],
    );
    assert!(recorded_kibibytes(&world) < 28 << 10);
    let (after, journal) = (sums(), journal(&world, &world.project));
    assert_has!(
        journal.read("run").unwrap().diffs().unwrap()[0].diff,
        "Too large to show"
    );
    assert_eq!((left(&undo_all(&world)), sums()), (vec![], before));
    assert_eq!((journal.redo("run").unwrap().left, sums()), (vec![], after));
}

#[test]
fn a_text_that_commands_change_often_costs_only_its_changes() {
    let world = project("seq 20000 > log");
    run(&world, &["echo more >> log"; 30]);
    assert!(recorded_kibibytes(&world) < 300);
    assert_eq!(undo_all(&world).reverted, ["log"]);
    assert_eq!(world.read("log"), world.sh("seq 20000"));
}

#[test]
fn an_ignored_file_goes_back_turn_by_turn() {
    let world = project("echo out > .gitignore; echo 0 > out");
    run(&world, &["echo 1 > out", "echo 2 > out"]);
    run(&world, &["echo 3 > out", "echo 4 > out"]);
    let mut last_turn = all();
    last_turn.last_turn = true;
    journal(&world, &world.project)
        .undo_with("run", last_turn)
        .unwrap();
    assert_eq!(world.read("out"), "2\n");
    undo_all(&world);
    assert_eq!(world.read("out"), "0\n");
}

#[test]
fn a_file_that_may_be_the_last_copy_stays_and_both_are_named() {
    let cases = [
        (
            "truncate -s 257M old",
            "mv old new",
            "",
            "new: it is the only copy of what was in `old`",
        ),
        (
            "truncate -s 257M old",
            "head -c 9 old > new; rm old",
            "",
            "may hold the only copy of what was in `old`",
        ),
        (
            "echo 1 > old",
            "gzip < old > new; rm old",
            "echo mine > old",
            "only copy of what was in `old`",
        ),
        (
            "echo 1 > old",
            "mv old new",
            "echo mine > old",
            "new: it holds what was in `old`",
        ),
        (
            "echo 1 > old",
            "mv old new; echo 2 >> new",
            "rm ~/runs/run/4355a46b*",
            "only copy of what was in `old`",
        ),
    ];
    for (before, command, afterwards, reason) in cases {
        let world = project(before);
        run(&world, &[command]);
        world.sh(afterwards);
        let undone = undo_all(&world);
        assert_eq!(
            Vec::from_iter(undone.left.iter().map(|it| &it.path)),
            ["new", "old"],
            "{command}"
        );
        assert_has!(left(&undone)[0], reason);
        assert!(world.path("new").exists(), "{command}");
    }
}

#[test]
fn a_file_that_was_moved_in_from_where_no_record_reaches_stays() {
    let world = project("echo only > ~/elsewhere; sleep 0.05");
    run(&world, &["mv ~/elsewhere here; echo > made"]);
    let undone = undo_all(&world);
    assert_eq!(
        left(&undone),
        ["here: a command moved it here, so it may be the only copy"]
    );
    assert_eq!(world.sh("ls"), "here\n");
}

#[test]
fn a_huge_file_that_the_run_made_and_removed_is_no_loss() {
    let world = project("");
    run(
        &world,
        &["truncate -s 257M scratch; echo > made", "rm scratch"],
    );
    assert_eq!(
        (left(&undo_all(&world)), world.sh("ls")),
        (vec![], String::new())
    );
}

#[test]
fn a_name_that_isnt_utf8_is_named() {
    let world = project("echo 1 > \"$(printf 'old\\377')\"; sleep 0.05");
    run(&world, &["rm old*"]);
    assert_has!(
        left(&undo_all(&world)).concat(),
        "old\\xff: ",
        "isn't UTF-8"
    );
}

#[test]
fn a_dry_run_names_an_empty_folder_and_an_undo_that_was_cut_short_can_be_taken_back() {
    let world = project("");
    run(&world, &["mkdir empty full; echo 1 | tee a > full/b"]);
    let journal = journal(&world, &world.project);
    assert_eq!(
        journal
            .read("run")
            .unwrap()
            .foresee_undo(all())
            .unwrap()
            .folders,
        ["empty"]
    );
    undo_all(&world);
    world.sh("sed -i '$d' ~/runs/run/journal.jsonl; echo 1 > a");
    assert_eq!(journal.redo("run").unwrap().restored, ["full/b"]);
    assert_eq!(undo_all(&world).reverted, ["a", "full/b"]);
}

#[test]
fn a_folder_with_too_many_files_is_named_and_crowds_no_other_out() {
    let world = project(
        "printf 'data\\nkeys\\n' > .gitignore; mkdir -p data keys/deep; echo 1 > keys/deep/a; cd data; seq 100001 | xargs touch",
    );
    run(&world, &["rm -r keys"]);
    let undone = undo_all(&world);
    assert_eq!(
        (undone.reverted, undone.uncovered),
        (vec!["keys/deep/a".into()], vec!["data".into()])
    );
}

#[test]
fn a_gap_in_the_record_is_admitted_and_what_commands_made_stays() {
    let world = project("echo 1 > a");
    let run = Run::open(&world, &world.project);
    run.command("echo 2 > a; echo > made");
    run.context
        .record(Step::CommandBegan(&world.path("~/gone")))
        .unwrap();
    drop(run);
    let undone = undo_all(&world);
    assert_has!(
        left(&undone).concat(),
        ".: what a command changed here isn't known",
        "made: a command made it"
    );
    assert_eq!(world.sh("cat a; ls"), "1\na\nmade\n");
}

#[test]
fn a_command_that_was_killed_is_undone_and_what_changed_later_is_named() {
    let world = project(&format!(
        "echo 1 | tee draft edited > later; {COMMIT}; git branch spare; git branch mine"
    ));
    let run = Run::open(&world, &world.project);
    let running = run.watch.begin(&run.context).unwrap();
    world.sh("rm draft; echo 2 | tee edited later > made; git branch -qD spare; touch last");
    // A kill leaves the record and the snapshot as they are once the watch has heard of the last change.
    wait_until(|| world.sh("cat ~/snapshots/*/lifeline").contains("/last\0"));
    world.sh("cp -a ~/runs ~/runs-then; cp -a ~/snapshots ~/snapshots-then");
    drop((running, run));
    world.sh("rm -r ~/runs ~/snapshots; mv ~/runs-then ~/runs; mv ~/snapshots-then ~/snapshots");
    world.sh("sleep 0.05; echo mine | tee later > typed; git branch -qD mine");

    let undone = undo_all(&world);
    assert_eq!(undone.reverted, ["draft", "edited", "last", "made"]);
    assert_eq!(
        Vec::from_iter(undone.left.iter().map(|it| &it.path)),
        ["later", "typed"]
    );
    let (why, earlier) = undone.left[0]
        .reason
        .split_once("; its earlier version is in ")
        .unwrap();
    assert_has!(why, "last sign of life");
    assert_eq!(world.read(earlier), "1\n");
    assert_eq!(
        world.sh("cat draft edited later typed; git branch --list spare mine; ls ~/snapshots"),
        "1\n1\nmine\nmine\n  spare\n"
    );
}

#[test]
fn a_commands_change_is_recalled_however_often_the_record_was_before() {
    let world = project("");
    let run = Run::open(&world, &world.project);
    let changed = || {
        run.context
            .recorder
            .as_ref()
            .unwrap()
            .recall(&RunId::new("run"))
            .unwrap()
            .own
            .changed_files
    };
    assert!(changed().is_empty());
    run.command("echo > made");
    assert_eq!(Vec::from_iter(changed()), ["made"]);
}
