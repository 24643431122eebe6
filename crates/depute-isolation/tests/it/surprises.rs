//! Which changes are surprises, and so wait for a person to approve them.

use depute_isolation::Recipe;
use depute_testkit::{World, assert_has};
use depute_types::{FileChange, MergedFile, Surprise};

use crate::support::*;

/// Scripts that make git store files as they are, with other line endings, and through a filter.
const STORAGE_FORMS: [&str; 3] = [
    "",
    "git config core.autocrlf true",
    "git config filter.x.clean 'sed s/^/stored/'; git config filter.x.smudge 'sed s/^stored//'
     echo '* filter=x' > .git/info/attributes",
];

/// A project on the branch `feature`. The user has edited `dirty`, staged and further edited
/// `staged`, created `notes` and deleted `gone`.
fn work_in_progress_stored_as(form: &str) -> World {
    project(&format!(
        "git init -q; mkdir -p .git/info; {form}
         seq 9 | tee clean dirty staged > gone; {COMMIT}
         git checkout -qb feature; seq 10 > clean; echo f > feature
         git add -A; git commit -qm feature; rm *; git checkout -q .; chmod 600 clean
         sed -i s/1/mine/ dirty staged; git add staged; sed -i s/9/too/ staged
         seq 20 30 > notes; rm gone"
    ))
}

fn work_in_progress() -> World {
    work_in_progress_stored_as("")
}

fn in_every_storage_form() -> impl Iterator<Item = World> {
    STORAGE_FORMS.into_iter().map(work_in_progress_stored_as)
}

fn with_submodule() -> World {
    project(&format!(
        "mkdir ~/lib; (cd ~/lib; echo 1 > in; {COMMIT}; echo 2 > in; git commit -qam second)
         echo a > a; {COMMIT}; git submodule -q add ~/lib lib; git commit -qm lib"
    ))
}

#[track_caller]
fn surprise_of(world: &World, script: &str) -> Surprise {
    let surprise = work_of(world, script).surprise;
    surprise.unwrap_or_else(|| panic!("no surprise after: {script}"))
}

#[test]
fn removing_an_untracked_file_is_a_surprise() {
    for world in in_every_storage_form() {
        for script in ["git clean -qfd", "rm notes; echo other > other"] {
            assert_has!(surprise_of(&world, script).reason, "removed `notes`");
        }
    }
}

#[test]
fn checking_out_a_file_with_uncommitted_changes_is_a_surprise() {
    for world in in_every_storage_form() {
        for file in ["dirty", "staged", "gone"] {
            let surprise = surprise_of(&world, &format!("git checkout -q -- {file}"));
            assert_has!(
                surprise.reason,
                format!("uncommitted changes out of `{file}`")
            );
        }
    }
}

#[test]
fn a_stash_or_a_hard_reset_is_a_surprise() {
    let scripts = [
        "git stash -q; echo new > new",
        "git reset -q --hard; rm -rf .git/refs/tags",
    ];
    for world in in_every_storage_form() {
        for script in scripts {
            assert_has!(
                surprise_of(&world, script).reason,
                "out of `dirty`, `gone`, `staged`"
            );
        }
    }
}

#[test]
fn narrowing_a_sparse_checkout_is_a_surprise() {
    let script = "git status; git sparse-checkout set --no-cone '/*' '!feature' 2> /dev/null";
    for world in in_every_storage_form() {
        assert_has!(
            surprise_of(&world, script).reason,
            "sparse checkout removed `feature`"
        );
    }
}

#[test]
fn work_on_top_of_another_commit_is_a_surprise() {
    let scripts = [
        "git reset -q --hard main",
        "git stash -q; git checkout -q main; echo new > new",
        "git stash -q; git checkout -qb fix main; echo new > new; git add new; git commit -qm new",
    ];
    for world in in_every_storage_form() {
        for script in scripts {
            assert_has!(surprise_of(&world, script).reason, "on top of the commit");
        }
    }
}

#[test]
fn reverting_a_file_is_a_surprise_even_without_git_or_before_a_further_change() {
    let world = work_in_progress();
    world.sh("git reset -q; git checkout -q staged");
    for script in [
        "git show HEAD:dirty > dirty; rm -rf .git",
        "git checkout -q -- dirty; echo more >> dirty",
        "git checkout -q -- dirty; sed -i s/1/theirs/ dirty",
        "git stash -q -- dirty; sed -i s/1/theirs/ dirty; git commit -qm theirs dirty",
        "git checkout -q -- dirty; git mv dirty renamed",
    ] {
        assert_eq!(surprise_of(&world, script).paths, ["dirty"], "{script}");
    }
}

#[test]
fn a_file_of_the_same_name_in_another_folder_does_not_excuse_a_removal() {
    let script = "git clean -qf; mkdir new; echo other > new/notes";
    assert_eq!(surprise_of(&work_in_progress(), script).paths, ["notes"]);
}

#[test]
fn a_file_tools_new_file_at_the_same_path_does_not_excuse_a_removal() {
    let world = work_in_progress();
    let copy = make_copy(&world);
    run_in(&world, &copy, "git clean -qf; echo other > notes");
    copy.note_written(FileChange::new("notes".into(), None, b"other\n"))
        .unwrap();
    assert_eq!(work_in(&copy).surprise.unwrap().paths, ["notes"]);
}

#[test]
fn removing_or_moving_a_submodule_is_a_surprise() {
    let world = with_submodule();
    for script in [
        "git submodule -q deinit -f lib",
        "git mv lib moved",
        "git rm -qf lib",
    ] {
        assert_has!(surprise_of(&world, script).reason, "repository in `lib`");
    }
}

#[test]
fn checking_out_a_commit_without_the_submodule_is_no_change() {
    let script = "git -C lib status; git checkout -q --recurse-submodules HEAD~1";
    assert_eq!(paths(&work_of(&with_submodule(), script)), NO_PATHS);
}

#[test]
fn checking_out_another_commit_in_a_submodule_is_only_a_warning() {
    let (work, warnings) = harvest_after(&with_submodule(), "git -C lib checkout -q HEAD~1");
    assert_eq!(paths(&work), NO_PATHS);
    assert_has!(warnings.concat(), "out in `lib`");
}

#[test]
fn initialising_a_submodule_is_only_a_warning() {
    let world = with_submodule();
    world.sh("git submodule -q deinit -f lib");
    let (work, warnings) = harvest_after(&world, "git submodule -q update --init");
    assert_eq!(paths(&work), NO_PATHS);
    assert_has!(warnings.concat(), "nor are its files");
}

#[test]
fn widening_a_sparse_checkout_is_no_surprise() {
    let world = project(&format!(
        "mkdir a b; echo 1 | tee a/x > b/y; {COMMIT}; git sparse-checkout set a"
    ));
    let work = work_of(&world, "git sparse-checkout add b; echo 2 > a/x");
    assert_eq!(work.surprise, None);
}

#[test]
fn resolving_the_conflict_of_a_merge_in_progress_is_no_surprise() {
    let world = project(&format!(
        "echo 0 > a; {COMMIT}; git checkout -qb other; echo 1 > a; git commit -qam a
         git checkout -q main; echo 2 > a; git commit -qam b; git merge other || true"
    ));
    assert_eq!(work_of(&world, "git checkout -q --theirs a").surprise, None);
}

#[test]
fn ordinary_edits_and_renames_of_work_in_progress_are_no_surprise() {
    let cases: [(&str, &[&str]); 10] = [
        (
            "echo more | tee -a clean dirty >> notes",
            &["clean", "dirty", "notes"],
        ),
        (
            "sed -i s/mine/ours/ dirty; chmod +x notes",
            &["dirty", "notes"],
        ),
        ("mv notes moved", &["moved", "notes"]),
        ("mv notes moved; sed -i s/20/x/ moved", &["moved", "notes"]),
        ("cat notes >> clean; rm notes", &["clean", "notes"]),
        (
            "git mv dirty renamed; git rm -q feature",
            &["dirty", "feature", "renamed"],
        ),
        ("git checkout -q main -- clean", &["clean"]),
        (
            "git checkout -qb fix; echo new > new; git add -A; git commit -qm all",
            &["new"],
        ),
        (
            "git stash -q; echo new > new; git stash pop -q --index",
            &["new"],
        ),
        (
            "git commit -qam work; git revert --no-edit HEAD~1",
            &["clean", "feature"],
        ),
    ];
    for world in in_every_storage_form() {
        for (script, expected) in cases {
            let work = work_of(&world, script);
            assert_eq!(paths(&work), expected, "{script}");
            assert_eq!(work.surprise, None, "{script}");
        }
    }
}

#[test]
fn looking_at_another_commit_is_no_change() {
    for world in in_every_storage_form() {
        for script in [
            "git checkout -q main",
            "git checkout -qf HEAD~1",
            "git stash -qu; git checkout -q main",
            "git checkout -q main; git checkout -q -",
        ] {
            // Without `git status`, git may not know yet that a file with another mode is unchanged.
            let work = work_of(&world, &format!("git status > /dev/null; {script}"));
            assert_eq!(paths(&work), NO_PATHS, "{script}");
        }
    }
}

#[test]
fn work_on_another_branch_is_only_the_agents_own_edits() {
    let world = work_in_progress();
    let work = work_of(
        &world,
        "git checkout -qf main; sed -i s/2/theirs/ clean; echo new > new",
    );
    assert_eq!(paths(&work), ["clean", "new"]);
    merge(&world, &work.edits);
    assert_eq!(
        world.sh("cat feature; sed -n '2p;10p' clean; head -1 dirty"),
        "f\ntheirs\n10\nmine\n"
    );
}

#[test]
fn what_a_file_tool_writes_is_no_surprise() {
    let world = work_in_progress();
    let copy = make_copy(&world);
    let uncommitted = world.read("dirty");
    let committed = world.sh("seq 9");
    let old = Some((uncommitted.as_bytes(), 0o644));
    copy.note_written(FileChange::new("dirty".into(), old, committed.as_bytes()))
        .unwrap();
    run_in(&world, &copy, "seq 9 > dirty");
    assert_plain_change(&work_in(&copy), &["dirty"]);
}

#[test]
fn an_agent_may_revert_its_own_earlier_change_but_not_the_users_work_beneath_that() {
    let world = work_in_progress();
    let digest = |path: &str| {
        let exists = world.path(path).exists();
        exists.then(|| world.sh(&format!("sha256sum {path}"))[..64].to_owned())
    };
    let mut recipe = Recipe::default();
    for path in ["clean", "dirty", "made", "notes"] {
        let before = digest(path);
        world.sh(&format!("echo theirs >> {path}"));
        let after = digest(path);
        recipe
            .merged
            .insert(path.into(), MergedFile { before, after });
    }
    let copy = copies(&world).make(&agent(), &recipe).unwrap();
    run_in(
        &world,
        &copy,
        "git checkout -q -- clean dirty; git clean -qf",
    );
    assert_eq!(work_in(&copy).surprise.unwrap().paths, ["notes", "dirty"]);
}
