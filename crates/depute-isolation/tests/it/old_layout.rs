//! Copies in the layout of the releases whose run records have format 3.

use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt};

use camino::Utf8Path;
use depute_isolation::{Copies, Recipe, WorkingCopy};
use depute_testkit::{World, assert_has, tree};
use depute_types::{Content, IsolationState};
use serde_json::{Value, json};

use crate::support::*;

/// Writes the git folders and the tree as those releases did. It prints the commit of the uncommitted work, if it made one.
const LAY_OUT: &str = r#"
copy=~/copies/one; top=$(git rev-parse --show-toplevel 2>/dev/null || pwd)
head=$(git rev-parse -q --verify HEAD 2>/dev/null || true); branch=$(git branch --show-current 2>/dev/null || echo copy)
for git in $copy/base $copy/tree/.git; do
    mkdir -p $git/refs/heads $git/info $git/objects/info; : > $git/config
    echo '* -text -ident -working-tree-encoding' > $git/info/attributes
    printf '\nnode_modules/\n.venv/\n__pycache__/\n.depute-draft-*\n' > $git/info/exclude
done
ln -s "$PWD" $copy/project; echo 'ref: refs/heads/unborn' > $copy/base/HEAD
if [ "$head" ]; then
    cp $top/.git/index $copy/base
    if [ $top = "$PWD" ]; then printf $copy/project/.git/objects; else printf $top/.git/objects; fi > $copy/base/objects/info/alternates
fi
export GIT_DIR=$copy/base GIT_WORK_TREE=$top
git add -A .; files=$(git write-tree); commit=$head
if [ -z "$head" ] || [ $files != $(git rev-parse $head^{tree}) ]; then
    commit=$(git commit-tree -m 'The working tree, when this copy was made' ${head:+-p $head} $files); printf $commit
fi
cp $copy/base/index $copy/tree/.git; echo '* -filter' >> $copy/tree/.git/info/attributes
printf $copy/base/objects > $copy/tree/.git/objects/info/alternates
echo "ref: refs/heads/$branch" > $copy/tree/.git/HEAD; echo "$commit refs/heads/$branch" > $copy/tree/.git/packed-refs
printf '[core]\nbare = false\n[gc]\nauto = 0\n[user]\nname = "Depute"\nemail = "depute@localhost"\n' > $copy/tree/.git/config
[ ! -e .env ] || git add -f .env
root=$copy/tree${PWD#$top}; mkdir -p $root; git ls-files | tar -cT - | tar -xpC $root
git ls-files > ~/listed
[ ! -d vendor ] || { mkdir $root/vendor; ln -s $copy/project/vendor/lent $root/vendor/lent; }
"#;

/// Leaves an old copy of the project at `prefix`, in which `script` ran. Any `.env` is included, and
/// `vendor/lent` is a link to the project.
fn leave_old_copy(world: &World, prefix: &str, script: &str) {
    let uncommitted = world.sh(&format!("cd ./{prefix}; {LAY_OUT}"));
    let root = world.path("~/copies/one/tree").join(prefix);
    let mut files = BTreeMap::new();
    for path in world.read("~/listed").lines() {
        files.insert(path.to_owned(), starting_file(&root.join(path)));
    }
    let list_if_present = |path: &'static str| {
        if root.join(path).exists() {
            vec![path]
        } else {
            vec![]
        }
    };
    let snapshot = json!({
        "files": files,
        "beyond": [],
        "left_out": list_if_present("vendor/lent"),
        "settled_before": 0,
    });
    let alternates = world.path("~/copies/one/base/objects/info/alternates");
    let manifest = json!({
        "prefix": prefix,
        "lent": list_if_present("vendor"),
        "included": list_if_present(".env"),
        "uncommitted": (!uncommitted.is_empty()).then_some(uncommitted),
        "objects": fs::read_to_string(alternates).ok(),
    });
    world.write("~/copies/one/snapshot.json", snapshot.to_string());
    world.write("~/copies/one/manifest.json", manifest.to_string());
    // An agent's first edit comes after the clock of file times has ticked.
    world.sh(&format!("sleep 0.03; cd '{root}'; {script}"));
}

/// Describes a file as `snapshot.json` does.
fn starting_file(path: &Utf8Path) -> Value {
    let metadata = path.symlink_metadata().unwrap();
    let mode = if metadata.is_symlink() {
        Content::LINK
    } else {
        metadata.mode() & 0o7777
    };
    let changed = metadata.ctime() * 1_000_000_000 + metadata.ctime_nsec();
    json!([mode, metadata.len(), metadata.ino(), changed])
}

#[track_caller]
fn resume(world: &World) -> WorkingCopy {
    copies(world)
        .resume(&agent(), &Recipe::default())
        .unwrap()
        .unwrap()
}

#[test]
fn every_kind_of_edit_is_converted_and_merged_with_or_without_a_repository() {
    for git_setup in [COMMIT, "true"] {
        let world = project(&format!(
            "seq 5 | tee text same tool gone file touched > private; chmod 600 private; ln -s text link; \
             mkdir folder; echo 1 > folder/a; {git_setup}; echo mine > draft"
        ));
        leave_old_copy(
            &world,
            "",
            "sed -i s/1/theirs/ text; echo 6 >> private; rm gone; git commit -qam half; \
             chmod 750 tool; ln -sf same link; printf '\\0' > binary; touch touched; echo $PWD/text > path; \
             rm -r file folder; mkdir file; echo 2 > file/b; echo 3 > folder",
        );
        world.sh("sed -i s/5/ours/ text; echo later > same");

        let copy = resume(&world);
        assert_has!(copy.notes().concat(), "with your earlier change merged in");
        assert_eq!(world.sh("ls ~/copies"), "one\n");
        let kept = work_in(&resume(&world));
        assert_eq!(kept.surprise, None);
        assert_eq!(
            paths(&kept).join(" "),
            "binary file file/b folder folder/a gone link path private text tool"
        );
        let outcome = merge(&world, &kept.edits);
        assert_eq!(outcome.state, IsolationState::Applied);
        assert_eq!(
            world.sh("echo $(cat text link draft file/b folder binary; ls -l private tool | cut -c-10); test ! -e gone"),
            "theirs 2 3 4 ours later mine 2 3 -rw------- -rwxr-x---\n"
        );
        assert_eq!(world.read("path"), format!("{}/text\n", world.project));
    }
}

#[test]
fn an_ignored_file_counts_only_if_it_was_deliberate() {
    let world = project(&format!(
        "printf '*.log\\n.env\\nvendor\\n' > .gitignore; {COMMIT}; echo 1 > .env; mkdir vendor; echo 1 > vendor/lent"
    ));
    leave_old_copy(
        &world,
        "",
        "rm .env .gitignore; echo '*.log' > .gitignore; touch build.log forced.log tool.log; git add -f forced.log; \
         printf 'tool.log\\0removed\\0' > ../written",
    );
    assert_eq!(
        changed_paths(&resume(&world)),
        [".gitignore", "forced.log", "tool.log"]
    );
}

#[test]
fn a_folder_may_give_way_to_a_link_to_its_new_name() {
    let world = project("mkdir old; echo 1 > old/a");
    leave_old_copy(&world, "", "mv old new; ln -s new old");
    assert_eq!(changed_paths(&resume(&world)), ["new/a", "old", "old/a"]);
}

#[test]
fn a_project_may_be_a_subfolder_of_its_repository() {
    let world = project(&format!(
        "mkdir app; echo 1 | tee beside app/a > app/b; {COMMIT}"
    ));
    leave_old_copy(&world, "app", "echo 2 | tee a > new");
    let copies = copies_of(&world, &world.path("app"));
    assert_eq!(
        changed_paths(
            &copies
                .resume(&agent(), &Recipe::default())
                .unwrap()
                .unwrap()
        ),
        ["a", "new"]
    );
}

#[test]
fn commits_and_stashes_come_along() {
    for (uncommitted, branch, status) in [
        ("true", "main", ""),
        ("echo 1 > draft", "main-earlier", " M a\n?? draft\n"),
    ] {
        let world = project(&format!("echo 1 > a; {COMMIT}; {uncommitted}"));
        leave_old_copy(
            &world,
            "",
            "echo 2 > a; git commit -qam second; echo 3 > a; git stash -q",
        );
        let copy = resume(&world);
        assert_has!(copy.notes().concat(), format!("`{branch}`"), "`stash-0`");
        assert_eq!(
            run_in(&world, &copy, &format!("git show {branch}:a stash-0:a")),
            "2\n3\n"
        );
        assert_eq!(run_in(&world, &copy, "git status -s"), status);
        let kept = work_in(&copy);
        assert_plain_change(&kept, &["a"]);
        assert_eq!(
            copies(&world).import(&kept.commits, "taken").unwrap().len(),
            2
        );
    }
}

#[test]
fn a_reset_does_not_take_the_users_uncommitted_work() {
    let world = project(&format!(
        "seq 5 | tee a b > tool; {COMMIT}; sed -i s/1/mine/ a b; chmod +x tool; touch draft"
    ));
    leave_old_copy(
        &world,
        "",
        "git reset -q --hard HEAD^; sed -i s/5/theirs/ a",
    );
    let copy = resume(&world);
    assert_eq!(changed_paths(&copy), ["a"]);
    assert_eq!(run_in(&world, &copy, "cat a"), "mine\n2\n3\n4\ntheirs\n");
}

#[test]
fn a_conflict_is_marked_even_if_the_agent_removed_its_repository() {
    let world = repository();
    leave_old_copy(&world, "", "echo theirs > a; rm -rf .git");
    world.write("a", "ours\n");
    assert_eq!(
        run_in(&world, &resume(&world), "cat a"),
        "<<<<<<< project\nours\n=======\ntheirs\n>>>>>>> one\n"
    );
}

#[test]
fn no_filter_or_hook_runs() {
    let world = project(&format!(
        "echo '* filter=spy' > .gitattributes; echo 1 > a; {COMMIT}"
    ));
    leave_old_copy(&world, "", "echo 2 > a; git commit -qam second; echo 3 > a");
    world.sh(
        "printf '#!/bin/sh\\ntouch ~/ran; cat' > ~/spy; chmod +x ~/spy
         for git in .git ~/copies/one/tree/.git; do
             for name in filter.spy.clean filter.spy.smudge core.fsmonitor; do git config -f $git/config $name ~/spy; done
             mkdir -p $git/hooks; cp ~/spy $git/hooks/reference-transaction; cp ~/spy $git/hooks/post-index-change
         done",
    );
    assert_eq!(changed_paths(&resume(&world)), ["a"]);
    assert!(!world.path("~/ran").exists());
}

#[test]
fn a_conversion_that_fails_can_be_tried_again() {
    let world = repository();
    leave_old_copy(&world, "", "echo 2 > a; truncate -s 300M huge");
    let error = copies(&world)
        .resume(&agent(), &Recipe::default())
        .unwrap_err();
    assert_has!(error, "copies/one can't be converted", "`huge`");
    world.sh("rm ~/copies/one/tree/huge");
    assert_eq!(changed_paths(&resume(&world)), ["a"]);
}

#[test]
fn a_conversion_that_is_cancelled_leaves_the_old_copy_as_it_was() {
    let world = repository();
    leave_old_copy(&world, "", "echo 2 > a");
    let before = tree(&world.path("~/copies/one/tree"));
    let stopped = Recipe::default();
    stopped.cancel.cancel();
    assert_has!(
        copies(&world).resume(&agent(), &stopped).unwrap_err(),
        "it was stopped"
    );
    // Pruning takes a copy that it can't reopen for one that holds work.
    assert_has!(
        copies(&world).reopen(&agent()).unwrap_err(),
        "earlier release's layout"
    );
    assert_eq!(tree(&world.path("~/copies/one/tree")), before);
    assert_eq!(changed_paths(&resume(&world)), ["a"]);
}

#[test]
fn a_crash_during_the_conversion_loses_nothing() {
    for half_made in ["true", "mkdir -p one/tree; touch one/tree/half"] {
        let world = repository();
        leave_old_copy(&world, "", "echo 2 > a");
        world.sh(&format!(
            "cd ~/copies; cp -a one ~/saved; mv one one.old-layout; {half_made}"
        ));
        assert_has!(
            copies(&world).reopen(&agent()).unwrap_err(),
            "earlier release's layout"
        );
        Copies::prune(&world.path("~/copies"), |id| *id != agent()).unwrap();
        run_in(&world, &resume(&world), "touch later");

        // This time the new copy is whole, and the old one has yet to be removed.
        world.sh("mv ~/saved ~/copies/one.old-layout");
        assert_eq!(changed_paths(&resume(&world)), ["a", "later"]);
        assert_eq!(world.sh("ls ~/copies"), "one\n");
    }
}
