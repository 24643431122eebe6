//! Undoing what commands did to files.

use depute_journal::Undo;
use depute_testkit::{RandomProject, World, assert_has, seeds, tree, wait_until};
use depute_types::Step;

use crate::scene::*;

fn recorded_kibibytes(world: &World) -> u64 {
    world.sh("du -sk ~/runs | cut -f1").trim().parse().unwrap()
}

#[test]
fn undo_restores_every_byte_and_mode_after_random_commands_and_redo_reverts_that() {
    for seed in seeds(60) {
        check_random_commands(seed);
    }
}

fn check_random_commands(seed: u64) {
    let mut project = RandomProject::new(seed);
    let commands = project.commands(&[
        "chmod 700 %A",
        "chmod 750 .",
        "rm -rf .git",
        "rm -rf .git && git init -q",
        "ln %A %B",
        "gzip %A",
    ]);
    let RandomProject {
        world,
        root,
        recipe,
        ..
    } = &project;
    let context = format!("seed {seed}\n{recipe}\n\n{}", commands.join("\n"));
    let refs = || {
        world.sh("git for-each-ref --format='%(refname)' refs/heads refs/tags
                  git stash list --format=%H")
    };
    let tree_before = tree(root);
    let refs_before = refs();

    let turn = Turn::begin(world, root);
    for command in &commands {
        turn.command(command);
    }
    drop(turn);
    let tree_after = tree(root);

    let journal = journal_in(world, root);
    let undone = journal.undo_with("run", with_commands()).unwrap();
    assert_eq!(left(&undone), NOTHING, "{context}");
    assert_eq!(tree(root), tree_before, "{context}");
    let refs_now = refs();
    for name in refs_before.lines() {
        assert!(
            refs_now.lines().any(|line| line == name),
            "{context}\n{refs_now}"
        );
    }
    world.sh("git fsck --no-reflogs > /dev/null");

    assert_eq!(journal.redo("run").unwrap().left, [], "{context}");
    assert_eq!(tree(root), tree_after, "{context}");
}

/// A project in which a command has removed the ignored file `.env`, and changed `a`.
fn after_a_clean() -> World {
    let world = project(&format!(
        "echo .env > .gitignore; echo 1 | tee .env > a; {COMMIT}"
    ));
    run_turn(&world, &["git clean -qfdx; echo 2 > a"]);
    world
}

#[test]
fn an_ignored_file_stays_out_of_the_report_and_the_diffs() {
    let world = after_a_clean();
    assert_eq!(reported_files(&world), ["a"]);
    let diffs = journal(&world).read("run").unwrap().diffs().unwrap();
    let paths: Vec<_> = diffs.into_iter().map(|diff| diff.path).collect();
    assert_eq!(paths, ["a"]);
}

#[test]
fn an_ignored_file_comes_back() {
    let world = after_a_clean();
    let record = journal(&world).read("run").unwrap();
    let without_commands = record.foresee_undo(Undo::default()).unwrap();
    assert_eq!(without_commands.by_commands, [".env", "a"]);
    assert_eq!(undo_all(&world).reverted, [".env", "a"]);
    assert_eq!(world.read(".env"), "1\n");
}

#[test]
fn large_files_come_back_and_one_that_is_renamed_or_often_rewritten_is_stored_once() {
    let world = project(
        "mkdir photos
         for name in photos/a photos/b data; do head -c 9M /dev/urandom > $name; done",
    );
    let checksums = || world.sh("find . -type f | sort | xargs cksum");
    let before = checksums();
    let append = "echo >> data";
    run_turn(&world, &["mv photos archive", append, append, append]);
    let after = checksums();
    assert!(recorded_kibibytes(&world) < 28 << 10);
    let journal = journal(&world);
    assert_has!(
        journal.read("run").unwrap().diffs().unwrap()[0].diff,
        "Too large to show"
    );

    assert_eq!(left(&undo_all(&world)), NOTHING);
    assert_eq!(checksums(), before);
    assert_eq!(journal.redo("run").unwrap().left, []);
    assert_eq!(checksums(), after);
}

#[test]
fn a_text_that_commands_change_often_costs_only_its_changes() {
    let world = project("seq 20000 > log");
    run_turn(&world, &["echo more >> log"; 30]);
    assert!(recorded_kibibytes(&world) < 300);
    assert_eq!(undo_all(&world).reverted, ["log"]);
    assert_eq!(world.read("log"), world.sh("seq 20000"));
}

#[test]
fn an_ignored_file_goes_back_turn_by_turn() {
    let world = project("echo out > .gitignore; echo 0 > out");
    run_turn(&world, &["echo 1 > out", "echo 2 > out"]);
    run_turn(&world, &["echo 3 > out", "echo 4 > out"]);
    undo_last_turn(&world);
    assert_eq!(world.read("out"), "2\n");
    undo_all(&world);
    assert_eq!(world.read("out"), "0\n");
}

/// Asserts that an undo can't restore `old`, and so leaves the file `new` for this `reason`.
#[track_caller]
fn assert_new_file_stays(world: &World, reason: &str) {
    let undone = undo_all(world);
    assert_eq!(left_paths(&undone), ["new", "old"]);
    assert_has!(left(&undone)[0], reason);
    assert!(world.path("new").exists());
}

#[test]
fn a_renamed_file_that_was_too_large_to_save_stays() {
    let world = project("truncate -s 257M old");
    run_turn(&world, &["mv old new"]);
    assert_new_file_stays(&world, "new: it is the only copy of what was in `old`");
}

#[test]
fn new_files_stay_if_a_removed_one_was_too_large_to_save() {
    let world = project("truncate -s 257M old");
    run_turn(&world, &["head -c 9 old > new; rm old"]);
    assert_new_file_stays(&world, "may hold the only copy of what was in `old`");
}

#[test]
fn new_files_stay_if_the_name_of_a_removed_one_has_been_taken() {
    let world = project("echo 1 > old");
    run_turn(&world, &["gzip < old > new; rm old"]);
    world.write("old", "mine\n");
    assert_new_file_stays(&world, "only copy of what was in `old`");
}

#[test]
fn a_renamed_file_stays_if_its_old_name_has_been_taken() {
    let world = project("echo 1 > old");
    run_turn(&world, &["mv old new"]);
    world.write("old", "mine\n");
    assert_new_file_stays(&world, "new: it holds what was in `old`");
}

#[test]
fn a_renamed_file_stays_if_the_record_has_lost_its_old_version() {
    let world = project("echo 1 > old");
    run_turn(&world, &["mv old new; echo 2 >> new"]);
    // The name of a stored version is its SHA-256.
    world.sh("rm ~/runs/run/4355a46b*");
    assert_new_file_stays(&world, "only copy of what was in `old`");
}

#[test]
fn a_file_that_was_moved_in_from_outside_the_project_stays() {
    let world = project("echo only > ~/elsewhere; sleep 0.05");
    run_turn(&world, &["mv ~/elsewhere here; echo > made"]);
    assert_eq!(
        left(&undo_all(&world)),
        ["here: a command moved it here, so it may be the only copy"]
    );
    assert_eq!(world.sh("ls"), "here\n");
}

#[test]
fn a_huge_file_that_the_run_created_and_removed_is_no_loss() {
    let world = project("");
    run_turn(
        &world,
        &["truncate -s 257M scratch; echo > made", "rm scratch"],
    );
    assert_eq!(left(&undo_all(&world)), NOTHING);
    assert_eq!(world.sh("ls"), "");
}

#[test]
fn a_removed_file_whose_name_isnt_utf8_is_reported() {
    let world = project("echo 1 > \"$(printf 'old\\377')\"; sleep 0.05");
    run_turn(&world, &["rm old*"]);
    assert_has!(
        left(&undo_all(&world)).concat(),
        "old\\xff: ",
        "isn't UTF-8"
    );
}

const CREATE_FILES_AND_FOLDERS: &str = "mkdir empty full; echo 1 | tee a > full/b";

#[test]
fn a_dry_run_names_a_folder_only_if_it_is_empty() {
    let world = project("");
    run_turn(&world, &[CREATE_FILES_AND_FOLDERS]);
    let record = journal(&world).read("run").unwrap();
    assert_eq!(
        record.foresee_undo(with_commands()).unwrap().folders,
        ["empty"]
    );
}

#[test]
fn an_undo_that_was_cut_short_can_be_redone() {
    let world = project("");
    run_turn(&world, &[CREATE_FILES_AND_FOLDERS]);
    undo_all(&world);
    // As if the undo had been killed before it removed `a`, and before its last line in the record.
    world.sh("sed -i '$d' ~/runs/run/journal.jsonl; echo 1 > a");
    assert_eq!(journal(&world).redo("run").unwrap().restored, ["full/b"]);
    assert_eq!(undo_all(&world).reverted, ["a", "full/b"]);
}

#[test]
fn a_folder_with_too_many_files_is_reported_and_crowds_out_no_other() {
    let world = project(
        "printf 'data\\nkeys\\n' > .gitignore; mkdir -p data keys/deep; echo 1 > keys/deep/a
         cd data; seq 100001 | xargs touch",
    );
    run_turn(&world, &["rm -r keys"]);
    let undone = undo_all(&world);
    assert_eq!(undone.reverted, ["keys/deep/a"]);
    assert_eq!(undone.uncovered, ["data"]);
}

#[test]
fn a_gap_in_the_record_is_reported_and_the_files_that_commands_created_stay() {
    let world = project("echo 1 > a");
    let turn = Turn::begin(&world, &world.project);
    turn.command("echo 2 > a; echo > made");
    let missing_snapshot = world.path("~/gone");
    turn.context
        .record(Step::CommandBegan(&missing_snapshot))
        .unwrap();
    drop(turn);
    assert_has!(
        left(&undo_all(&world)).concat(),
        ".: what a command changed here isn't known",
        "made: a command made it"
    );
    assert_eq!(world.sh("cat a; ls"), "1\na\nmade\n");
}

/// Leaves the record and the snapshot as a kill would, right after `script` has created the file `last`.
fn kill_during_command(world: &World, script: &str) {
    let turn = Turn::begin(world, &world.project);
    let running = turn.watch.begin(&turn.context).unwrap();
    world.sh(script);
    wait_until(|| world.sh("cat ~/snapshots/*/lifeline").contains("/last\0"));
    world.sh("cp -a ~/runs ~/runs-then; cp -a ~/snapshots ~/snapshots-then");
    drop(running);
    drop(turn);
    world.sh("rm -r ~/runs ~/snapshots; mv ~/runs-then ~/runs; mv ~/snapshots-then ~/snapshots");
}

#[test]
fn a_command_that_was_killed_is_undone_and_what_changed_later_is_left() {
    let world = project(&format!(
        "echo 1 | tee draft edited > later; {COMMIT}; git branch spare; git branch mine"
    ));
    kill_during_command(
        &world,
        "rm draft; echo 2 | tee edited later > made; git branch -qD spare; touch last",
    );
    world.sh("sleep 0.05; echo mine | tee later > typed; git branch -qD mine");

    let undone = undo_all(&world);
    assert_eq!(undone.reverted, ["draft", "edited", "last", "made"]);
    assert_eq!(left_paths(&undone), ["later", "typed"]);
    let reason = &undone.left[0].reason;
    let (why, earlier_version) = reason.split_once("; its earlier version is in ").unwrap();
    assert_has!(why, "last sign of life");
    assert_eq!(world.read(earlier_version), "1\n");
    assert_eq!(
        world.sh("cat draft edited later typed"),
        "1\n1\nmine\nmine\n"
    );
    assert_eq!(world.sh("git branch --list spare mine"), "  spare\n");
    assert_eq!(world.sh("ls ~/snapshots"), "");
}

#[test]
fn recalling_a_run_again_shows_the_changes_of_the_commands_since() {
    let world = project("");
    let turn = Turn::begin(&world, &world.project);
    let recorder = turn.context.recorder.clone().unwrap();
    let changed_files = || -> Vec<_> {
        let transcript = recorder.recall(&run_id()).unwrap();
        transcript.own.changed_files.into_iter().collect()
    };
    assert!(changed_files().is_empty());
    turn.command("echo > made");
    assert_eq!(changed_files(), ["made"]);
}
