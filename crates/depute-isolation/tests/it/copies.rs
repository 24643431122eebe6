//! What a copy has, and what counts as a change there.

use depute_isolation::Mounts;
use depute_testkit::{assert_has, tree};
use depute_types::FileChange;

use super::*;

const LOOK: &str = "git status -sb .; git stash list; git log --format=%s || true; git config --get-regexp 'remote|user|filter'";
const REPOSITORY: &str =
    "find ~/.. -name copies -prune -o -path '*/.git/*' -type f -print | sort | xargs -r cksum";

#[test]
fn a_copy_has_the_branch_index_stash_and_settings_and_leaves_the_repository_alone() {
    let world = project(&format!(
        "echo 1 | tee clean dirty staged gone quiet > private; ln -s clean link; echo out > .gitignore; {COMMIT}
         git remote add origin /nowhere; echo 2 > clean; git stash -q; git update-index --assume-unchanged quiet
         echo 2 | tee dirty quiet new out > staged; git add staged; rm gone; chmod 600 private; mkdir -m 750 empty
         echo meant > meant; git add -N meant; touch -d 2020-01-01 out"
    ));
    let look = format!("{LOOK}; stat -c %y out");
    let (seen, repository) = (world.sh(&look), world.sh(REPOSITORY));
    let copy = copy(&world);
    assert_eq!(tree(&copy.root()), tree(&world.project));
    assert_eq!(
        (within(&world, &copy, &look), changed(&copy)),
        (seen, vec![])
    );
    within(
        &world,
        &copy,
        "git commit -qam more; git stash clear; git gc -q --prune=now; git fsck --no-dangling",
    );
    assert_eq!(world.sh(REPOSITORY), repository);
    copies(&world).remove(&id()).unwrap();
    assert_eq!(world.sh("ls ~/copies"), "");
}

#[test]
fn every_kind_of_repository_is_copied_and_its_changes_are_found() {
    let submodule = "git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m lib; git init -q; git submodule -q add ~/lib lib";
    let kinds = [
        "git init -q".into(),
        format!("git init -q --object-format=sha256; {COMMIT}"),
        format!("{COMMIT}; git checkout -q --detach; git update-index --split-index"),
        format!("cd ..; echo beside > beside; echo home > .gitignore; {COMMIT}"),
        format!("cd ..; echo beside > beside; echo home > .gitignore; git init -q --object-format=sha256; {COMMIT}"),
        format!("(cd sub; {COMMIT}); {COMMIT} 2> /dev/null"),
        format!("{submodule}; {COMMIT}"),
        format!("{COMMIT}; mv ../project ../first; git -C ../first worktree add -q ../project"),
        format!("{COMMIT}; git clone -q --bare . ../bare; rm -rf ../project; git -C \"$HOME/../bare\" worktree add -q ../project"),
        format!("{submodule}; {COMMIT}; mv ../project ../first; git worktree add -q ../project; cd ../project; git submodule -q update --init"),
        format!("{COMMIT}; git config core.worktree \"$PWD\""),
        format!("{COMMIT}; mv ../project ../first; git clone -q --depth 1 file://$PWD/../first ../project"),
        format!("git init -q; git config filter.x.clean 'tr a-z b-za'; echo '*.txt filter=x' > .gitattributes; {COMMIT}"),
        format!("echo '* text eol=crlf' > .gitattributes; {COMMIT} 2> /dev/null"),
        format!(
            "{COMMIT}; git config --global includeIf.gitdir:$PWD/.path ~/work; git config --file ~/work user.email work@example.invalid"
        ),
        format!(
            "{COMMIT}; git checkout -qb other; echo 1 > a; git commit -qam a; git checkout -q main; echo 2 > a; git commit -qam b
             git merge other || true"
        ),
    ];
    let look = format!(
        "{LOOK} | sort -u; git config user.email; git submodule -q foreach git status -s || true"
    );
    for kind in kinds {
        let world = project(&format!(
            "mkdir sub; printf 'one\\r\\ntwo\\r\\n' > 'sub/日本 語.txt'; echo a > a; {kind}"
        ));
        let (seen, repository) = (world.sh(&look), world.sh(REPOSITORY));
        let copy = copy(&world);
        assert_eq!(tree(&copy.root()), tree(&world.project), "{kind}");
        assert_eq!(within(&world, &copy, &look), seen, "{kind}");
        within(
            &world,
            &copy,
            "echo three | tee -a sub/*.txt; git add -A; git commit -qm more || true",
        );
        within(
            &world,
            &copy,
            "git submodule -q foreach git commit -q --allow-empty -m more || true",
        );
        let (kept, warnings) = copy.harvest().unwrap();
        assert_eq!(
            (paths(&kept), &kept.surprise, warnings),
            (vec!["sub/日本 語.txt"], &None, vec![]),
            "{kind}"
        );
        assert_eq!(
            kept.edits[0].old.as_ref().unwrap().bytes,
            b"one\r\ntwo\r\n",
            "{kind}"
        );
        assert_eq!(world.sh(REPOSITORY), repository, "{kind}");
    }
}

#[test]
fn a_project_without_a_repository_of_its_own_gets_none() {
    for kind in [
        "",
        "cd ..; echo '*' > .gitignore; git init -q; git add -f .gitignore; git commit -qm first",
    ] {
        let world = project(&format!("echo 1 | tee a > b; {kind}"));
        let kept = kept(
            &world,
            "test ! -e .git; test ! -e ../.git/HEAD; rm a; echo 2 > b",
        );
        assert_eq!((paths(&kept), &kept.surprise), (vec!["a", "b"], &None));
    }
}

#[test]
fn a_subfolders_copy_honours_the_repositorys_ignores_whatever_becomes_of_that() {
    let world = project(&format!(
        "echo 1 > source; cd ..; printf 'home\\ndist/\\n' > .gitignore; {COMMIT}"
    ));
    assert_eq!(
        paths(&kept(
            &world,
            "echo 2 > source; mkdir dist; cp source dist; rm -rf ../.git"
        )),
        ["source"]
    );
}

#[test]
fn nothing_that_a_repository_names_runs() {
    let world = World::new().with_git_user();
    let trap = world.write(
        "~/trap",
        format!("#!/bin/sh\ntouch {}\ncat\n", world.path("~/sprung")),
    );
    let arm = format!(
        "chmod +x {trap}; mkdir -p .git/hooks; for hook in post-checkout post-index-change reference-transaction; do cp {trap} .git/hooks/$hook; done
         for key in filter.x.clean filter.x.smudge core.fsmonitor diff.x.textconv; do git config $key {trap}; done"
    );
    world.sh(&format!(
        "echo '* filter=x diff=x' > .gitattributes; echo 1 | tee a > hidden; {COMMIT}; echo 2 > a"
    ));
    let earlier = kept(&world, "git commit -qam earlier");
    world.sh(&arm);
    let (withheld, mut recipe) = ([world.path("hidden")], Recipe::default());
    (recipe.withheld, recipe.work) = (&withheld, Some(&earlier));
    let copy = copies(&world).make(&id(), &recipe).unwrap();
    within(&world, &copy, "echo 3 > a");
    let (kept, _) = copy.harvest().unwrap();
    assert_eq!(paths(&kept), ["a"]);
    copies(&world).import(&kept.commits, "theirs").unwrap();
    assert!(!world.path("~/sprung").exists());
}

#[test]
fn ignored_files_are_there_and_only_those_that_are_meant_count_as_changes() {
    let world = project(&format!(
        "printf '.env\\nlocal/\\nbuild/\\n' > .gitignore; mkdir local build; echo 1 | tee .env local/a local/b moved > build/x
         head -c 100k /dev/urandom > build/large; {COMMIT}; echo only > dump"
    ));
    let utf16 = "\u{feff}# mine\r\n.env\r\n/local/a\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    world.write(".worktreeinclude", Vec::from_iter(utf16));
    let copy = copy(&world);
    within(
        &world,
        &copy,
        "echo more | tee -a local/a local/b build/x build/large; rm .env; echo | tee build/forced build/written > build/made
         git add -f build/forced build/large; mv dump build; cp moved build/copied; rm moved",
    );
    copy.note_written(FileChange::new("build/written".into(), None, b"\n"))
        .unwrap();
    let (kept, _) = copy.harvest().unwrap();
    let meant = [
        "build/copied",
        "build/dump",
        "build/forced",
        "build/large",
        "build/written",
        "dump",
        "local/a",
        "moved",
    ];
    assert_eq!((paths(&kept), &kept.surprise), (meant.into(), &None));
    assert_eq!(
        kept.edits[3].old.as_ref().unwrap().bytes,
        std::fs::read(world.path("build/large")).unwrap()
    );
}

#[test]
fn a_file_that_is_moved_to_an_ignored_name_and_edited_comes_too_and_other_such_edits_are_named() {
    let world = project(&format!(
        "printf '*.local\\nout/\\n' > .gitignore; seq 5 > config; mkdir out; echo | tee a.local > out/a; {COMMIT}"
    ));
    let copy = copy(&world);
    copy.note_written(FileChange::new("out/draft".into(), None, b"written\n"))
        .unwrap();
    within(
        &world,
        &copy,
        "mv config b.local; sed -i s/1/x/ b.local; echo written > out/final; echo 2 | tee a.local > out/a",
    );
    let (kept, warnings) = copy.harvest().unwrap();
    assert_eq!(paths(&kept), ["b.local", "config", "out/final"]);
    assert_eq!(
        warnings,
        ["its change to `a.local` is not kept, since a build may have made it"]
    );
}

#[test]
fn a_case_only_rename_is_a_change_of_both_names() {
    let world = project(&format!(
        "echo 1 > Button; {COMMIT}; git config core.ignorecase true"
    ));
    assert_eq!(
        paths(&kept(&world, "git mv Button button")),
        ["Button", "button"]
    );
}

#[test]
fn without_mounts_dependencies_are_copied_and_lead_to_the_copys_own_code() {
    let world = project(
        "mkdir -p own node_modules/.bin env/bin env/lib; touch env/pyvenv.cfg; echo project > own/code
         ln -s ../own node_modules/relative; ln -s \"$PWD/own\" node_modules/absolute; echo \"$PWD/own\" > env/lib/own.pth
         echo \"cat $PWD/own/code\" | tee node_modules/.bin/tool > env/bin/tool",
    );
    let copy = copy(&world);
    let script = "echo copy > own/code; cat node_modules/*/code $(cat env/lib/own.pth)/code; sh node_modules/.bin/tool; sh env/bin/tool";
    assert_eq!(within(&world, &copy, script), "copy\n".repeat(5));
    assert_eq!(changed(&copy), ["own/code"]);
}

#[test]
fn a_large_folder_is_left_to_a_mount_or_left_out_and_the_agent_is_told() {
    let world = project(
        "mkdir node_modules target; truncate -s 17M node_modules/a; truncate -s 257M target/CACHEDIR.TAG",
    );
    let cases = [
        (
            Mounts::Layered,
            vec![("node_modules", true), ("target", true)],
            &[][..],
        ),
        (
            Mounts::ReadOnly,
            vec![("node_modules", false)],
            &["only read: `node_modules`", "can't be read: `target`"],
        ),
        (Mounts::None, vec![], &["can't be read: `target`"]),
    ];
    for (mounts, expected, notes) in cases {
        let mut recipe = Recipe::default();
        recipe.mounts = mounts;
        let copy = copies(&world).make(&id(), &recipe).unwrap();
        let mounted = copy.mounted();
        assert_eq!(
            Vec::from_iter(
                mounted
                    .iter()
                    .map(|it| (it.path.as_str(), it.layer.is_some()))
            ),
            expected
        );
        assert_eq!(
            copy.root().join("node_modules/a").exists(),
            mounts == Mounts::None
        );
        assert_eq!(copy.notes().len(), notes.len());
        assert!(
            copy.notes()
                .iter()
                .zip(notes)
                .all(|(note, part)| note.contains(part)),
            "{:?}",
            copy.notes()
        );
        assert_eq!(changed(&copy), [""; 0]);
    }
}

#[test]
fn a_withheld_file_is_not_in_the_copy_and_is_no_change_there() {
    let world = project(&format!(
        "mkdir keys node_modules; echo 1 | tee open tracked > keys/a; {COMMIT}; echo > node_modules/key"
    ));
    let (withheld, mut recipe) = (
        ["keys", "tracked", "node_modules/key"].map(|path| world.path(path)),
        Recipe::default(),
    );
    recipe.withheld = &withheld;
    let copy = copies(&world).make(&id(), &recipe).unwrap();
    let seen = within(
        &world,
        &copy,
        "git status -s; git reset -q --hard; find . -name .git -prune -o -type f -print",
    );
    assert_eq!((seen.as_str(), changed(&copy)), ("./open\n", vec![]));
}

#[test]
fn a_file_beyond_the_limit_is_lent_and_a_new_one_is_named() {
    let world = project("truncate -s 300M data");
    let copy = copy(&world);
    assert_eq!(within(&world, &copy, "stat -L -c %s data"), "314572800\n");
    assert_eq!(changed(&copy), [""; 0]);
    within(&world, &copy, "truncate -s 300M more");
    assert_has!(copy.changes().unwrap_err(), "256 MiB", "`more`");
}

#[test]
fn what_a_change_cant_hold_is_named() {
    let world = project(&format!(
        "echo 1 > a; cd ..; echo home > .gitignore; {COMMIT}"
    ));
    let copy = copy(&world);
    within(
        &world,
        &copy,
        &format!("echo > ../beside; mkdir inner; cd inner; echo > b; {COMMIT}"),
    );
    let (kept, warnings) = copy.harvest().unwrap();
    assert_eq!(paths(&kept), ["inner/b"]);
    assert_has!(
        warnings.concat(),
        "outside the project is not kept: `beside`",
        "repository that it made in `inner`"
    );
}

#[test]
fn a_copy_that_another_release_made_is_named_and_never_replaced_by_a_resume() {
    let world = project(
        "mkdir -p ~/copies/one; echo '{\"prefix\": \"\", \"lent\": []}' > ~/copies/one/manifest.json",
    );
    assert_has!(
        copies(&world).reopen(&id()).unwrap_err(),
        "copies/one was made by another release"
    );
}
