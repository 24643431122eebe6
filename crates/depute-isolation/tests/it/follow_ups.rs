//! A new copy that takes up the work of an earlier one.

use depute_testkit::assert_has;

use super::*;

#[test]
fn it_is_the_project_as_it_is_now_with_the_work_merged_in_and_can_be_reopened() {
    let world = project("seq 5 | tee a b > other");
    let work = kept(&world, "sed -i s/1/theirs/ a; rm b; mkdir b; echo 2 > b/c");
    world.sh("sed -i s/5/ours/ a; echo 3 > other");
    assert_has!(
        copy_with(&world, &work).notes().concat(),
        "as it is now, with your earlier change merged in"
    );
    let second = copies(&world).reopen(&id()).unwrap().unwrap();
    assert_eq!(
        within(&world, &second, "cat a b/c other"),
        "theirs\n2\n3\n4\nours\n2\n3\n"
    );
    assert_eq!(changed(&second), ["a", "b", "b/c"]);
    Copies::prune(&world.path("~/copies"), |agent| *agent == id()).unwrap();
    assert!(copies(&world).reopen(&id()).unwrap().is_none());
}

#[test]
fn a_conflict_is_there_between_markers_and_is_never_merged_so() {
    let world = project("printf 'top\\nend\\n' > log; printf '\\0' > binary");
    let work = kept(&world, "sed -i 1aAGENT log; printf '\\0theirs' > binary");
    world.sh("sed -i 1aMINE log; printf '\\0ours' > binary");
    let hunks = copies(&world)
        .merge(&[(&id(), &work.edits)], false, None)
        .unwrap()
        .remove(0)
        .hunks;
    let marked = "<<<<<<< project\nMINE\n=======\nAGENT\n>>>>>>> one\n";
    assert_eq!(
        hunks[camino::Utf8Path::new("log")],
        format!("At line 2:\n{marked}")
    );

    let copy = copy_with(&world, &work);
    assert_has!(
        copy.notes().concat(),
        "`binary`: Your version is in `binary.theirs`",
        "`log`: Both versions"
    );
    assert_eq!(
        within(&world, &copy, "cat log"),
        format!("top\n{marked}end\n")
    );
    assert_has!(
        copy.harvest().unwrap().0.surprise.unwrap().reason,
        "not settled in `binary.theirs`, `log`"
    );
    within(
        &world,
        &copy,
        "sed -i '/^[<=>]/d' log; mv binary.theirs binary",
    );
    let (kept, _) = copy.harvest().unwrap();
    assert_eq!(kept.surprise, None);
    copies(&world)
        .merge(&[(&id(), &kept.edits)], false, None)
        .unwrap();
    assert_eq!(
        world.sh("cat log binary"),
        "top\nMINE\nAGENT\nend\n\0theirs"
    );
}

#[test]
fn every_kind_of_conflict_is_put_before_the_agent() {
    let world = project("echo 1 | tee edited > removed");
    let work = kept(
        &world,
        "echo 2 > edited; rm removed; echo theirs > run; chmod +x run; mkdir d; echo in > d/in; echo > fine",
    );
    world.sh("rm edited; echo 2 > removed; echo ours | tee run > d");
    let copy = copy_with(&world, &work);
    assert_has!(
        copy.notes().concat(),
        "`edited`: The project has removed it",
        "`removed`: The agent removed it",
        "`run`: Both versions",
        "`d/in`: Something else is in its place"
    );
    assert_eq!(within(&world, &copy, "cat d_in.theirs fine"), "in\n\n");
}

#[test]
fn what_took_the_users_work_away_is_left_out_and_work_on_another_commit_stays_in_doubt() {
    let world = project(&format!(
        "echo 1 > a; {COMMIT}; git branch old; git commit -q --allow-empty -m second; echo mine > notes"
    ));
    let copy = copy_with(&world, &kept(&world, "git clean -qf; echo 2 > a"));
    assert_has!(copy.notes().concat(), "So `notes` is as the project has it");
    let (second, _) = copy.harvest().unwrap();
    assert_eq!((paths(&second), &second.surprise), (vec!["a"], &None));

    let copy = copy_with(&world, &kept(&world, "git checkout -q old; echo 2 > a"));
    assert_has!(
        copy.harvest().unwrap().0.surprise.unwrap().reason,
        "on top of the commit"
    );
}

#[test]
fn it_goes_on_from_its_earlier_commits_unless_the_project_has_gone_on() {
    let world = project(&format!("echo 1 > a; {COMMIT}"));
    let work = kept(
        &world,
        "echo 2 > b; git add b; git commit -qm here; git branch side",
    );
    let copy = copy_with(&world, &work);
    assert_eq!(
        within(&world, &copy, "git status -sb; git log --format=%s"),
        "## main\nhere\nfirst\n"
    );
    let (again, _) = copy.harvest().unwrap();
    assert_eq!(
        (&again.edits, &again.commits[0].refs),
        (&work.edits, &work.commits[0].refs)
    );

    world.sh("git commit -q --allow-empty -m mine");
    let copy = copy_with(&world, &work);
    assert_has!(copy.notes().concat(), "`main-earlier`, `side`");
    assert_eq!(
        within(&world, &copy, "git show -s --format=%s main main-earlier"),
        "mine\nhere\n"
    );
    assert_eq!(copy.harvest().unwrap().0.commits[0].refs.len(), 2);
}
