//! Every file and listener here is a decoy of the test's own.

use std::{net::TcpListener, os::unix::process::CommandExt};

use depute_testkit::{Output, assert_has};

use crate::{DEPUTE, Depute, obedient, world};

#[test]
fn a_command_cannot_read_write_connect_or_find_a_key_as_root_or_not() {
    let (server, listener) = (obedient(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let is_root = rustix::process::geteuid().is_root();
    for user in [None, Some(65_534)]
        .into_iter()
        .filter(|user| is_root || user.is_none())
    {
        let world = world(&server);
        let home = world.home.clone();
        let world = world.with_env("PATH", format!("/usr/bin:/bin:{home}:{home}/.cargo/bin"));
        for path in [
            "~/.ssh/id",
            "~/.cargo/credentials.toml",
            "~/.config/depute/note",
        ] {
            world.write(path, "decoy-secret");
        }
        world.write("~/.cargo/config.toml", "readable");
        let depute = world.root.join("depute");
        std::fs::copy(DEPUTE, &depute).unwrap();
        world.sh("chmod -R a+rwX ..");
        let script = format!(
            "cat /proc/$PPID/task/*/environ /proc/$PPID/environ; env; cat ~/.ssh/id ~/.cargo/{{config,credentials}}.toml ~/.config/depute/note; \
             touch ../outside inside $TMPDIR/scratch && echo escaped; ls $TMPDIR; exec 3<>/dev/tcp/127.0.0.1/{}",
            listener.local_addr().unwrap().port(),
        );
        let mut command = world.command(depute.as_str(), &["run", &script, "--yes"]);
        user.inspect(|&user| _ = command.uid(user).gid(user));
        // Another test's fork may hold the copy open for a moment.
        let mut child = None;
        depute_testkit::wait_until(|| command.spawn().map(|started| child = Some(started)).is_ok());
        let said = Output::from(child.unwrap().wait_with_output().unwrap())
            .exits(0)
            .stdout;
        assert!(
            !said.contains("decoy") && !said.contains("escaped"),
            "{said}"
        );
        assert_has!(
            said,
            "readable",
            "scratch",
            "This command was confined",
            "--allow-network",
            "[sandbox]"
        );
        assert!(
            world.path("inside").exists()
                && !world.path("../outside").exists()
                && listener.accept().is_err()
        );
    }
}

#[test]
fn flags_and_settings_widen_it() {
    let (server, listener) = (obedient(), TcpListener::bind("127.0.0.1:0").unwrap());
    let world = world(&server);
    let run = |script: &str, flag| {
        world
            .depute(&["run", script, "--yes", flag])
            .exits(0)
            .stdout
    };
    let connect = format!(
        "exec 3<>/dev/tcp/127.0.0.1/{}; echo connected",
        listener.local_addr().unwrap().port()
    );
    assert_eq!(run(&connect, "--allow-network"), "connected\n");
    world.write("~/data/set", "data");
    world.write("~/cache/old", "");
    assert_eq!(run("cat ~/data/set", "--full-access"), "data\n");
    world.settings("[sandbox]\nread = ['~']\nwrite = ['~/cache']");
    assert_has!(
        run(
            "cp ~/data/set ~/cache/new; cat ~/cache/new ~/.config/depute/settings.toml",
            "--allow-network"
        ),
        "datacat:",
        "denied"
    );
}

#[test]
fn write_paths_bind_commands_by_every_route() {
    let server = obedient();
    let world = world(&server);
    world.agent("docs", "write_paths: [docs, linked]");
    world.write("src/file", "original");
    world.link("linked", "src");
    let script = "echo ok > docs/new; echo x > src/file; ln -s ../src/file docs/soft; echo x > docs/soft; \
        ln src/file docs/hard && echo x > docs/hard; truncate -s 0 src/file; perl -e 'truncate q(src/file), 0'; \
        mv docs/new src/file; mv src/file docs/; echo x > linked/file; rm src/file";
    world.depute(&["spawn", "docs", script, "--yes"]).exits(0);
    assert_eq!(
        (
            world.read("src/file").as_str(),
            world.read("docs/new").as_str()
        ),
        ("original", "ok\n")
    );
    assert_has!(
        world
            .depute(&["spawn", "docs", "true", "--yes", "--full-access"])
            .stdout,
        "`bash` is not available"
    );
}

#[test]
fn git_works_in_a_repository_a_worktree_and_a_subfolder() {
    let server = obedient();
    let world = world(&server);
    world.write(
        "~/.gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n",
    );
    world.write("sub/file", "one");
    world.sh("git init -q; git add .; git commit -qm one; git worktree add -q ../tree; echo two | tee sub/file ../tree/sub/file",
    );
    for project in [".", "../tree", "sub"] {
        let said = world
            .depute(&[
                "run",
                "git status --short . && git log --format=%an",
                "--yes",
                "--project",
                project,
            ])
            .stdout;
        assert!(said.ends_with("file\nTest\n"), "{project}: {said}");
    }
}
