//! A new copy that begins with the work of an earlier one.

use camino::Utf8Path;
use depute_testkit::{World, assert_has};
use depute_types::KeptChange;

use crate::support::*;

const MARKED_LINES: &str = "<<<<<<< project\nMINE\n=======\nAGENT\n>>>>>>> one\n";

/// Work that conflicts with the project in the text `log` and in the file `binary`.
fn conflicting_work() -> (World, KeptChange) {
    let world = project("printf 'top\\nend\\n' > log; printf '\\0' > binary");
    let work = work_of(&world, "sed -i 1aAGENT log; printf '\\0theirs' > binary");
    world.sh("sed -i 1aMINE log; printf '\\0ours' > binary");
    (world, work)
}

/// A project with the untracked file `notes`, and a branch `old` that is one commit behind.
fn with_notes_and_an_old_branch() -> World {
    let world = repository();
    world.sh("git branch old; git commit -q --allow-empty -m second; echo mine > notes");
    world
}

fn committed_work(world: &World) -> KeptChange {
    work_of(
        world,
        "echo 2 > b; git add b; git commit -qm here; git branch side",
    )
}

#[test]
fn a_follow_up_is_the_project_as_it_is_now_with_the_work_merged_in() {
    let world = project("seq 5 | tee a b > other");
    let work = work_of(&world, "sed -i s/1/theirs/ a; rm b; mkdir b; echo 2 > b/c");
    world.sh("sed -i s/5/ours/ a; echo 3 > other");
    assert_has!(
        make_follow_up(&world, &work).notes().concat(),
        "as it is now, with your earlier change merged in"
    );
    let reopened = copies(&world).reopen(&agent()).unwrap().unwrap();
    assert_eq!(
        run_in(&world, &reopened, "cat a b/c other"),
        "theirs\n2\n3\n4\nours\n2\n3\n"
    );
    assert_eq!(changed_paths(&reopened), ["a", "b", "b/c"]);
}

#[test]
fn a_merge_reports_the_lines_that_conflict() {
    let (world, work) = conflicting_work();
    let hunks = merge(&world, &work.edits).hunks;
    assert_eq!(
        hunks[Utf8Path::new("log")],
        format!("At line 2:\n{MARKED_LINES}")
    );
}

#[test]
fn a_follow_up_has_both_sides_of_each_conflict() {
    let (world, work) = conflicting_work();
    let copy = make_follow_up(&world, &work);
    assert_has!(
        copy.notes().concat(),
        "`binary`: Your version is in `binary.theirs`",
        "`log`: Both versions"
    );
    assert_eq!(
        run_in(&world, &copy, "cat log"),
        format!("top\n{MARKED_LINES}end\n")
    );
}

#[test]
fn a_conflict_is_a_surprise_until_the_agent_resolves_it() {
    let (world, work) = conflicting_work();
    let copy = make_follow_up(&world, &work);
    assert_has!(
        work_in(&copy).surprise.unwrap().reason,
        "not settled in `binary.theirs`, `log`"
    );

    run_in(
        &world,
        &copy,
        "sed -i '/^[<=>]/d' log; mv binary.theirs binary",
    );
    let resolved = work_in(&copy);
    assert_eq!(resolved.surprise, None);
    merge(&world, &resolved.edits);
    assert_eq!(
        world.sh("cat log binary"),
        "top\nMINE\nAGENT\nend\n\0theirs"
    );
}

#[test]
fn the_agent_is_told_of_every_kind_of_conflict() {
    let world = project("echo 1 | tee edited > removed");
    let work = work_of(
        &world,
        "echo 2 > edited; rm removed; echo theirs > run; chmod +x run
         mkdir d; echo in > d/in; echo > fine",
    );
    world.sh("rm edited; echo 2 > removed; echo ours | tee run > d");
    let copy = make_follow_up(&world, &work);
    assert_has!(
        copy.notes().concat(),
        "`edited`: The project has removed it",
        "`removed`: The agent removed it",
        "`run`: Both versions",
        "`d/in`: Something else is in its place"
    );
    assert_eq!(run_in(&world, &copy, "cat d_in.theirs fine"), "in\n\n");
}

#[test]
fn an_edit_that_lost_the_users_work_is_left_out() {
    let world = with_notes_and_an_old_branch();
    let copy = make_follow_up(&world, &work_of(&world, "git clean -qf; echo 2 > a"));
    assert_has!(copy.notes().concat(), "So `notes` is as the project has it");
    assert_plain_change(&work_in(&copy), &["a"]);
}

#[test]
fn work_on_another_commit_is_still_a_surprise() {
    let world = with_notes_and_an_old_branch();
    let copy = make_follow_up(&world, &work_of(&world, "git checkout -q old; echo 2 > a"));
    assert_has!(
        work_in(&copy).surprise.unwrap().reason,
        "on top of the commit"
    );
}

#[test]
fn the_agent_continues_from_its_earlier_commits() {
    let world = repository();
    let work = committed_work(&world);
    let copy = make_follow_up(&world, &work);
    assert_eq!(
        run_in(&world, &copy, "git status -sb; git log --format=%s"),
        "## main\nhere\nfirst\n"
    );
    let again = work_in(&copy);
    assert_eq!(again.edits, work.edits);
    assert_eq!(again.commits[0].refs, work.commits[0].refs);
}

#[test]
fn earlier_commits_get_another_branch_if_the_project_has_moved_on() {
    let world = repository();
    let work = committed_work(&world);
    world.sh("git commit -q --allow-empty -m mine");
    let copy = make_follow_up(&world, &work);
    assert_has!(copy.notes().concat(), "`main-earlier`, `side`");
    assert_eq!(
        run_in(&world, &copy, "git show -s --format=%s main main-earlier"),
        "mine\nhere\n"
    );
    assert_eq!(work_in(&copy).commits[0].refs.len(), 2);
}

#[test]
fn a_follow_up_has_its_own_notes_beside_the_projects() {
    let world = repository();
    world.sh("git notes add -m theirs");
    let work = work_of(
        &world,
        "git commit -q --allow-empty -m more; git notes add -m own",
    );
    let copy = make_follow_up(&world, &work);
    let notes = run_in(&world, &copy, "git notes show HEAD; git notes show HEAD~1");
    assert_eq!(notes, "own\ntheirs\n");
}
