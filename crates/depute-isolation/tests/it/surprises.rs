//! Which changes wait for a person's word.

use depute_testkit::assert_has;
use depute_types::{FileChange, MergedFile};

use super::*;

/// A branch with a feature and work in progress, in each of the ways that git may store files.
fn projects() -> impl Iterator<Item = World> {
    let forms = [
        "",
        "git config core.autocrlf true",
        "git config filter.x.clean 'sed s/^/stored/'; git config filter.x.smudge 'sed s/^stored//'; echo '* filter=x' > .git/info/attributes",
    ];
    forms.into_iter().map(|form| {
        project(&format!(
            "git init -q; mkdir -p .git/info; {form}
             seq 9 | tee clean dirty staged > gone; {COMMIT}; git checkout -qb feature; seq 10 > clean; echo f > feature
             git add -A; git commit -qm feature; rm *; git checkout -q .; chmod 600 clean
             sed -i s/1/mine/ dirty staged; git add staged; sed -i s/9/too/ staged; seq 20 30 > notes; rm gone"
        ))
    })
}

#[test]
fn taking_the_users_work_away_is_a_surprise() {
    let cases = [
        ("git clean -qfd", "removed `notes`"),
        ("rm notes; echo other > other", "removed `notes`"),
        (
            "git checkout -q -- dirty",
            "uncommitted changes out of `dirty`",
        ),
        (
            "git checkout -q -- staged",
            "uncommitted changes out of `staged`",
        ),
        (
            "git checkout -q -- gone",
            "uncommitted changes out of `gone`",
        ),
        (
            "git stash -q; echo new > new",
            "out of `dirty`, `gone`, `staged`",
        ),
        (
            "git reset -q --hard; rm -rf .git/refs/tags",
            "out of `dirty`, `gone`, `staged`",
        ),
        (
            "git status; git sparse-checkout set --no-cone '/*' '!feature' 2> /dev/null",
            "sparse checkout removed `feature`",
        ),
        ("git reset -q --hard main", "on top of the commit"),
        (
            "git stash -q; git checkout -q main; echo new > new",
            "on top of the commit",
        ),
        (
            "git stash -q; git checkout -qb fix main; echo new > new; git add new; git commit -qm new",
            "on top of the commit",
        ),
    ];
    for world in projects() {
        for (script, reason) in cases {
            assert_has!(
                kept(&world, script)
                    .surprise
                    .unwrap_or_else(|| panic!("{script}"))
                    .reason,
                reason
            );
        }
    }
}

#[test]
fn so_is_putting_a_file_back_without_git_or_before_a_further_change() {
    let world = projects().next().unwrap();
    let scripts = [
        "git show HEAD:dirty > dirty; rm -rf .git",
        "git checkout -q -- dirty; echo more >> dirty",
        "git checkout -q -- dirty; sed -i s/1/theirs/ dirty",
        "git stash -q -- dirty; sed -i s/1/theirs/ dirty; git commit -qm theirs dirty",
        "git checkout -q -- dirty; git mv dirty renamed",
    ];
    world.sh("git reset -q; git checkout -q staged");
    for script in scripts {
        assert_eq!(
            kept(&world, script)
                .surprise
                .unwrap_or_else(|| panic!("{script}"))
                .paths,
            ["dirty"],
            "{script}"
        );
    }
}

#[test]
fn another_file_of_the_same_name_is_not_the_one_that_was_removed() {
    let world = projects().next().unwrap();
    assert_eq!(
        kept(&world, "git clean -qf; mkdir new; echo other > new/notes")
            .surprise
            .unwrap()
            .paths,
        ["notes"]
    );
    let copy = copy(&world);
    within(&world, &copy, "git clean -qf; echo other > notes");
    copy.note_written(FileChange::new("notes".into(), None, b"other\n"))
        .unwrap();
    assert_eq!(copy.harvest().unwrap().0.surprise.unwrap().paths, ["notes"]);
}

#[test]
fn a_merge_that_would_break_a_submodule_waits_and_a_look_at_one_is_no_change() {
    let world = project(&format!(
        "mkdir ~/lib; (cd ~/lib; echo 1 > in; {COMMIT}; echo 2 > in; git commit -qam second)
         echo a > a; {COMMIT}; git submodule -q add ~/lib lib; git commit -qm lib"
    ));
    for script in [
        "git submodule -q deinit -f lib",
        "git mv lib moved",
        "git rm -qf lib",
    ] {
        assert_has!(
            kept(&world, script).surprise.unwrap().reason,
            "repository in `lib`"
        );
    }
    assert_eq!(
        paths(&kept(
            &world,
            "git -C lib status; git checkout -q --recurse-submodules HEAD~1"
        )),
        [""; 0]
    );
    let unchanged_but_named = |script: &str, warning: &str| {
        let copy = copy(&world);
        within(&world, &copy, script);
        let (kept, warnings) = copy.harvest().unwrap();
        assert_eq!(paths(&kept), [""; 0]);
        assert_has!(warnings.concat(), warning);
    };
    unchanged_but_named("git -C lib checkout -q HEAD~1", "out in `lib`");
    world.sh("git submodule -q deinit -f lib");
    unchanged_but_named("git submodule -q update --init", "nor are its files");
}

#[test]
fn widening_a_sparse_checkout_or_settling_a_merge_is_none() {
    let sparse = project(&format!(
        "mkdir a b; echo 1 | tee a/x > b/y; {COMMIT}; git sparse-checkout set a"
    ));
    assert_eq!(
        kept(&sparse, "git sparse-checkout add b; echo 2 > a/x").surprise,
        None
    );
    let merging = project(&format!(
        "echo 0 > a; {COMMIT}; git checkout -qb other; echo 1 > a; git commit -qam a; git checkout -q main; echo 2 > a
         git commit -qam b; git merge other || true"
    ));
    assert_eq!(kept(&merging, "git checkout -q --theirs a").surprise, None);
}

#[test]
fn ordinary_edits_and_renames_of_work_in_progress_are_none() {
    let cases = [
        (
            "echo more | tee -a clean dirty >> notes",
            &["clean", "dirty", "notes"][..],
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
    for world in projects() {
        for (script, expected) in cases {
            let kept = kept(&world, script);
            assert_eq!(
                (paths(&kept), &kept.surprise),
                (expected.into(), &None),
                "{script}"
            );
        }
    }
}

#[test]
fn looking_at_another_commit_is_no_change() {
    for world in projects() {
        for script in [
            "git checkout -q main",
            "git checkout -qf HEAD~1",
            "git stash -qu; git checkout -q main",
            "git checkout -q main; git checkout -q -",
        ] {
            // Git may not yet know that a file with another mode is unchanged.
            assert_eq!(
                paths(&kept(&world, &format!("git status > /dev/null; {script}"))),
                [""; 0],
                "{script}"
            );
        }
    }
}

#[test]
fn work_on_another_branch_is_only_the_agents_own_edits() {
    let world = projects().next().unwrap();
    let kept = kept(
        &world,
        "git checkout -qf main; sed -i s/2/theirs/ clean; echo new > new",
    );
    assert_eq!(paths(&kept), ["clean", "new"]);
    copies(&world)
        .merge(&[(&id(), &kept.edits)], false, None)
        .unwrap();
    assert_eq!(
        world.sh("cat feature; sed -n '2p;10p' clean; head -1 dirty"),
        "f\ntheirs\n10\nmine\n"
    );
}

#[test]
fn what_a_file_tool_writes_is_no_surprise() {
    let world = projects().next().unwrap();
    let copy = copy(&world);
    let (mine, committed) = (world.read("dirty"), world.sh("seq 9"));
    copy.note_written(FileChange::new(
        "dirty".into(),
        Some((mine.as_bytes(), 0o644)),
        committed.as_bytes(),
    ))
    .unwrap();
    within(&world, &copy, "seq 9 > dirty");
    let (kept, _) = copy.harvest().unwrap();
    assert_eq!((paths(&kept), &kept.surprise), (vec!["dirty"], &None));
}

#[test]
fn an_agent_may_take_back_its_own_earlier_change_but_not_the_users_work_beneath_that() {
    let world = projects().next().unwrap();
    let digest = |path: &str| {
        world
            .path(path)
            .exists()
            .then(|| world.sh(&format!("sha256sum {path}"))[..64].to_owned())
    };
    let mut recipe = Recipe::default();
    for path in ["clean", "dirty", "made", "notes"] {
        let before = digest(path);
        world.sh(&format!("echo theirs >> {path}"));
        recipe.merged.insert(
            path.into(),
            MergedFile {
                before,
                after: digest(path),
            },
        );
    }
    let copy = copies(&world).make(&id(), &recipe).unwrap();
    within(
        &world,
        &copy,
        "git checkout -q -- clean dirty; git clean -qf",
    );
    assert_eq!(
        copy.harvest().unwrap().0.surprise.unwrap().paths,
        ["notes", "dirty"]
    );
}
