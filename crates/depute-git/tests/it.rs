#![allow(missing_docs, clippy::unwrap_used)]

use std::os::unix::fs::PermissionsExt;

use depute_git::{Command, Query, Repository};
use depute_sandbox::Sandbox;
use depute_testkit::{Output, World, assert_has};

/// Runs a script in the project, in which `commit` commits everything.
fn sh(world: &World, script: &str) -> String {
    let commit = "commit() { git add -A; git -c user.name=Tester -c user.email=t@example.com commit -qm \"$1\"; }";
    Output::from(
        world
            .command("sh", &["-ec", &format!("{commit}\n{script}")])
            .output()
            .unwrap(),
    )
    .exits(0)
    .stdout
}

fn repository(script: &str) -> World {
    let world = World::new();
    sh(&world, &format!("git init -qb main\n{script}"));
    world
}

/// `words` is a command, and then any of `REVISION`, `path=PATH`, `staged` and `max=BYTES`.
fn ask_in(world: &World, folder: &str, words: &str) -> Result<String, String> {
    let mut words = words.split(' ');
    let mut query = Query::new(words.next().unwrap().parse::<Command>().unwrap());
    for word in words {
        match word.split_once('=') {
            Some(("path", path)) => query.path = Some(path),
            Some(("max", bytes)) => query.max_bytes = bytes.parse().unwrap(),
            _ if word == "staged" => query.staged = true,
            _ => query.revision = Some(word),
        }
    }
    let (sandbox, variables) = (
        Sandbox::new(world.path(folder)).unwrap().deny("private"),
        world.variables(),
    );
    let repository = Repository::open(
        &sandbox,
        variables
            .into_iter()
            .map(|(name, it)| (name.into(), it.into())),
    );
    repository
        .and_then(|it| it.read(&query, &|| false))
        .map_err(|error| error.to_string())
}

fn ask(world: &World, words: &str) -> String {
    ask_in(world, ".", words).unwrap()
}

#[test]
fn a_plain_diff_is_everything_uncommitted() {
    for init in [
        "",
        "rm -rf .git; git init -qb main --object-format=sha256",
        "git config core.splitIndex true",
    ] {
        let world = repository(&format!(
            "{init}
            echo a > staged; echo a > unstaged; echo a > gone; echo '*.log' > .gitignore; commit One
            echo STAGED > staged; git add staged; echo UNSTAGED > unstaged; rm gone; touch empty
            mkdir new private; echo NEW > 'new/é [1]'; echo HIDDEN | tee a.log private/key a.mine ~/secret
            ln -s ~/secret link; mkdir -p ~/.config/git; echo '*.mine' > ~/.config/git/ignore; git init -q inner"
        ));
        let (all, staged) = (ask(&world, "diff"), ask(&world, "diff staged"));
        assert_has!(
            all,
            "+STAGED",
            "+UNSTAGED",
            "+NEW",
            "new/é [1]",
            "deleted file",
            "b/empty",
            "new file mode 120000"
        );
        assert!(
            !all.contains("HIDDEN") && staged.contains("+STAGED") && !staged.contains("UNSTAGED"),
            "{all}"
        );
        assert!(!ask(&world, "diff path=new").contains("STAGED"));
        assert_has!(
            ask(&world, "status"),
            "On branch main",
            "M  staged",
            " M unstaged",
            "?? \"new/é [1]\""
        );
    }
}

#[test]
fn a_repository_without_a_commit_has_a_diff_too() {
    let world = repository("echo ONE > a; git add a; echo TWO > b");
    assert_has!(ask(&world, "diff"), "+ONE", "+TWO");
    assert_has!(ask(&world, "log"), "no commit");
    assert_has!(
        ask_in(&World::new(), ".", "status").unwrap_err(),
        "not in a git repository"
    );
}

#[test]
fn history_is_read_by_commit_or_range_in_a_worktree_too() {
    let world = repository(
        "echo base > a; commit Base; git worktree add -qb topic ../topic; echo MAIN > m; commit Main
        cd ../topic; echo TOPIC >> a; commit Topic",
    );
    let ask = |words| ask_in(&world, "../topic", words).unwrap();
    assert!(
        ask("diff main...HEAD").contains("+TOPIC") && !ask("diff main...HEAD").contains("MAIN")
    );
    assert_has!(ask("diff main"), "+TOPIC", "-MAIN");
    assert_eq!(
        (
            ask("log").lines().count(),
            ask("log main..").lines().count()
        ),
        (2, 1)
    );
    assert_has!(ask("show"), "Author: Tester", "Topic", "+TOPIC");
    assert_eq!(
        (&*ask("show HEAD~1:a"), &*ask("diff")),
        ("base\n", "There is no difference.")
    );
    assert_has!(ask("blame path=a"), "(Tester) 1\tbase", "(Tester) 2\tTOPIC");
    assert_has!(ask("blame path=a max=30"), "`a:2`");
    assert!(!ask("blame path=a:2").contains("base"));
    assert_eq!(
        depute_git::branch(&world.root.join("topic")).as_deref(),
        Some("topic")
    );
}

#[test]
fn a_long_patch_starts_with_its_files() {
    let world = repository("seq 3000 > a; seq 3000 > z");
    let patch = ask(&world, "diff max=4000");
    assert!(
        patch.starts_with(
            "Files, with lines added and removed; ask for one by its `path`:\n3000\t0\ta\n3000\t0\tz\n"
        ) && patch.len() < 4200
    );
    sh(&world, "commit One; rm z");
    for (question, last) in [
        ("diff", "-3000"),
        ("show", "+3000"),
        ("show HEAD:z", "3000"),
    ] {
        let (mut path, mut numbers) = (Some("z".to_owned()), Vec::new());
        while let Some(next) = path {
            let page = ask(&world, &format!("{question} max=4000 path={next}"));
            path = page
                .split_once("give the path `")
                .and_then(|(_, rest)| Some(rest.split_once('`')?.0.to_owned()));
            numbers.extend(
                page.lines()
                    .filter(|line| line.parse::<i32>().is_ok())
                    .map(str::to_owned),
            );
        }
        assert_eq!(
            (numbers.len(), numbers.last().unwrap().as_str()),
            (3000, last),
            "{question}"
        );
    }
}

#[test]
fn a_diff_says_what_it_does_not_show() {
    let world = repository("echo a > undone; seq 50 > old; ln -s old link; commit One");
    assert_has!(ask(&world, "diff path=*.rs"), "knows no file");
    sh(&world, "echo b > undone; git add undone; echo a > undone");
    assert_has!(ask(&world, "diff"), "`undone`", "See them with `staged`");
    sh(
        &world,
        "git mv old new; echo more >> new; ln -sf ../elsewhere link; git init -q inner; touch inner/a",
    );
    assert_has!(ask(&world, "diff path=new"), "rename from old", "+more");
    assert_has!(ask(&world, "diff path=link"), "+../elsewhere");
    assert_has!(
        ask(&world, "diff path=new:120"),
        "Give the path `new` alone"
    );
    sh(&world, "echo LOG > log-12:30");
    assert_has!(ask(&world, "diff path=log-12:30"), "+LOG");
    assert_eq!(
        ask(&world, "diff staged path=log-12:30"),
        "There is no difference."
    );
    assert_has!(ask(&world, "diff"), "another repository is not shown");
}

#[test]
fn no_program_of_the_repository_runs_and_nothing_is_written() {
    let world = repository(
        "git init -q sub; (cd sub; echo a > a; commit Sub); echo a > a; echo a > b; commit One; echo b > a; commit Two
        signed=$(git cat-file commit HEAD | sed '/^committer/a gpgsig -----BEGIN PGP SIGNATURE-----')
        git update-ref HEAD $(echo \"$signed\" | git hash-object -t commit -w --stdin)
        echo c > a; echo c > new; echo c > sub/a; touch -d 2001-01-01 b",
    );
    let trap = world.write(
        "bin/git",
        format!("#!/bin/sh\necho \"$0 $*\" >> {}/ran\ncat\n", world.home),
    );
    std::fs::set_permissions(&trap, std::fs::Permissions::from_mode(0o755)).unwrap();
    let keys = "core.fsmonitor core.pager pager.diff pager.log diff.external diff.x.command diff.x.textconv filter.x.clean \
        filter.x.smudge filter.y.process gpg.program core.sshCommand core.alternateRefsCommand remote.origin.uploadpack";
    sh(
        &world,
        &format!(
            "for folder in . sub; do (cd $folder
                for key in {keys}; do git config $key {trap}; done
                git config log.showSignature true; git config diff.submodule diff; git config status.submoduleSummary true
                git config remote.origin.url .; git config remote.origin.promisor true
                printf '* diff=x filter=x\\nnew filter=y\\n' > .gitattributes; cp {trap} .git/hooks/post-index-change
            ) done
            git config --global filter.x.clean {trap}"
        ),
    );
    let path = format!(".:{}:/usr/bin:/bin", trap.parent().unwrap());
    let world = world
        .with_env("PATH", path)
        .with_env("GIT_EXTERNAL_DIFF", &trap);
    let state = || sh(&world, "find . -printf '%p %s %T@\\n' | sort");
    let before = state();
    for words in [
        "status",
        "diff",
        "diff staged",
        "diff HEAD~1",
        "diff HEAD~1..HEAD",
        "log",
        "show",
        "show HEAD:a",
        "blame HEAD path=a",
    ] {
        ask(&world, words);
    }
    ask_in(&world, ".", &format!("show {}", "1".repeat(40))).unwrap_err();
    assert_eq!((world.path("~/ran").exists(), state()), (false, before));

    sh(&world, "/usr/bin/git diff || true");
    assert!(world.path("~/ran").exists(), "the traps were never set");
}

#[test]
fn no_argument_is_an_option_or_leads_out_of_the_project() {
    let world = repository(
        "mkdir app; echo HIDDEN > HIDDEN; seq 20 > HIDDEN-moved; echo a > app/a; commit One
        git mv HIDDEN-moved app/moved; commit Move; echo HIDDEN >> HIDDEN; commit HIDDEN
        echo HIDDEN | tee -a HIDDEN HIDDEN-new; echo b > app/a; echo NEW > app/new; ln -s ../HIDDEN app/link
        echo link > app/.gitignore",
    );
    for words in [
        "status",
        "diff",
        "diff HEAD~2",
        "diff HEAD~2..HEAD",
        "log",
        "show",
        "show HEAD~1",
        "show HEAD~2",
        "blame path=moved",
        "diff path=:/",
        "diff path=link",
    ] {
        let text = ask_in(&world, "app", words).unwrap();
        assert!(
            !text.contains("HIDDEN") && !text.contains("app/"),
            "{words}: {text}"
        );
    }
    assert_has!(
        ask_in(&world, "app", "diff").unwrap(),
        "+++ b/a",
        "+++ b/new",
        "+NEW"
    );
    let (blob, tree) = (
        sh(&world, "git rev-parse HEAD:HIDDEN"),
        sh(&world, "git rev-parse HEAD:"),
    );
    let revisions = [
        "HEAD:HIDDEN",
        "HEAD:../HIDDEN",
        ":/HIDDEN",
        "HEAD^{tree}",
        blob.trim(),
        tree.trim(),
        "--output=x",
        "HEAD..--output=x",
    ];
    for command in ["show", "diff", "log", "blame path=a"] {
        for argument in revisions.iter().chain(&["path=..", "path=../HIDDEN"]) {
            ask_in(&world, "app", &format!("{command} {argument}")).unwrap_err();
        }
    }
    ask_in(&world, "app", "diff path=--output=x").unwrap();
    assert!(!world.path("app/x").exists());
}

#[test]
fn a_git_folder_that_leads_to_another_repository_is_refused() {
    for trick in [
        "echo 'gitdir: ../other/.git' > .git",
        "ln -s ../other/.git .git",
        "git init -q; echo ../../other/.git > .git/commondir",
    ] {
        let world = World::new();
        sh(
            &world,
            &format!("git init -q ../other; (cd ../other; echo a > a; commit Secret); {trick}"),
        );
        assert_has!(
            ask_in(&world, ".", "log").unwrap_err(),
            "another repository"
        );
    }
}

#[test]
fn a_filtered_files_plain_content_is_never_shown_as_a_change() {
    let world = repository(
        "git config filter.crypt.clean 'tr a-z n-za-m'; echo '*.vault filter=crypt' > .gitattributes
        echo plaintext > old.vault; echo one > open; commit One
        touch -d '1 hour ago' old.vault; echo plaintext > new.vault; echo two > open",
    );
    for words in [
        "diff",
        "diff HEAD",
        "diff path=old.vault",
        "diff path=new.vault",
        "blame path=old.vault",
        "show",
    ] {
        let said = ask_in(&world, ".", words).unwrap_or_else(|error| error);
        assert!(!said.contains("plaintext"), "{words}: {said}");
    }
    assert_has!(ask(&world, "diff"), "+two", "through a filter: 2");
}
