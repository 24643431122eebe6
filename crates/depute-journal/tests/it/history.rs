//! Undoing what commands did to git's history.

use depute_journal::Undo;
use depute_testkit::{World, assert_has};

use crate::scene::{COMMIT, NOTHING, journal, left, project, run_turn, undo_all, with_commands};

/// A repository with a remote, a second branch, a tag, two stashes and a staged file.
fn repository() -> World {
    project(&format!(
        "echo 1 > a; {COMMIT}; git remote add origin /nowhere
         git checkout -qb side; echo 2 > a; git commit -qam side; git tag -am tagged v1
         git checkout -q main; echo 3 > a; git stash -q; echo 4 > a; git stash -q
         echo 5 > b; git add b"
    ))
}

fn git_state(world: &World) -> String {
    world.sh("git fsck --no-dangling --no-reflogs; git for-each-ref; git stash list; git remote; git status -sb")
}

/// Checks that an undo foresees and repairs the damage that `commands` do, and only once.
fn check_recovery(commands: &[&str]) {
    let world = repository();
    let before = git_state(&world);
    run_turn(&world, commands);

    let record = journal(&world).read("run").unwrap();
    let without_commands = record.foresee_undo(Undo::default()).unwrap();
    assert_eq!(without_commands.by_commands, [".git"], "{commands:?}");
    let dry_run = record.foresee_undo(with_commands()).unwrap();
    assert_ne!(dry_run.recovered, NOTHING, "{commands:?}");

    let undone = undo_all(&world);
    assert_eq!(left(&undone), NOTHING, "{commands:?}");
    assert_eq!(git_state(&world), before, "{commands:?}");
    assert_ne!(undone.recovered, NOTHING, "{commands:?}");
    assert_eq!(undo_all(&world).recovered, NOTHING, "{commands:?}");
}

#[test]
fn deleted_branches_tags_and_stashes_come_back() {
    check_recovery(&["git branch -qD side", "git tag -d v1", "git stash clear"]);
    check_recovery(&["git stash drop -q", "git stash drop -q"]);
}

#[test]
fn deleted_refs_come_back_even_after_their_objects_were_pruned() {
    check_recovery(&[
        "git branch -qD side",
        "git tag -d v1",
        "git stash clear",
        "git reflog expire --expire=now --all",
        "git gc -q --prune=now",
    ]);
}

#[test]
fn a_removed_repository_comes_back() {
    check_recovery(&["rm -rf .git"]);
    check_recovery(&["rm -rf .git", "git init -q"]);
}

#[test]
fn removed_parts_of_a_repository_come_back() {
    check_recovery(&["rm -rf .git/objects"]);
    check_recovery(&["rm -rf .git/refs/heads/side .git/objects/??"]);
    check_recovery(&["rm -rf .git/refs"]);
    check_recovery(&["rm .git/HEAD"]);
}

#[test]
fn corrupted_parts_of_a_repository_are_repaired() {
    check_recovery(&["find .git/objects -type f -exec sed -i '1s/^/spoilt/' {} +"]);
    check_recovery(&["git pack-refs --all", "echo spoilt > .git/packed-refs"]);
    check_recovery(&["find .git/objects .git/index .git/HEAD -type f -exec sed -i s/a/b/g {} +"]);
}

#[test]
fn new_commits_stay_and_are_named_and_no_branch_moves() {
    let world = repository();
    let script = "git commit -qm 'Add b'; git branch -f side main
                  git checkout -qb fix; echo > a; git stash -q";
    run_turn(&world, &[script]);
    let refs = || world.sh("git for-each-ref; cat .git/HEAD");
    let after_run = refs();

    let undone = undo_all(&world);
    assert_eq!(left(&undone), NOTHING);
    assert_eq!(refs(), after_run);
    assert_has!(
        undone.history.join("\n"),
        "The new branch `fix` stays",
        "The branch `main` stays where it is",
        "Add b",
        "The branch `side` stays",
        "The new stash",
        "`HEAD` stays on `fix`"
    );
}

#[test]
fn a_repository_that_took_the_old_ones_place_keeps_its_branch_and_gains_the_old_history() {
    let world = repository();
    let old_tips = world.sh("git rev-parse main side");
    run_turn(&world, &[&format!("rm -rf .git; {COMMIT}")]);
    let new_tip = world.sh("git rev-parse main");

    assert_eq!(left(&undo_all(&world)), NOTHING);
    assert_eq!(world.sh("git rev-parse main"), new_tip);
    assert_eq!(world.sh("git rev-parse main-before-run side"), old_tips);
    assert_has!(world.read(".git/config.before-run"), "/nowhere");
}

#[test]
fn what_the_run_itself_created_and_deleted_stays_deleted() {
    let world = repository();
    let before = git_state(&world);
    run_turn(
        &world,
        &[
            "git branch trial; git stash -q",
            "git branch -qD trial; git stash pop -q --index",
        ],
    );
    assert_eq!(undo_all(&world).recovered, NOTHING);
    assert_eq!(git_state(&world), before);
}

#[test]
fn undo_never_writes_a_repository_that_a_command_has_pointed_it_to() {
    let world = repository();
    world.sh("git clone -q --no-local . ~/other");
    run_turn(&world, &["rm -rf .git; ln -s ~/other/.git .git"]);
    let other_refs = || world.sh("git -C ~/other for-each-ref");
    let before = other_refs();
    assert_has!(
        left(&undo_all(&world)).concat(),
        ".git: its history could not be brought back"
    );
    assert_eq!(other_refs(), before);

    // Once the link is gone, the undo can be repeated.
    world.sh("rm .git");
    undo_all(&world);
    assert_eq!(world.sh("git branch --list side"), "  side\n");
}

#[test]
fn a_working_tree_and_a_submodule_work_again_where_they_were() {
    let world = repository();
    world.sh(&format!(
        "mkdir ~/lib; (cd ~/lib; echo > in; {COMMIT})
         git submodule -q add ~/lib lib; git commit -qm lib
         echo trees > .git/info/exclude; git worktree add -q --detach trees/old; sleep 0.05"
    ));
    run_turn(
        &world,
        &[
            "git worktree add -q trees/new",
            "git worktree remove trees/new; git worktree remove trees/old; git mv lib moved",
        ],
    );
    assert_eq!(left(&undo_all(&world)), NOTHING);
    assert_eq!(
        world.sh("git -C lib status -s; git -C trees/old status -s; ls .git/worktrees"),
        "old\n"
    );
}

/// Packs the objects, deletes the branch `side`, and creates it again on another commit.
const PACK_AND_RECREATE_SIDE: [&str; 3] = ["git gc -q", "git branch -qD side", "git branch side"];

#[test]
fn objects_that_were_packed_are_not_restored() {
    let world = repository();
    run_turn(&world, &PACK_AND_RECREATE_SIDE);
    let loose_objects = world.sh("git count-objects");
    undo_all(&world);
    assert_eq!(world.sh("git count-objects"), loose_objects);
}

#[test]
fn the_old_commits_of_a_recreated_branch_get_a_branch_of_their_own() {
    let world = repository();
    let old_tip = world.sh("git rev-parse side");
    run_turn(&world, &PACK_AND_RECREATE_SIDE);
    undo_all(&world);
    assert_eq!(world.sh("git rev-parse side-before-run"), old_tip);
}

#[test]
fn what_a_person_deletes_after_an_undo_stays_deleted() {
    let world = repository();
    run_turn(&world, &PACK_AND_RECREATE_SIDE);
    undo_all(&world);
    world.sh("git branch -qD side-before-run");
    assert_eq!(undo_all(&world).recovered, NOTHING);
}
