use depute_testkit::{assert_has, tree};

use super::*;

#[test]
fn a_copy_is_the_working_tree_committed_on_top_of_the_history_and_leaves_the_repository_alone() {
    let world = World::new();
    sh(
        &world,
        &format!(
            "echo 1 | tee clean dirty staged gone quiet > private; ln -s clean link; echo 'out' > .gitignore; {COMMIT}"
        ),
    );
    sh(
        &world,
        "git tag v1; git update-index --assume-unchanged quiet; echo 2 | tee dirty quiet new > staged; git add staged",
    );
    sh(&world, "rm gone; chmod 600 private; mkdir empty; echo meant > meant; git add -N meant");
    let (before, repository) = (tree(&world.project), sh(&world, "find .git -type f | sort | xargs cksum"));
    world.write("out", "ignored");
    let copy = copy(&world);
    assert_eq!(tree(&copy.root()), before);
    assert_eq!(
        within(
            &world,
            &copy,
            "git status --short --branch; git log --format=%s v1; git rev-list --count HEAD"
        ),
        "## main\nfirst\n2\n"
    );
    within(&world, &copy, "echo 3 > dirty; git reset -q --hard; git clean -qfdx; git fsck --no-dangling");
    assert_eq!(changed(&copy), [""; 0]);
    assert_eq!(sh(&world, "find .git -type f | sort | xargs cksum"), repository);
    copies(&world).remove(&RunId::new("one")).unwrap();
    assert_eq!(sh(&world, "ls ~/copies"), "");
}

#[test]
fn every_kind_of_project_is_copied_exactly_and_its_changes_are_found() {
    let commit = COMMIT.replace("git init -q -b main;", "");
    let kinds = [
        String::new(),
        "git init -q".into(),
        format!("git init -q --object-format=sha256; {commit}"),
        format!("{COMMIT}; git checkout -q --detach; git update-index --split-index"),
        format!("cd ..; echo beside > beside; echo home > .gitignore; {COMMIT}"),
        format!("cd ..; echo '*' > .gitignore; git init -q; git add -f .gitignore; {commit}"),
        format!("(cd sub; {COMMIT}); {COMMIT} 2> /dev/null"),
        format!("{COMMIT}; mv ../project ../first; git -C ../first worktree add -q ../project"),
        format!("{COMMIT}; mv ../project ../first; git clone -q --depth 1 file://$PWD/../first ../project"),
        format!(
            "git init -q; git config filter.x.clean 'tr a-z b-za'; echo '*.txt filter=x' > .gitattributes; {commit}"
        ),
        format!("echo '* text eol=crlf' > .gitattributes; {COMMIT} 2> /dev/null"),
        format!(
            "{COMMIT}; git checkout -qb other; echo 1 > a; {commit}; git checkout -q main; echo 2 > a; {commit}; git -c user.name=a -c user.email=a@b merge other || true"
        ),
    ];
    for kind in kinds {
        let world = World::new();
        world.write("sub/日本 語.txt", "one\r\ntwo\r\n");
        sh(&world, &format!("echo a > a; touch -d 2020-01-01 a sub/*; {kind}"));
        let copy = copy(&world);
        assert_eq!(tree(&copy.root()), tree(&world.project), "{kind}");
        assert_eq!(within(&world, &copy, "git status --short"), "", "{kind}");
        within(&world, &copy, "echo three | tee -a sub/*.txt; git commit -qam more");
        let edits = copy.changes().unwrap();
        assert_eq!(
            (edits.len(), &edits[0].old.as_ref().unwrap().bytes[..]),
            (1, &b"one\r\ntwo\r\n"[..]),
            "{kind}"
        );
    }
}

#[test]
fn nothing_that_a_repository_names_runs() {
    let world = World::new();
    let trap = world.write("~/trap", format!("#!/bin/sh\ntouch {}\ncat\n", world.path("~/sprung")));
    let arm = format!(
        "chmod +x {trap}; mkdir -p .git/hooks; for hook in post-checkout post-index-change reference-transaction; do cp {trap} .git/hooks/$hook; done
         for key in filter.x.clean filter.x.smudge core.fsmonitor diff.x.textconv; do git config $key {trap}; done"
    );
    sh(
        &world,
        &format!("echo '* filter=x diff=x' > .gitattributes; echo 1 > a; {COMMIT}; echo 2 > a; {arm}"),
    );
    let copy = copy(&world);
    within(&world, &copy, &format!("echo 3 > a; {arm}"));
    assert_eq!(changed(&copy), ["a"]);
    assert!(!world.path("~/sprung").exists());
}

#[test]
fn of_ignored_files_it_gets_those_that_are_included_and_links_to_dependencies() {
    let world = World::new();
    world.write(".gitignore", ".env\nlocal/\nbuild/\nenv/\n");
    let utf16 = "\u{feff}# mine\r\n.env\r\n/local/a\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    world.write(".worktreeinclude", Vec::from_iter(utf16));
    for path in [
        ".env",
        "local/a",
        "local/b",
        "build/x",
        "env/pyvenv.cfg",
        "node_modules/dep/index.js",
        "own/index.js",
    ] {
        world.write(path, path);
    }
    world.link("node_modules/@us/own", "../../own");
    world.write("env/lib/python3/site-packages/own.pth", format!("import site\n{}\n", world.path("own")));
    let copy = copy(&world);
    assert_eq!(copy.python_path(), [copy.root().join("own")]);
    assert!(copy.lent().any(|path| path.ends_with("own")));
    let found = within(
        &world,
        &copy,
        "echo edited > own/index.js; cat .env local/* env/*.cfg node_modules/dep/* node_modules/@us/own/*; ls -d build || true",
    );
    assert_eq!(found, ".envlocal/aenv/pyvenv.cfgnode_modules/dep/index.jsedited\n");
    assert_eq!(within(&world, &copy, "git ls-files"), ".gitignore\n.worktreeinclude\nown/index.js\n");

    within(
        &world,
        &copy,
        "echo more >> local/a; rm .env; mkdir build; echo | tee build/forced build/written > build/made; git add -f build/forced",
    );
    copy.note_written("build/written".into()).unwrap();
    assert_eq!(changed(&copy), ["build/forced", "build/written", "local/a", "own/index.js"]);
    within(&world, &copy, "rm -r .gitignore build");
    assert_eq!(changed(&copy), [".gitignore", "local/a", "own/index.js"]);
}

#[test]
fn a_withheld_file_is_in_neither_the_copy_nor_its_objects() {
    let world = World::new();
    let (withheld, mut recipe) =
        ([world.write("keys/a", "hunter2").parent().unwrap().into()], Recipe::default());
    world.write("open", "");
    recipe.withheld = &withheld;
    let copy = copies(&world).make(&RunId::new("one"), &recipe).unwrap();
    assert_eq!(
        within(&world, &copy, "ls; git cat-file --batch-all-objects --batch | grep -c hunter2 || true"),
        "open\n0\n"
    );
    assert_eq!(changed(&copy), [""; 0]);
}

#[test]
fn a_new_copy_takes_up_earlier_work_and_a_whole_one_can_be_reopened() {
    let (world, id) = (World::new(), RunId::new("one"));
    sh(&world, "echo 1 | tee a b > other");
    let first = copy(&world);
    within(&world, &first, "echo 2 > a; rm b; mkdir b; echo 2 > b/c");
    let (work, mut recipe) = (first.changes().unwrap(), Recipe::default());
    sh(&world, "echo 3 | tee a > other");
    recipe.work = &work;
    copies(&world).make(&id, &recipe).unwrap();
    let second = copies(&world).reopen(&id).unwrap().unwrap();
    assert_eq!(within(&world, &second, "cat a b/c other"), "2\n2\n3\n");
    assert_eq!(second.changes().unwrap(), work);
    Copies::prune(&world.path("~/copies"), |agent| *agent == id).unwrap();
    assert!(copies(&world).reopen(&id).unwrap().is_none());
}

#[test]
fn a_file_beyond_the_limit_is_lent_and_a_new_one_is_named() {
    let world = World::new();
    sh(&world, "truncate -s 300M data");
    let copy = copy(&world);
    assert_eq!(within(&world, &copy, "stat -L -c %s data"), "314572800\n");
    assert_eq!(changed(&copy), [""; 0]);
    within(&world, &copy, "truncate -s 300M more");
    assert_has!(copy.changes().unwrap_err(), "256 MiB", "`more`");
}
