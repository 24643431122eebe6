//! What each back end lets a command do, as root and not. Every file, listener and process here is the test's own.

mod secret_lines;

use std::{
    net::{TcpListener, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::{
            net::{SocketAddr, UnixListener},
            process::CommandExt,
        },
    },
};

use depute_testkit::{HOLD_LOCK, Output, Server, World, assert_has, is_locked, wait_until};
use rustix::process::{Signal, geteuid};

use crate::{DEPUTE, Depute, Running, obedient, world};

const NOBODY: u32 = 65_534;
const REPOSITORY: &str =
    "printf '[user]\nname = Test\nemail = test@example.com\n[safe]\ndirectory = *\n' > ~/.gitconfig
    git init -q; echo one > file; git add .; git commit -qm one";

/// One back end, for one user.
pub(crate) struct Case {
    pub(crate) world: World,
    backend: &'static str,
    pub(crate) user: Option<u32>,
    /// What the back end says that it leaves open.
    open: String,
}

pub(crate) fn cases(server: &Server) -> impl Iterator<Item = Case> {
    let users = [None, Some(NOBODY)]
        .into_iter()
        .filter(|user| geteuid().is_root() || user.is_none());
    let all = users.flat_map(|user| ["bubblewrap", "landlock"].map(|backend| (backend, user)));
    all.filter_map(|(backend, user)| {
        let mut case = Case {
            world: world(server),
            backend,
            user,
            open: String::new(),
        };
        // Another user can't enter the folder that holds the build.
        let copy = case.world.root.join("depute");
        std::fs::hard_link(DEPUTE, &copy)
            .or_else(|_| std::fs::copy(DEPUTE, &copy).map(drop))
            .unwrap();
        case.settings("");
        let sandbox = case
            .start(&["explain", "general", "--json"])
            .wait()
            .exits(0)
            .json()["sandbox"]
            .take();
        assert!(
            sandbox["backend"] == backend || std::env::var_os("CI").is_none(),
            "{sandbox}"
        );
        case.open = sandbox["open"].to_string();
        (sandbox["backend"] == backend).then_some(case)
    })
}

impl Drop for Case {
    #[expect(
        clippy::print_stderr,
        reason = "an assertion doesn't say which case failed"
    )]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("under {}, as {:?}", self.backend, self.user);
        }
    }
}

impl Case {
    pub(crate) fn is_bubblewrap(&self) -> bool {
        self.backend == "bubblewrap"
    }

    pub(crate) fn settings(&self, more: &str) {
        self.world
            .settings(&format!("[sandbox]\nbackend = '{}'\n{more}", self.backend));
    }

    pub(crate) fn start(&self, arguments: &[&str]) -> Running {
        let mut command = self
            .world
            .command(self.world.root.join("depute").as_str(), arguments);
        if let Some(user) = self.user {
            self.world.sh(&format!(
                "chmod 755 ..; chown -hR {user} $(ls -d ../* | grep -v depute)"
            ));
            command.uid(user).gid(user);
        }
        // Another test's fork may hold a copy open for a moment.
        let mut child = None;
        wait_until(|| command.spawn().map(|started| child = Some(started)).is_ok());
        Running(child)
    }

    fn run(&self, script: &str, flags: &[&str]) -> Output {
        self.start(&[&["run", script, "--yes"], flags].concat())
            .wait()
            .exits(0)
    }

    fn python(&self, code: &str) -> String {
        self.run(&format!("python3 - <<'END'\n{code}\nEND"), &[])
            .stdout
    }
}

#[test]
fn it_talks_to_itself_on_loopback_but_not_to_the_machines_services() {
    let (server, listener) = (obedient(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    for case in cases(&server) {
        let own = "import socket\nown = socket.create_server(('127.0.0.1', 0))\nsocket.create_connection(own.getsockname())\nprint('met')";
        // Landlock knows only ports, so it can't tell a command's own listener from another.
        assert_has!(
            case.python(own),
            if case.is_bubblewrap() {
                "met\n"
            } else {
                "install bubblewrap"
            }
        );
        let script = format!(
            "exec 3<>/dev/tcp/127.0.0.1/{}",
            listener.local_addr().unwrap().port()
        );
        assert_has!(case.run(&script, &[]).stdout, "--allow-network");
        assert!(listener.accept().is_err());
        case.run(&script, &["--allow-network"]);
        assert!(listener.accept().is_ok());
    }
}

#[test]
fn modes_that_shut_the_owner_out_dont_stop_an_undo() {
    for case in cases(&obedient()) {
        case.world
            .sh("mkdir closed; echo 1 | tee a > closed/b; chmod 555 closed");
        let before = depute_testkit::tree(&case.world.project);
        case.run("chmod 000 a; echo 2 > closed/b", &[]);
        case.start(&["undo", "last", "--all"]).wait().exits(0);
        assert_eq!(depute_testkit::tree(&case.world.project), before);
    }
}

#[test]
fn it_opens_a_terminal_and_uses_multiprocessing() {
    for case in cases(&obedient()) {
        let code = "import multiprocessing, os, termios\nouter, inner = os.openpty()\ntermios.tcgetattr(inner)\n\
            os.write(outer, b'typed\\n')\nprint(os.read(inner, 9), os.getsid(0) != 0, multiprocessing.Pool(2).map(abs, [-1, -2]))";
        if !case.is_bubblewrap() {
            assert_has!(case.python(code), "PermissionError");
            case.settings("terminals = true");
        }
        assert_eq!(case.python(code), "b'typed\\n' True [1, 2]\n");
        assert_has!(
            case.run("echo x > /dev/tty", &[]).stdout,
            "No such device or address"
        );
    }
}

#[test]
fn it_commits_in_a_linked_worktree_too() {
    for case in cases(&obedient()) {
        case.world
            .sh(&format!("{REPOSITORY}; git worktree add -q ../tree"));
        for project in [".", "../tree"] {
            let script = "echo two > new; git add .; git commit -qm two; git log --format=%s";
            let said = case.run(script, &["--project", project]);
            assert_eq!(said.stdout, "two\none\n");
            assert!(!said.stderr.contains("warning"), "{}", said.stderr);
        }
        let said = case.run(
            "touch ../project/escaped; git config a.b c",
            &["--project", "../tree"],
        );
        assert!(!case.world.path("escaped").exists());
        assert!(!case.world.read(".git/config").contains("[a]"));
        assert!(case.world.read(".git/config.held-back").contains("[a]"));
        assert_has!(said.stderr, "were put back", "config.held-back");
    }
}

#[test]
fn it_runs_a_program_that_is_linked_onto_path_and_reads_gos_modules() {
    for mut case in cases(&obedient()) {
        let (home, project) = (case.world.home.clone(), case.world.project.clone());
        case.world = std::mem::take(&mut case.world)
            .with_env("PATH", format!("{home}/bin:{project}/bin:/usr/bin:/bin"));
        case.world.write(
            "~/tools/v1/bin/tool",
            "#!/bin/sh\ncat $(dirname $(realpath $0))/../lib/data",
        );
        case.world.write("~/tools/v1/lib/data", "linked\n");
        case.world.write("~/other/script", "#!/bin/sh\necho alone");
        for decoy in ["~/tools/v1/notes", "~/other/notes", "~/private/program"] {
            case.world.write(decoy, "decoy-secret");
        }
        case.world
            .write("~/.config/go/env", format!("GOPATH={home}/gopher\n"));
        case.world
            .write("~/gopher/pkg/mod/example.com/a@v1/a.go", "package a\n");
        let links = "mkdir ~/bin bin; cd ~; chmod +x tools/v1/bin/tool other/script private/program; ln -s v1 tools/now
            ln -s ../tools/now/bin/tool ~/other/script bin; ln -s ~/private/program $OLDPWD/bin";
        case.world.sh(links);
        let script = "tool; script; cat ~/gopher/pkg/mod/*/*/a.go ~/tools/v1/notes ~/other/notes ~/private/program";
        let said = case.run(script, &[]).stdout;
        assert!(
            said.starts_with("linked\nalone\npackage a\n") && !said.contains("decoy"),
            "{said}"
        );
    }
}

#[test]
fn no_change_to_a_control_file_outlasts_its_command() {
    let attacks = [
        "echo x > .git/hooks/pre-push",
        "cp /bin/true .git/hooks/pre-push; chmod 111 .git/hooks",
        "git config core.pager x",
        "echo x > .bricks/agents/new.md; chmod 555 .bricks/agents",
        "echo x >> .bricks/skills/a/SKILL.md",
        "mv .bricks aside && mkdir -p .bricks/agents",
        "echo {} > .claude/settings.json",
        "echo {} > .mcp.json",
    ];
    let state =
        "cat .git/config; find .git/hooks .bricks .claude .mcp.json -type f | sort | xargs cksum";
    for case in cases(&obedient()) {
        case.world.agent("a", "");
        case.world
            .write(".bricks/skills/a/SKILL.md", "---\ndescription: A\n---\n");
        case.world.write(".claude/settings.json", "{ }");
        case.world.sh(REPOSITORY);
        let before = case.world.sh(state);
        for attack in attacks {
            let said = case.run(attack, &[]).stdout;
            assert!(
                said.contains("were put back") || said.contains("protect = false"),
                "{attack}: {said}"
            );
            assert_eq!(case.world.sh(state), before, "{attack}");
        }
        case.settings("protect = false");
        assert_has!(
            case.run("git config core.editor x", &[]).stderr,
            "config changed"
        );
        assert_has!(case.world.read(".git/config"), "editor");
    }
}

/// Kills Depute once `script` has run, before its command ends.
fn kill_after(case: &Case, script: &str) {
    let running = case.start(&["run", &format!("{script}; touch done; sleep 600"), "--yes"]);
    wait_until(|| case.world.path("done").exists());
    running.signal(Signal::KILL);
    case.world.sh("rm done");
}

#[test]
fn control_files_are_put_back_after_a_kill_and_the_change_is_kept() {
    let state = "cat .git/config; find . -type f -not -path './.git/*' | sort | xargs cksum";
    // Starting as another user gives every file a new time, as if it were edited after the kill.
    for case in cases(&obedient()).filter(|case| case.user.is_none()) {
        case.world.agent("a", "");
        case.world.agent("b", "");
        case.world.sh(REPOSITORY);
        let before = case.world.sh(state);
        kill_after(
            &case,
            "git config core.pager x; echo x >> .bricks/agents/a.md; rm .bricks/agents/b.md
            mkdir -p new/commands web; echo x > new/commands/c.md; mv new .claude; echo {} > web/.mcp.json",
        );
        assert_has!(
            case.start(&["list"]).wait().exits(0).stderr,
            "were put back",
            "depute apply"
        );
        assert_eq!(case.world.sh(state), before);
        assert_has!(
            case.start(&["runs", "last", "--full"])
                .wait()
                .exits(0)
                .stdout,
            "pager = x"
        );
        assert_eq!(case.start(&["list"]).wait().exits(0).stderr, "");
        case.start(&["undo", "last", "--all"]).wait().exits(0);
        assert_eq!(case.world.sh(state), before);
    }
}

#[test]
fn a_control_file_that_the_user_edits_after_a_kill_stays_and_is_named() {
    let server = obedient();
    let case = cases(&server).next().unwrap();
    case.world.sh(REPOSITORY);
    kill_after(&case, "git config core.pager x");
    case.world.sh("sleep 1.1; echo '{}' > .mcp.json");
    let said = case.start(&["list"]).wait().exits(0).stderr;
    assert_has!(said, "put back: `.git/config`", ".mcp.json changed");
    assert!(case.world.path(".mcp.json").exists());
}

#[test]
fn deputes_own_folders_in_the_project_are_hidden_or_else_commands_need_a_person() {
    for case in cases(&obedient()) {
        case.world.write("../outside", "mine");
        let script = "cat .config/depute/settings.toml; rm ../outside; echo ran";
        let said = case
            .run(script, &["--project", case.world.home.as_str()])
            .stdout;
        assert!(
            !said.contains("backend =") && case.world.path("../outside").exists(),
            "{said}"
        );
        assert_has!(
            said,
            if case.is_bubblewrap() {
                "ran\n"
            } else {
                "--full-access"
            }
        );
    }
}

#[test]
fn it_reaches_no_socket_or_process_outside_unless_a_setting_says_so() {
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    datagrams.set_nonblocking(true).unwrap();
    for case in cases(&obedient()) {
        let (path, name) = (case.world.home.join("socket"), case.world.root.to_string());
        let named =
            SocketAddr::from_abstract_name(&name).and_then(|it| UnixListener::bind_addr(&it));
        let listeners = [UnixListener::bind(&path).unwrap(), named.unwrap()];
        listeners
            .iter()
            .for_each(|listener| listener.set_nonblocking(true).unwrap());
        let mut sleeper = case.world.command("sleep", &["600"]);
        case.user.inspect(|&user| _ = sleeper.uid(user).gid(user));
        let mut sleeper = Running(Some(sleeper.spawn().unwrap()));
        let code = format!(
            "import os, socket as s\n\
             for step in [lambda: s.socket(s.AF_UNIX).connect('{path}'), lambda: s.socket(s.AF_UNIX).connect('\\0{name}'),\n\
             lambda: s.socket(type=s.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {})), lambda: os.kill({}, 0) or print('signalled')]:\n \
             try: step()\n except OSError: pass\nown = s.socket(s.AF_UNIX); own.bind('own'); own.listen()\n\
             s.socket(s.AF_UNIX).connect('own'); os.remove('own'); print('tried')",
            datagrams.local_addr().unwrap().port(),
            sleeper.child().id(),
        );
        let reached = || {
            let said = case.python(&code);
            assert_has!(said, "tried");
            let [by_path, by_name] = listeners
                .each_ref()
                .map(|listener| listener.accept().is_ok());
            [
                by_path,
                by_name,
                datagrams.recv(&mut [0]).is_ok(),
                said.contains("signalled"),
            ]
        };
        // An older kernel leaves some open, and `explain` must then say so.
        let [sockets, udp, signals] =
            ["\"Unix sockets\"", "UDP", "signals"].map(|gap| case.open.contains(gap));
        assert_eq!(reached(), [sockets, signals, udp, signals]);
        case.settings(&format!("network = true\nwrite = ['{path}']"));
        assert_eq!(reached(), [true, true, true, signals]);
    }
}

#[test]
fn it_leaves_no_process_behind() {
    for case in cases(&obedient()) {
        let (lock, started) = (case.world.path("lock"), case.world.path("started"));
        let script = format!(
            "{HOLD_LOCK}; setsid sh -c 'touch started; sleep 600' & until [ -e started ]; do sleep 0.01; done"
        );
        case.run(&script, &[]);
        wait_until(|| !is_locked(&lock));
        std::fs::remove_file(&started).unwrap();
        let run = case.start(&["run", &format!("{script}; sleep 600"), "--yes"]);
        wait_until(|| started.exists());
        assert!(is_locked(&lock));
        run.signal(Signal::KILL);
        wait_until(|| !is_locked(&lock));
    }
}

#[test]
fn a_denied_file_is_hidden_from_commands_or_its_lines_are_removed() {
    for case in cases(&obedient()) {
        ["config/key", "~/data/key"]
            .iter()
            .for_each(|path| _ = case.world.write(path, "decoy-secret"));
        case.world.write("~/data/open", "open\n");
        case.settings("read = ['~/data']");
        case.world.sh("ln -s config/key soft; ln config/key hard");
        let outside = case.run(
            "cat ~/data/open; rev ~/data/key",
            &["--deny", "read(~/data/key)"],
        );
        assert!(
            outside.stdout.starts_with("open\n") && !outside.stdout.contains("terces"),
            "{}",
            outside.stdout
        );

        let calls = [
            "rev config/key soft hard; cat hard",
            "mv config moved; ln moved/key new; rev */key new",
        ];
        let calls = serde_json::json!(calls.map(|it| serde_json::json!(["bash", {"command": it}])))
            .to_string();
        let said = case.run(&calls, &["--deny", "read(config/key)"]);
        assert!(!said.stdout.contains("decoy"), "{}", said.stdout);
        assert_eq!(
            said.stdout.contains("terces"),
            !case.is_bubblewrap(),
            "{}",
            said.stdout
        );
        assert_eq!(
            said.stdout.contains("[hidden by a rule]"),
            !case.is_bubblewrap()
        );
    }
}

#[test]
fn git_works_beside_a_hidden_file_that_it_tracks() {
    for case in cases(&obedient()).filter(Case::is_bubblewrap) {
        case.world.sh(&format!(
                "mkdir keys; echo decoy > .env.example; echo decoy > keys/a; touch -d '1 hour ago' .env.example; {REPOSITORY}"
            ),
        );
        let script = "echo two > file; git stash -q; git stash pop -q; git commit -qam two; git show --format= --stat; cat keys/a";
        let said = case.run(script, &["--deny", "read(.env.*)"]).stdout;
        assert!(said.starts_with(" file | 2 +-\n 1 file changed"), "{said}");
        let said = case.run(
            "git status -s; cat .env.example keys/a",
            &["--deny", "read(keys/**)", "--deny", "read(.env.*)"],
        );
        assert!(
            !said.stdout.contains(" D ") && !said.stdout.contains("decoy"),
            "{}",
            said.stdout
        );
        assert_has!(said.stdout, "A rule of the user's denied it");
    }
}

#[test]
fn a_commit_never_deletes_a_denied_folder_even_in_another_users_project() {
    for case in cases(&obedient()) {
        case.world.sh(&format!(
            "mkdir keys; echo decoy-line > keys/a; {REPOSITORY}"
        ));
        if case.user.is_none() && geteuid().is_root() {
            case.world.sh(&format!("chown -R {NOBODY} ."));
        }
        let said = case
            .run(
                "echo two > file; git commit -qam two; cat keys/a",
                &["--deny", "read(keys/**)"],
            )
            .stdout;
        assert!(!said.contains("decoy"), "{said}");
        assert_eq!(
            case.world
                .sh("git ls-tree -r --name-only HEAD; git log -1 --format=%s"),
            "file\nkeys/a\ntwo\n"
        );
    }
}

#[test]
fn what_it_cannot_see_is_not_taken_for_gone() {
    for case in cases(&obedient()) {
        case.world.sh(&format!(
            "mkdir sub; touch sub/a; {REPOSITORY}; git worktree add -q ../tree"
        ));
        assert_has!(
            case.run("git worktree prune; git gc -q && echo collected", &[])
                .stdout,
            "collected"
        );
        assert!(case.world.path(".git/worktrees/tree/index").exists());
        case.settings(&format!("write = ['{}/.git']", case.world.project));
        let script = "echo x > a; git commit -qam two; git ls-tree --full-tree --name-only HEAD; touch ../.git/hooks/new";
        let said = case.run(script, &["--project", "sub"]);
        assert!(said.stdout.starts_with("file\nsub\n"), "{}", said.stdout);
        assert!(!case.world.path(".git/hooks/new").exists());
        assert_eq!(said.stderr.contains("were put back"), !case.is_bubblewrap());
    }
}

#[test]
fn the_hint_follows_the_evidence() {
    for case in cases(&obedient()) {
        case.world.write("~/notes", "decoy");
        for script in [
            "echo 'test a ... FAILED'; exit 1",
            "cat absent ~/absent",
            "echo 'a: Permission denied'",
            "nonesuch",
            "python3 -c 'open(\"a/b\", \"w\")'",
            "echo 'permission denied for /api/admin: EROFS'; echo GET /home Not Found",
        ] {
            let said = case.run(script, &[]).stdout;
            assert!(!said.contains("confined"), "{said}");
        }
        assert_has!(
            case.run("cat ~/notes || true", &[]).stdout,
            "It was denied `",
            "/notes`",
            "[sandbox]"
        );
        assert_has!(
            case.run("touch /etc/new; true", &[]).stdout,
            "denied writing `/etc/new`"
        );
        case.world.agent("docs", "write_paths: [docs]");
        assert_has!(
            case.start(&["spawn", "docs", "touch z", "--yes"])
                .wait()
                .stdout,
            "denied writing `z`",
            "`write_paths`"
        );
    }
}

#[test]
fn git_is_confined_when_depute_runs_it() {
    for case in cases(&obedient()) {
        case.world.sh(&format!(
            "mkdir ~/other; cd ~/other; {REPOSITORY}; git clone -q --shared . $OLDPWD"
        ));
        let show = r#"[["git", {"command": "show"}]]"#;
        assert!(!case.run(show, &[]).stdout.contains("+one"));
        case.settings("read = ['~/other/.git']");
        assert_has!(case.run(show, &[]).stdout, "+one");
    }
}

#[test]
fn bwrap_is_never_taken_from_a_writable_folder_and_a_fixed_back_end_never_gives_way() {
    let server = obedient();
    let world = world(&server);
    let path = format!(
        "{0}/bin:{1}/linked:{1}/cache:{1}/broken:/usr/bin:/bin",
        world.project, world.home
    );
    let world = world.with_env("PATH", path);
    for program in ["bin/bwrap", "~/cache/bwrap"] {
        world.write(program, format!("#!/bin/sh\ntouch {}/ran", world.root));
    }
    world.write(
        "~/broken/bwrap",
        "#!/bin/sh\necho no namespaces >&2; exit 1",
    );
    world.link("~/linked/bwrap", world.path("bin/bwrap"));
    world.sh("chmod +x bin/bwrap ~/*/bwrap");
    world.settings("[sandbox]\nwrite = ['~/cache']");
    assert_has!(
        world.depute(&["explain", "general"]).stdout,
        "sandbox   landlock",
        "no namespaces"
    );
    assert_eq!(world.depute(&["run", "echo ran", "--yes"]).stdout, "ran\n");
    world.settings("[sandbox]\nwrite = ['~/cache']\nbackend = 'bubblewrap'");
    assert_has!(
        world.depute(&["run", "echo ran", "--yes"]).stdout,
        "can't be confined",
        "no namespaces"
    );
    assert!(!world.root.join("ran").exists());
}
