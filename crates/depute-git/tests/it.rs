#![allow(missing_docs, clippy::unwrap_used)]

use std::os::unix::fs::PermissionsExt;

use depute_git::{Command, Query, Repository};
use depute_sandbox::Sandbox;
use depute_testkit::{Output, World, assert_has};

/// Runs a script in the project, in which `commit` commits everything.
fn sh(world: &World, script: &str) -> String {
    let commit = "commit() { git add -A; git -c user.name=Tester -c user.email=t@example.com commit -qm \"$1\"; }";
    let script = format!("{commit}\n{script}");
    let output = world.command("sh", &["-ec", &script]).output().unwrap();
    Output::from(output).exits(0).stdout
}

fn repository(script: &str) -> World {
    let world = World::new();
    sh(&world, &format!("git init -qb main\n{script}"));
    world
}

/// Queries the project at `folder`. `words` is a command, and then any of `REVISION`, `path=PATH`, `staged` and `max=BYTES`.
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
    let sandbox = Sandbox::new(world.path(folder)).unwrap().deny("private");
    Repository::open(&sandbox, world.environment())
        .and_then(|repository| repository.read(&query, &|| false))
        .map_err(|error| error.to_string())
}

fn ask(world: &World, words: &str) -> String {
    ask_in(world, ".", words).unwrap()
}

/// The same uncommitted work in each format of repository.
fn with_uncommitted_work() -> [World; 3] {
    let formats = [
        "",
        "rm -rf .git; git init -qb main --object-format=sha256",
        "git config core.splitIndex true",
    ];
    formats.map(|format| {
        repository(&format!(
            "{format}
            echo a > staged; echo a > unstaged; echo a > gone; echo '*.log' > .gitignore; commit One
            echo STAGED > staged; git add staged; echo UNSTAGED > unstaged; rm gone; touch empty
            mkdir new private; echo NEW > 'new/é [1]'; echo HIDDEN | tee a.log private/key a.mine ~/secret
            ln -s ~/secret link; mkdir -p ~/.config/git; echo '*.mine' > ~/.config/git/ignore; git init -q inner"
        ))
    })
}

#[test]
fn a_plain_diff_is_everything_uncommitted() {
    for world in with_uncommitted_work() {
        let all = ask(&world, "diff");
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
        assert!(!all.contains("HIDDEN"), "{all}");
    }
}

#[test]
fn a_staged_diff_has_only_what_is_staged() {
    for world in with_uncommitted_work() {
        let staged = ask(&world, "diff staged");
        assert_has!(staged, "+STAGED");
        assert!(!staged.contains("UNSTAGED"), "{staged}");
    }
}

#[test]
fn a_diff_keeps_to_its_path() {
    for world in with_uncommitted_work() {
        assert!(!ask(&world, "diff path=new").contains("STAGED"));
    }
}

#[test]
fn the_status_has_the_branch_and_each_uncommitted_file() {
    for world in with_uncommitted_work() {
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
}

#[test]
fn a_repository_without_a_commit_has_no_log() {
    assert_has!(
        ask(&repository("echo ONE > a; git add a"), "log"),
        "no commit"
    );
}

#[test]
fn a_folder_without_a_repository_is_refused() {
    assert_has!(
        ask_in(&World::new(), ".", "status").unwrap_err(),
        "not in a git repository"
    );
}

/// A repository whose branch `topic` has diverged from `main`, in the worktree `../topic`.
fn with_worktree() -> World {
    repository(
        "echo base > a; commit Base; git worktree add -qb topic ../topic; echo MAIN > m; commit Main
        cd ../topic; echo TOPIC >> a; commit Topic",
    )
}

fn ask_worktree(world: &World, words: &str) -> String {
    ask_in(world, "../topic", words).unwrap()
}

#[test]
fn a_diff_takes_a_commit_or_a_range() {
    let world = with_worktree();
    let since_fork = ask_worktree(&world, "diff main...HEAD");
    assert_has!(since_fork, "+TOPIC");
    assert!(!since_fork.contains("MAIN"), "{since_fork}");
    assert_has!(ask_worktree(&world, "diff main"), "+TOPIC", "-MAIN");
    assert_eq!(ask_worktree(&world, "diff"), "There is no difference.");
}

#[test]
fn a_log_takes_a_range() {
    let world = with_worktree();
    assert_eq!(ask_worktree(&world, "log").lines().count(), 2);
    assert_eq!(ask_worktree(&world, "log main..").lines().count(), 1);
}

#[test]
fn show_gives_a_commit_or_a_file_of_one() {
    let world = with_worktree();
    assert_has!(
        ask_worktree(&world, "show"),
        "Author: Tester",
        "Topic",
        "+TOPIC"
    );
    assert_eq!(ask_worktree(&world, "show HEAD~1:a"), "base\n");
}

#[test]
fn a_blame_names_each_lines_author() {
    assert_has!(
        ask_worktree(&with_worktree(), "blame path=a"),
        "(Tester) 1\tbase",
        "(Tester) 2\tTOPIC"
    );
}

#[test]
fn a_long_blame_comes_in_pages() {
    let world = with_worktree();
    assert_has!(ask_worktree(&world, "blame path=a max=30"), "`a:2`");
    assert!(!ask_worktree(&world, "blame path=a:2").contains("base"));
}

#[test]
fn a_worktree_has_its_own_branch() {
    let world = with_worktree();
    assert_eq!(
        depute_git::branch(&world.root.join("topic")).as_deref(),
        Some("topic")
    );
}

#[test]
fn the_branch_is_found_where_refs_are_in_tables() {
    for hash in ["sha1", "sha256"] {
        // The system's own git may be too old, beside a newer one on the developer's `PATH`.
        let world = World::new().with_env("PATH", std::env::var("PATH").unwrap());
        let init = format!("git init -qb main --ref-format=reftable --object-format={hash}");
        if !world
            .command("sh", &["-c", &init])
            .output()
            .unwrap()
            .status
            .success()
        {
            assert!(
                std::env::var_os("CI").is_none(),
                "this needs git 2.45 or later"
            );
            return;
        }
        for (step, branch) in [
            ("touch a; commit One", Some("main")),
            (
                "git checkout -qb topic/with-a-long-name",
                Some("topic/with-a-long-name"),
            ),
            // This name sorts before `HEAD`, and the last table then says nothing of that.
            (
                "git update-ref AUTO_MERGE HEAD; git pack-refs; git branch other",
                Some("topic/with-a-long-name"),
            ),
            ("git checkout -q --detach", None),
        ] {
            sh(&world, step);
            assert_eq!(
                depute_git::branch(&world.project).as_deref(),
                branch,
                "{hash}: {step}"
            );
        }
    }
}

#[test]
fn a_long_patch_starts_with_its_files() {
    let patch = ask(&repository("seq 3000 > a; seq 3000 > z"), "diff max=4000");
    let contents =
        "Files, with lines added and removed; ask for one by its `path`:\n3000\t0\ta\n3000\t0\tz\n";
    assert!(patch.starts_with(contents), "{patch}");
    assert!(patch.len() < 4200);
}

/// The path by which a page says to ask for the next one.
fn next_page_of(page: &str) -> Option<String> {
    let (_, rest) = page.split_once("give the path `")?;
    Some(rest.split_once('`')?.0.to_owned())
}

#[test]
fn the_pages_of_a_long_answer_have_each_line_once() {
    let world = repository("seq 3000 > a; seq 3000 > z; commit One; rm z");
    for (question, last) in [
        ("diff", "-3000"),
        ("show", "+3000"),
        ("show HEAD:z", "3000"),
    ] {
        let mut next_page = Some("z".to_owned());
        let mut numbers = Vec::new();
        while let Some(path) = next_page {
            let page = ask(&world, &format!("{question} max=4000 path={path}"));
            next_page = next_page_of(&page);
            let lines = page.lines().filter(|line| line.parse::<i32>().is_ok());
            numbers.extend(lines.map(str::to_owned));
        }
        assert_eq!(numbers.len(), 3000, "{question}");
        assert_eq!(numbers.last().unwrap(), last, "{question}");
    }
}

/// A repository with two files and a link, in which `script` has run since the commit.
fn changed_by(script: &str) -> World {
    repository(&format!(
        "echo a > undone; seq 50 > old; ln -s old link; commit One; {script}"
    ))
}

#[test]
fn a_diff_says_when_git_knows_no_file_at_its_path() {
    assert_has!(ask(&changed_by("true"), "diff path=*.rs"), "knows no file");
}

#[test]
fn a_diff_names_what_is_staged_but_undone_in_the_working_tree() {
    let world = changed_by("echo b > undone; git add undone; echo a > undone");
    assert_has!(ask(&world, "diff"), "`undone`", "See them with `staged`");
}

#[test]
fn a_diff_of_a_renamed_file_has_its_old_name() {
    let world = changed_by("git mv old new; echo more >> new");
    assert_has!(ask(&world, "diff path=new"), "rename from old", "+more");
}

#[test]
fn a_diff_of_a_link_does_not_follow_it() {
    assert_has!(
        ask(&changed_by("ln -sf ../elsewhere link"), "diff path=link"),
        "+../elsewhere"
    );
}

#[test]
fn a_page_beyond_the_end_says_how_to_ask_again() {
    let world = changed_by("git mv old new; echo more >> new");
    assert_has!(
        ask(&world, "diff path=new:120"),
        "Give the path `new` alone"
    );
}

#[test]
fn a_name_that_ends_like_a_line_number_is_taken_as_it_is() {
    let world = changed_by("echo LOG > log-12:30");
    assert_has!(ask(&world, "diff path=log-12:30"), "+LOG");
    assert_eq!(
        ask(&world, "diff staged path=log-12:30"),
        "There is no difference."
    );
}

#[test]
fn a_diff_says_that_it_leaves_out_an_inner_repository() {
    let world = changed_by("git init -q inner; touch inner/a");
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
    assert!(!world.path("~/ran").exists());
    assert_eq!(state(), before);

    sh(&world, "/usr/bin/git diff || true");
    assert!(world.path("~/ran").exists(), "the traps were never set");
}

/// A repository whose subfolder `app` is the project. All that lies outside it says `HIDDEN`.
fn with_subfolder() -> World {
    repository(
        "mkdir app; echo HIDDEN > HIDDEN; seq 20 > HIDDEN-moved; echo a > app/a; commit One
        git mv HIDDEN-moved app/moved; commit Move; echo HIDDEN >> HIDDEN; commit HIDDEN
        echo HIDDEN | tee -a HIDDEN HIDDEN-new; echo b > app/a; echo NEW > app/new; ln -s ../HIDDEN app/link
        echo link > app/.gitignore",
    )
}

#[test]
fn nothing_outside_the_project_is_shown() {
    let world = with_subfolder();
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
}

#[test]
fn a_subfolders_diff_has_paths_from_that_subfolder() {
    assert_has!(
        ask_in(&with_subfolder(), "app", "diff").unwrap(),
        "+++ b/a",
        "+++ b/new",
        "+NEW"
    );
}

#[test]
fn no_argument_is_an_option_or_leads_out_of_the_project() {
    let world = with_subfolder();
    let blob = sh(&world, "git rev-parse HEAD:HIDDEN");
    let tree = sh(&world, "git rev-parse HEAD:");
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

#[test]
fn an_empty_xdg_config_home_leaves_the_users_ignore_rules_in_force() {
    let script = "echo > a; commit first; echo > b.mine; echo > other
        mkdir -p ~/.config/git; echo '*.mine' > ~/.config/git/ignore";
    let world = repository(script).with_env("XDG_CONFIG_HOME", "");
    let status = ask(&world, "status");
    assert_has!(status, "other");
    assert!(!status.contains("b.mine"), "{status}");
}
