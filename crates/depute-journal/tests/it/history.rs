//! Undoing what commands did to git's history.

use depute_journal::Undo;
use depute_testkit::{World, assert_has};

use crate::scene::{COMMIT, all, journal, left, project, run, undo_all};

const EXPIRE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

fn repository() -> World {
    project(&format!(
        "echo 1 > a; {COMMIT}; git remote add origin /nowhere; git checkout -qb side; echo 2 > a; git commit -qam side
         git tag -am tagged v1; git checkout -q main; echo 3 > a; git stash -q; echo 4 > a; git stash -q; echo 5 > b; git add b"
    ))
}

fn state(world: &World) -> String {
    world.sh(
        "git fsck --no-dangling --no-reflogs; git for-each-ref; git stash list; git remote; git status -sb",
    )
}

#[test]
fn whatever_a_command_destroyed_comes_back() {
    let commands = [
        "git branch -qD side; git tag -d v1; git stash clear".into(),
        format!("git branch -qD side; git tag -d v1; git stash clear; {EXPIRE}"),
        "rm -rf .git".into(),
        "rm -rf .git; git init -q".into(),
        "rm -rf .git/objects".into(),
        "rm -rf .git/refs/heads/side .git/objects/??".into(),
        "rm -rf .git/refs".into(),
        "rm .git/HEAD".into(),
        "find .git/objects -type f -exec sed -i '1s/^/spoilt/' {} +".into(),
        "git pack-refs --all; echo spoilt > .git/packed-refs".into(),
        "find .git/objects .git/index .git/HEAD -type f -exec sed -i s/a/b/g {} +".into(),
        "git stash drop -q; git stash drop -q".into(),
    ];
    for command in commands {
        let world = repository();
        let before = state(&world);
        run(&world, &Vec::from_iter(command.split("; ")));
        let record = journal(&world, &world.project).read("run").unwrap();
        assert_eq!(
            record.foresee_undo(Undo::default()).unwrap().by_commands,
            [".git"],
            "{command}"
        );
        assert!(
            !record.foresee_undo(all()).unwrap().recovered.is_empty(),
            "{command}"
        );

        let undone = undo_all(&world);
        assert_eq!(
            (left(&undone), state(&world)),
            (vec![], before),
            "{command}"
        );
        assert!(
            !undone.recovered.is_empty() && undo_all(&world).recovered.is_empty(),
            "{command}"
        );
    }
}

#[test]
fn new_commits_stay_and_are_named_and_no_branch_moves() {
    let world = repository();
    run(
        &world,
        &[
            "git commit -qm 'Add b'; git branch -f side main; git checkout -qb fix; echo > a; git stash -q",
        ],
    );
    let refs = || world.sh("git for-each-ref; cat .git/HEAD");
    let after = refs();
    let undone = undo_all(&world);
    assert_eq!((left(&undone), refs()), (vec![], after));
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
    let old = world.sh("git rev-parse main side");
    run(&world, &[&format!("rm -rf .git; {COMMIT}")]);
    let new = world.sh("git rev-parse main");
    let undone = undo_all(&world);
    assert_eq!(
        (left(&undone), world.sh("git rev-parse main")),
        (vec![], new)
    );
    assert_eq!(world.sh("git rev-parse main-before-run side"), old);
    assert_has!(world.read(".git/config.before-run"), "/nowhere");
}

#[test]
fn what_the_run_itself_made_and_deleted_stays_deleted() {
    let world = repository();
    let before = state(&world);
    run(
        &world,
        &[
            "git branch trial; git stash -q",
            "git branch -qD trial; git stash pop -q --index",
        ],
    );
    assert_eq!(
        (undo_all(&world).recovered, state(&world)),
        (vec![], before)
    );
}

#[test]
fn undo_never_writes_a_repository_that_a_command_has_pointed_it_to() {
    let world = repository();
    world.sh("git clone -q --no-local . ~/other");
    run(&world, &["rm -rf .git; ln -s ~/other/.git .git"]);
    let refs = || world.sh("git -C ~/other for-each-ref");
    let before = refs();
    assert_has!(
        left(&undo_all(&world)).concat(),
        ".git: its history could not be brought back"
    );
    assert_eq!(refs(), before);
    world.sh("rm .git");
    undo_all(&world);
    assert_eq!(world.sh("git branch --list side"), "  side\n");
}

#[test]
fn a_working_tree_and_a_submodule_work_again_where_they_were() {
    let world = repository();
    world.sh(&format!(
        "mkdir ~/lib; (cd ~/lib; echo > in; {COMMIT}); git submodule -q add ~/lib lib; git commit -qm lib
         echo trees > .git/info/exclude; git worktree add -q --detach trees/old; sleep 0.05"
    ));
    run(
        &world,
        &[
            "git worktree add -q trees/new",
            "git worktree remove trees/new; git worktree remove trees/old; git mv lib moved",
        ],
    );
    assert_eq!(left(&undo_all(&world)), [""; 0]);
    assert_eq!(
        world.sh("git -C lib status -s; git -C trees/old status -s; ls .git/worktrees"),
        "old\n"
    );
}

#[test]
fn packing_objects_is_no_loss_and_a_branch_that_was_made_anew_keeps_its_old_commits() {
    let world = repository();
    let old = world.sh("git rev-parse side");
    run(
        &world,
        &["git gc -q", "git branch -qD side", "git branch side"],
    );
    let objects = world.sh("git count-objects");
    undo_all(&world);
    assert_eq!(
        (
            world.sh("git count-objects"),
            world.sh("git rev-parse side-before-run")
        ),
        (objects, old)
    );
    // What a person deletes after the undo stays deleted.
    world.sh("git branch -qD side-before-run");
    assert_eq!(undo_all(&world).recovered, [""; 0]);
}
