//! What a new copy has.

use depute_isolation::{Copies, Mounts, Recipe, WorkingCopy};
use depute_testkit::{World, assert_has, tree};

use crate::support::*;

/// Prints what git shows of a repository.
const SHOW_REPOSITORY: &str = "git status -sb .; git stash list; git log --format=%s || true
    git config --get-regexp 'remote|user|filter'";

/// Checksums every file of every git folder, except in the copies.
fn git_checksums(world: &World) -> String {
    world.sh(
        "find ~/.. -name copies -prune -o -path '*/.git/*' -type f -print | sort | xargs -r cksum",
    )
}

fn with_files_in_every_state() -> World {
    project(&format!(
        "echo 1 | tee clean dirty staged gone quiet > private; ln -s clean link
         echo out > .gitignore; {COMMIT}
         git remote add origin /nowhere; echo 2 > clean; git stash -q
         git update-index --assume-unchanged quiet
         echo 2 | tee dirty quiet new out > staged; git add staged; rm gone
         chmod 600 private; mkdir -m 750 empty
         echo meant > meant; git add -N meant; touch -d 2020-01-01 out"
    ))
}

#[test]
fn a_copy_has_the_projects_files_branch_index_stash_and_settings() {
    let world = with_files_in_every_state();
    let show = format!("{SHOW_REPOSITORY}; stat -c %y out");
    let in_project = world.sh(&show);
    let copy = make_copy(&world);
    assert_eq!(tree(&copy.root()), tree(&world.project));
    assert_eq!(run_in(&world, &copy, &show), in_project);
    assert_eq!(changed_paths(&copy), NO_PATHS);
}

#[test]
fn git_commands_in_a_copy_leave_the_projects_repository_alone() {
    let world = with_files_in_every_state();
    let before = git_checksums(&world);
    let copy = make_copy(&world);
    run_in(&world, &copy, SHOW_REPOSITORY);
    assert_eq!(changed_paths(&copy), NO_PATHS);
    run_in(
        &world,
        &copy,
        "git commit -qam more; git stash clear; git gc -q --prune=now; git fsck --no-dangling",
    );
    assert_eq!(git_checksums(&world), before);
}

#[test]
fn removing_a_copy_leaves_nothing_behind() {
    let world = with_files_in_every_state();
    work_of(&world, "git commit -qam more; git gc -q");
    copies(&world).remove(&agent()).unwrap();
    assert_eq!(world.sh("ls ~/copies"), "");
}

#[test]
fn a_pruned_copy_cant_be_reopened() {
    let world = project("echo 1 > a");
    make_copy(&world);
    Copies::prune(&world.path("~/copies"), |id| *id == agent()).unwrap();
    assert!(copies(&world).reopen(&agent()).unwrap().is_none());
}

/// Checks that the repository that `setup` creates looks the same in a copy, that a change there is
/// found, and that the original is untouched.
fn check_repository(setup: &str) {
    let world = project(&format!(
        "mkdir sub; printf 'one\\r\\ntwo\\r\\n' > 'sub/日本 語.txt'; echo a > a; {setup}"
    ));
    let show = format!(
        "{SHOW_REPOSITORY} | sort -u; git config user.email
         git submodule -q foreach git status -s || true"
    );
    let in_project = world.sh(&show);
    let checksums = git_checksums(&world);

    let copy = make_copy(&world);
    assert_eq!(tree(&copy.root()), tree(&world.project), "{setup}");
    assert_eq!(run_in(&world, &copy, &show), in_project, "{setup}");

    run_in(
        &world,
        &copy,
        "echo three | tee -a sub/*.txt; git add -A; git commit -qm more || true
         git submodule -q foreach git commit -q --allow-empty -m more || true",
    );
    let (work, warnings) = copy.harvest().unwrap();
    assert_eq!(paths(&work), ["sub/日本 語.txt"], "{setup}");
    assert_eq!(work.surprise, None, "{setup}");
    assert!(warnings.is_empty(), "{setup}: {warnings:?}");
    let old = work.edits[0].old.as_ref().unwrap();
    assert_eq!(old.bytes, b"one\r\ntwo\r\n", "{setup}");
    assert_eq!(git_checksums(&world), checksums, "{setup}");
}

const ADD_SUBMODULE: &str = "git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m lib
    git init -q; git submodule -q add ~/lib lib";

#[test]
fn a_repository_without_commits_is_copied() {
    check_repository("git init -q");
}

#[test]
fn a_repository_with_sha256_ids_is_copied() {
    check_repository(&format!("git init -q --object-format=sha256; {COMMIT}"));
}

#[test]
fn a_detached_head_and_a_split_index_are_copied() {
    check_repository(&format!(
        "{COMMIT}; git checkout -q --detach; git update-index --split-index"
    ));
}

#[test]
fn a_repository_above_the_project_is_copied() {
    for format in ["sha1", "sha256"] {
        check_repository(&format!(
            "cd ..; echo beside > beside; echo home > .gitignore
             git init -q --object-format={format}; {COMMIT}"
        ));
    }
}

#[test]
fn inner_repositories_and_submodules_are_copied() {
    check_repository(&format!("(cd sub; {COMMIT}); {COMMIT} 2> /dev/null"));
    check_repository(&format!("{ADD_SUBMODULE}; {COMMIT}"));
}

#[test]
fn a_linked_working_tree_is_copied() {
    check_repository(&format!(
        "{COMMIT}; mv ../project ../first; git -C ../first worktree add -q ../project"
    ));
    check_repository(&format!(
        "{COMMIT}; git clone -q --bare . ../bare; rm -rf ../project
         git -C \"$HOME/../bare\" worktree add -q ../project"
    ));
    check_repository(&format!(
        "{ADD_SUBMODULE}; {COMMIT}; mv ../project ../first; git worktree add -q ../project
         cd ../project; git submodule -q update --init"
    ));
}

#[test]
fn settings_that_depend_on_the_repositorys_location_work_in_the_copy() {
    check_repository(&format!("{COMMIT}; git config core.worktree \"$PWD\""));
    check_repository(&format!(
        "{COMMIT}; git config --global includeIf.gitdir:$PWD/.path ~/work
         git config --file ~/work user.email work@example.invalid"
    ));
}

#[test]
fn a_shallow_clone_is_copied() {
    check_repository(&format!(
        "{COMMIT}; mv ../project ../first; git clone -q --depth 1 file://$PWD/../first ../project"
    ));
}

#[test]
fn a_repository_that_converts_its_files_is_copied() {
    check_repository(&format!(
        "git init -q; git config filter.x.clean 'tr a-z b-za'
         echo '*.txt filter=x' > .gitattributes; {COMMIT}"
    ));
    check_repository(&format!(
        "echo '* text eol=crlf' > .gitattributes; {COMMIT} 2> /dev/null"
    ));
}

#[test]
fn a_repository_in_the_middle_of_a_merge_is_copied() {
    check_repository(&format!(
        "{COMMIT}; git checkout -qb other; echo 1 > a; git commit -qam a
         git checkout -q main; echo 2 > a; git commit -qam b; git merge other || true"
    ));
}

#[test]
fn a_project_without_a_repository_of_its_own_gets_none() {
    let ignored_by_outer_repository =
        "cd ..; echo '*' > .gitignore; git init -q; git add -f .gitignore; git commit -qm first";
    for setup in ["", ignored_by_outer_repository] {
        let world = project(&format!("echo 1 | tee a > b; {setup}"));
        let work = work_of(
            &world,
            "test ! -e .git; test ! -e ../.git/HEAD; rm a; echo 2 > b",
        );
        assert_plain_change(&work, &["a", "b"]);
    }
}

#[test]
fn no_hook_or_filter_of_the_repository_runs() {
    let world = project(&format!(
        "echo '* filter=x diff=x' > .gitattributes; echo 1 | tee a > hidden; {COMMIT}; echo 2 > a"
    ));
    let earlier = work_of(&world, "git commit -qam earlier");
    let evidence = world.path("~/sprung");
    let trap = world.write("~/trap", format!("#!/bin/sh\ntouch {evidence}\ncat\n"));
    world.sh(&format!(
        "chmod +x {trap}; mkdir -p .git/hooks
         for hook in post-checkout post-index-change reference-transaction; do
             cp {trap} .git/hooks/$hook
         done
         for key in filter.x.clean filter.x.smudge core.fsmonitor diff.x.textconv; do
             git config $key {trap}
         done"
    ));

    let withheld = [world.path("hidden")];
    let mut recipe = Recipe::default();
    recipe.withheld = &withheld;
    recipe.work = Some(&earlier);
    let copy = copies(&world).make(&agent(), &recipe).unwrap();
    run_in(&world, &copy, "echo 3 > a");
    let work = work_in(&copy);
    assert_eq!(paths(&work), ["a"]);
    copies(&world).import(&work.commits, "theirs").unwrap();
    assert!(!evidence.exists());
}

#[test]
fn without_mounts_dependencies_are_copied_and_lead_to_the_copys_own_code() {
    let world = project(
        r#"mkdir -p own node_modules/.bin env/bin env/lib; touch env/pyvenv.cfg
           echo project > own/code
           ln -s ../own node_modules/relative; ln -s "$PWD/own" node_modules/absolute
           echo "$PWD/own" > env/lib/own.pth
           echo "cat $PWD/own/code" | tee node_modules/.bin/tool > env/bin/tool"#,
    );
    let copy = make_copy(&world);
    let script = "echo copy > own/code; cat node_modules/*/code $(cat env/lib/own.pth)/code
                  sh node_modules/.bin/tool; sh env/bin/tool";
    assert_eq!(run_in(&world, &copy, script), "copy\n".repeat(5));
    assert_eq!(changed_paths(&copy), ["own/code"]);
}

/// Copies a project with 17 MiB of dependencies and a cache of 257 MiB, and checks that the way in
/// which it gets them is no change.
fn copy_of_large_folders(mounts: Mounts) -> (World, WorkingCopy) {
    let world = project(
        "mkdir node_modules target
         truncate -s 17M node_modules/a; truncate -s 257M target/CACHEDIR.TAG",
    );
    let mut recipe = Recipe::default();
    recipe.mounts = mounts;
    let copy = copies(&world).make(&agent(), &recipe).unwrap();
    assert_eq!(changed_paths(&copy), NO_PATHS);
    (world, copy)
}

fn describe_mounts(copy: &WorkingCopy) -> Vec<String> {
    let mut descriptions = Vec::new();
    for mount in copy.mounted() {
        let access = if mount.layer.is_some() {
            "writable"
        } else {
            "read-only"
        };
        descriptions.push(format!("{} {access}", mount.path));
    }
    descriptions
}

#[test]
fn with_layers_large_rebuilt_folders_are_mounted_writable() {
    let (_world, copy) = copy_of_large_folders(Mounts::Layered);
    assert_eq!(
        describe_mounts(&copy),
        ["node_modules writable", "target writable"]
    );
    assert!(!copy.root().join("node_modules/a").exists());
    assert!(copy.notes().is_empty());
}

#[test]
fn without_layers_large_dependencies_are_read_only_and_a_large_cache_is_left_out() {
    let (_world, copy) = copy_of_large_folders(Mounts::ReadOnly);
    assert_eq!(describe_mounts(&copy), ["node_modules read-only"]);
    assert!(!copy.root().join("node_modules/a").exists());
    assert_eq!(copy.notes().len(), 2);
    assert_has!(copy.notes()[0], "only read: `node_modules`");
    assert_has!(copy.notes()[1], "can't be read: `target`");
}

#[test]
fn without_mounts_large_dependencies_are_copied_and_a_large_cache_is_left_out() {
    let (_world, copy) = copy_of_large_folders(Mounts::None);
    assert_eq!(copy.mounted(), []);
    assert!(copy.root().join("node_modules/a").exists());
    assert_eq!(copy.notes().len(), 1);
    assert_has!(copy.notes()[0], "can't be read: `target`");
}

#[test]
fn a_withheld_file_is_not_in_the_copy_and_is_no_change_there() {
    let world = project(&format!(
        "mkdir keys node_modules; echo 1 | tee open tracked > keys/a; {COMMIT}
         echo > node_modules/key"
    ));
    let withheld = ["keys", "tracked", "node_modules/key"].map(|path| world.path(path));
    let mut recipe = Recipe::default();
    recipe.withheld = &withheld;
    let copy = copies(&world).make(&agent(), &recipe).unwrap();
    let script = "git status -s; git reset -q --hard; find . -name .git -prune -o -type f -print";
    assert_eq!(run_in(&world, &copy, script), "./open\n");
    assert_eq!(changed_paths(&copy), NO_PATHS);
}

#[test]
fn a_file_that_is_too_large_to_copy_can_still_be_read() {
    let world = project("truncate -s 300M data");
    let copy = make_copy(&world);
    assert_eq!(run_in(&world, &copy, "stat -L -c %s data"), "314572800\n");
    assert_eq!(changed_paths(&copy), NO_PATHS);
}

#[test]
fn reopening_a_copy_that_another_release_made_is_an_error() {
    let world = World::new();
    world.write(
        "~/copies/one/manifest.json",
        r#"{"prefix": "", "lent": []}"#,
    );
    assert_has!(
        copies(&world).reopen(&agent()).unwrap_err(),
        "copies/one was made by another release"
    );
}
