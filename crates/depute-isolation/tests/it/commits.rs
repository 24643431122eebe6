//! The commits that an agent makes in its copy.

use depute_isolation::Error;
use depute_testkit::{World, assert_has};
use depute_types::KeptChange;

use crate::support::*;

/// Commits on a new branch, on no branch, in a stash and on `main`, and makes a tag.
const COMMITS_EVERYWHERE: &str = "
    commit() { echo $1 > $1; git add $1; git commit -qm $1; }
    git checkout -qb side; commit aside; git tag -am tagged v1
    git checkout -q --detach main; commit adrift
    git checkout -q main; echo stashed > a; git stash -q; commit here";
/// Lets a copy read the objects of the repository in `~/private`.
const BORROW_PRIVATE_OBJECTS: &str = "echo ~/private/.git/objects >> .git/objects/info/alternates";

fn beside_a_private_repository() -> World {
    let world = repository();
    world.sh(&format!(
        "mkdir ~/private; cd ~/private; echo hunter2 > secret; {COMMIT}"
    ));
    world
}

#[test]
fn every_commit_is_kept_and_can_be_imported_without_moving_anything() {
    let world = repository();
    let state = || world.sh("git rev-parse HEAD; git status -sb; ls");
    let before = state();
    let work = work_of(&world, COMMITS_EVERYWHERE);
    copies(&world).remove(&agent()).unwrap();
    assert_eq!(paths(&work), ["here"]);
    assert_eq!(world.sh("git branch"), "* main\n");

    let names = copies(&world).import(&work.commits, "new").unwrap();
    assert_eq!(
        names[..4],
        ["new", "new-side", "tags/new-v1", "new-stash-0"]
    );
    let detached = &names[4];
    let subjects = world.sh(&format!(
        "git fsck; git show -s --format=%s new new-side 'new-v1^{{}}' {detached}"
    ));
    assert_eq!(subjects, "here\naside\nadrift\n");
    assert_eq!(world.sh("git show new-stash-0:a"), "stashed\n");
    assert_eq!(state(), before);
}

#[test]
fn an_import_under_a_taken_or_invalid_name_changes_nothing() {
    let world = repository();
    world.sh("git branch new-side");
    let work = work_of(&world, COMMITS_EVERYWHERE);
    for (name, cause) in [
        ("main", "`main` already"),
        ("new", "`new-side` already"),
        ("a b", "can't be"),
        ("-x", "can't be"),
    ] {
        assert_has!(
            copies(&world).import(&work.commits, name).unwrap_err(),
            cause
        );
    }
    assert_eq!(world.sh("git branch"), "* main\n  new-side\n");
}

#[test]
fn an_import_fails_if_the_project_has_lost_its_repository() {
    let world = repository();
    let work = work_of(&world, "git commit -q --allow-empty -m more");
    world.sh("rm -rf .git");
    let error = copies(&world).import(&work.commits, "new").unwrap_err();
    assert!(matches!(error, Error::NoRepository(_)));
    assert_has!(error, "the project is no longer a git repository");
}

#[test]
fn a_submodules_commits_and_new_lfs_objects_are_imported_too() {
    let world = project(&format!(
        "git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m lib
         git init -q; git submodule -q add ~/lib lib; {COMMIT}"
    ));
    let work = work_of(
        &world,
        "git -C lib commit -q --allow-empty -m inner; git commit -qam outer
         mkdir -p .git/lfs/objects/ab; echo large > .git/lfs/objects/ab/cd",
    );
    let names = copies(&world).import(&work.commits, "new").unwrap();
    assert_eq!(names, ["new", "new in lib"]);
    assert_eq!(
        world.sh("git -C lib show -s --format=%s $(git rev-parse new:lib)"),
        "inner\n"
    );
    assert_eq!(world.read(".git/lfs/objects/ab/cd"), "large\n");
}

#[test]
fn a_branch_or_tag_without_a_new_commit_is_only_a_warning() {
    let (work, warnings) = harvest_after(&repository(), "git tag v1; git branch spare");
    assert_eq!(work, KeptChange::default());
    assert_has!(warnings.concat(), "`spare` at", "`tags/v1` at");
}

#[test]
fn a_link_to_another_repositorys_branch_is_not_followed() {
    let script = format!(
        "{BORROW_PRIVATE_OBJECTS}; ln -s ~/private/.git/refs/heads/main .git/refs/heads/stolen"
    );
    assert_eq!(work_of(&beside_a_private_repository(), &script).commits, []);
}

#[test]
fn another_repositorys_commit_is_not_fetched_for_a_branch_that_names_it() {
    let world = beside_a_private_repository();
    let script = format!(
        "{BORROW_PRIVATE_OBJECTS}; git -C ~/private rev-parse main > .git/refs/heads/stolen"
    );
    let work = work_of(&world, &script);
    assert_has!(
        copies(&world).import(&work.commits, "new").unwrap_err(),
        "no longer has"
    );
}

#[test]
fn notes_are_imported_as_notes_and_never_as_the_branch() {
    let world = repository();
    let work = work_of(
        &world,
        "git checkout -q --detach; git commit -q --allow-empty -m adrift; git notes add -m noted
         git checkout -q main",
    );
    let names = copies(&world).import(&work.commits, "new").unwrap();
    assert_eq!(names, ["refs/notes/new-commits", "new"]);
    assert_eq!(world.sh("git show -s --format=%s new"), "adrift\n");
    assert_eq!(world.sh("git notes --ref new-commits show new"), "noted\n");
}
