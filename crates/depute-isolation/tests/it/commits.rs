//! The commits that an agent makes in its copy.

use depute_testkit::assert_has;

use super::*;

const WORK: &str = "
    commit() { echo $1 > $1; git add $1; git commit -qm $1; }
    git checkout -qb side; commit aside; git tag -am tagged v1
    git checkout -q --detach main; commit adrift
    git checkout -q main; echo stashed > a; git stash -q; commit here";

fn repository() -> World {
    project(&format!("echo 1 > a; {COMMIT}"))
}

#[test]
fn every_commit_is_kept_and_can_be_brought_in_without_moving_anything() {
    let world = repository();
    let before = world.sh("git rev-parse HEAD; git status -sb; ls");
    let kept = kept(&world, WORK);
    copies(&world).remove(&id()).unwrap();
    assert_eq!(
        (paths(&kept), world.sh("git branch")),
        (vec!["here"], "* main\n".into())
    );

    let names = copies(&world).import(&kept.commits, "new").unwrap();
    assert_eq!(
        names[..4],
        ["new", "new-side", "tags/new-v1", "new-stash-0"]
    );
    let subjects = world.sh(&format!(
        "git fsck; git show -s --format=%s new new-side 'new-v1^{{}}' {}",
        names[4]
    ));
    assert_eq!(subjects, "here\naside\nadrift\n");
    assert_eq!(world.sh("git show new-stash-0:a"), "stashed\n");
    assert_eq!(world.sh("git rev-parse HEAD; git status -sb; ls"), before);
}

#[test]
fn a_name_that_is_taken_or_impossible_changes_nothing() {
    let world = repository();
    world.sh("git branch new-side");
    let kept = kept(&world, WORK);
    for (name, cause) in [
        ("main", "`main` already"),
        ("new", "`new-side` already"),
        ("a b", "can't be"),
        ("-x", "can't be"),
    ] {
        assert_has!(
            copies(&world).import(&kept.commits, name).unwrap_err(),
            cause
        );
    }
    assert_eq!(world.sh("git branch"), "* main\n  new-side\n");
}

#[test]
fn a_submodules_commits_and_new_large_files_come_too() {
    let world = project(&format!(
        "git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m lib; git init -q; git submodule -q add ~/lib lib; {COMMIT}"
    ));
    let kept = kept(
        &world,
        "git -C lib commit -q --allow-empty -m inner; git commit -qam outer; mkdir -p .git/lfs/objects/ab; echo large > .git/lfs/objects/ab/cd",
    );
    assert_eq!(
        copies(&world).import(&kept.commits, "new").unwrap(),
        ["new", "new in lib"]
    );
    assert_eq!(
        world.sh(
            "git -C lib show -s --format=%s $(git rev-parse new:lib); cat .git/lfs/objects/ab/cd"
        ),
        "inner\nlarge\n"
    );
}

#[test]
fn a_branch_or_tag_without_a_new_commit_is_named() {
    let world = repository();
    let copy = copy(&world);
    within(&world, &copy, "git tag v1; git branch spare");
    let (kept, warnings) = copy.harvest().unwrap();
    assert_eq!(kept, KeptChange::default());
    assert_has!(warnings.concat(), "`spare` at", "`tags/v1` at");
}

#[test]
fn a_copy_cant_have_another_repositorys_commits_fetched_for_it() {
    let world = repository();
    world.sh(&format!(
        "mkdir ~/private; cd ~/private; echo hunter2 > secret; {COMMIT}"
    ));
    let steal = "echo ~/private/.git/objects >> .git/objects/info/alternates";
    let by_link = format!("{steal}; ln -s ~/private/.git/refs/heads/main .git/refs/heads/stolen");
    assert_eq!(kept(&world, &by_link).commits, []);
    let by_name = kept(
        &world,
        &format!("{steal}; git -C ~/private rev-parse main > .git/refs/heads/stolen"),
    );
    assert_has!(
        copies(&world).import(&by_name.commits, "new").unwrap_err(),
        "no longer has"
    );
}
