//! One table of cases for every back end that this system has. Each file, listener and terminal is the test's own.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::{
    io::{BufRead, BufReader},
    net::{TcpListener, UdpSocket},
    os::unix::net::UnixListener,
    process::{Child, Command, Stdio},
};

use depute_confine::{Backend, Confiner, Reach, Unavailable};
use depute_testkit::{World, assert_has};

const BACKENDS: &[Backend] = if cfg!(target_os = "macos") {
    &[Backend::Seatbelt]
} else {
    &[Backend::Bubblewrap, Backend::Landlock]
};
const PATH: &str = "/usr/bin:/bin";

struct Case {
    confiner: Confiner,
    world: World,
    /// The system to read, and the project to write.
    reach: Reach,
}

/// A fresh case for each back end that works here. In CI, every one must work.
fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for &backend in BACKENDS {
        let confiner = match Confiner::find(Some(backend), PATH, &Reach::default()) {
            Ok(confiner) => confiner,
            Err(error) => {
                assert!(std::env::var_os("CI").is_none(), "{error}");
                continue;
            }
        };
        let world = World::new();
        let mut reach = Reach::default();
        reach.allow_system();
        reach.allow_writing(&world.project);
        cases.push(Case {
            confiner,
            world,
            reach,
        });
    }
    cases
}

impl Case {
    /// What the script prints. Its errors are left out.
    fn run(&self, script: &str) -> String {
        let mut command = Command::new("/bin/bash");
        command
            .args(["-c", script])
            .current_dir(&self.world.project);
        command
            .env("PATH", PATH)
            .env("HOME", &self.world.home)
            .env("LD_NOTE", "for the command");
        let start = |mut wrapper: Command| {
            wrapper
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
        };
        let (child, _tether) = self.confiner.spawn(&command, &self.reach, start).unwrap();
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    }

    /// Whether these lines of Python run to their end.
    fn python_succeeds(&self, code: &str) -> bool {
        let script = format!(
            "python3 - <<'END'\nimport os, socket as s\nprint('tried')\n{code}\nprint('did')\nEND"
        );
        let output = self.run(&script);
        assert_has!(output, "tried");
        output.contains("did")
    }
}

#[test]
fn a_process_works_in_the_project_and_nowhere_else() {
    for case in cases() {
        case.world.write("~/notes", "decoy");
        let output = case.run(
            "echo one > a; mkdir b; mv a b; cat b/a ~/notes; echo x > ~/notes; echo x > ../new",
        );
        assert_eq!(output, "one\n");
        assert_eq!(case.world.read("~/notes"), "decoy");
        assert!(!case.world.root.join("new").exists());
    }
}

#[test]
fn a_process_gets_the_variables_that_were_set_and_no_others() {
    for case in cases() {
        assert_eq!(
            case.run("echo $LD_NOTE/$CARGO_PKG_NAME"),
            "for the command/\n"
        );
    }
}

#[test]
fn a_hidden_file_in_a_readable_folder_stays_unread() {
    for mut case in cases() {
        case.world.write("~/data/open", "open\n");
        let key = case.world.write("~/data/key", "decoy\n");
        case.reach.allow_reading(case.world.home.join("data"));
        case.reach.hide(&key);
        assert!(!case.confiner.exposes(&case.reach, &key));
        assert_eq!(case.run("cat ~/data/*"), "open\n");
    }
}

#[test]
fn a_part_of_the_project_is_closed_exactly_where_the_back_end_says_so() {
    for mut case in cases() {
        let hook = case.world.write("git/hooks/a", "old\n");
        let key = case.world.write("config/key", "decoy\n");
        case.reach.protect(&hook);
        case.reach.hide(&key);
        let output = case.run("echo new > git/hooks/a; mv git aside; mv config moved; cat */key");
        let is_closed = case.confiner.abilities().closes_parts;
        assert_eq!(
            std::fs::read(&hook).is_ok_and(|bytes| bytes == b"old\n"),
            is_closed
        );
        assert_eq!(output.is_empty(), is_closed);
        assert_eq!(case.confiner.exposes(&case.reach, &key), !is_closed);
    }
}

#[test]
fn no_kind_of_socket_reaches_the_machine_until_the_network_is_allowed() {
    const MULTIPATH_TCP: u32 = 262;
    for mut case in cases() {
        let streams = TcpListener::bind("127.0.0.1:0").unwrap();
        let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
        streams.set_nonblocking(true).unwrap();
        datagrams.set_nonblocking(true).unwrap();
        let tcp = streams.local_addr().unwrap().port();
        let udp = datagrams.local_addr().unwrap().port();
        let connect = |protocol| {
            format!("s.socket(s.AF_INET, s.SOCK_STREAM, {protocol}).connect(('127.0.0.1', {tcp}))")
        };
        let send = format!("s.socket(type=s.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))");
        let fast_open = format!("s.socket().sendto(b'x', s.MSG_FASTOPEN, ('127.0.0.1', {tcp}))");

        for code in [&connect(0), &connect(MULTIPATH_TCP), &send, &fast_open] {
            case.python_succeeds(code);
            assert!(streams.accept().is_err(), "{code}");
            assert!(datagrams.recv(&mut [0]).is_err(), "{code}");
        }
        case.reach.allow_network();
        assert!(case.python_succeeds(&connect(0)));
        assert!(case.python_succeeds(&send));
        assert!(streams.accept().is_ok());
        assert!(datagrams.recv(&mut [0]).is_ok());
    }
}

#[test]
fn a_process_has_a_loopback_of_its_own_exactly_where_the_back_end_says_so() {
    for case in cases() {
        let meet =
            "own = s.create_server(('127.0.0.1', 0))\ns.create_connection(own.getsockname())";
        assert_eq!(
            case.python_succeeds(meet),
            case.confiner.abilities().own_loopback
        );
    }
}

#[test]
fn a_unix_socket_outside_is_reached_only_once_it_is_allowed() {
    for mut case in cases() {
        let path = case.world.home.join("socket");
        let _listener = UnixListener::bind(&path).unwrap();
        let connect = format!("s.socket(s.AF_UNIX).connect('{path}')");
        assert!(!case.python_succeeds(&connect));
        case.reach.allow_writing(&path);
        assert!(case.python_succeeds(&connect));
    }
}

/// Starts a process that holds a pseudo-terminal until its input closes. Returns it with the terminal's path.
fn open_a_terminal() -> (Child, String) {
    let code = "import os\nprint(os.ttyname(os.openpty()[1]), flush=True)\nos.read(0, 1)";
    let mut holder = Command::new("python3")
        .args(["-c", code])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
    let path = lines.next().unwrap().unwrap();
    (holder, path)
}

#[test]
fn another_terminal_is_out_of_reach() {
    let (mut holder, path) = open_a_terminal();
    for case in cases() {
        assert!(!case.python_succeeds(&format!("os.open('{path}', os.O_RDONLY | os.O_NOCTTY)")));
    }
    drop(holder.stdin.take());
    holder.wait().unwrap();
}

#[test]
fn a_new_terminal_takes_an_ability_or_a_right() {
    for mut case in cases() {
        assert_eq!(
            case.python_succeeds("os.openpty()"),
            case.confiner.abilities().own_terminals
        );
        case.reach.allow_terminals();
        assert!(case.python_succeeds("os.openpty()"));
    }
}

#[test]
fn a_back_end_of_another_system_is_refused_by_name() {
    let foreign = if cfg!(target_os = "macos") {
        Backend::Landlock
    } else {
        Backend::Seatbelt
    };
    let refusal = Confiner::find(Some(foreign), PATH, &Reach::default()).unwrap_err();
    assert_has!(refusal.to_string(), "is a part of");
}

/// Finds a script in the place of `bwrap`, which refuses `unknown_option` and passes any other probe.
fn find_bubblewrap_without(unknown_option: &str) -> Result<Confiner, Unavailable> {
    let world = World::new();
    let script = format!(
        r#"#!/bin/sh
        case " $* " in
            *" {unknown_option} "*) echo "bwrap: Unknown option {unknown_option}" >&2; exit 1 ;;
            *) echo confined ;;
        esac"#
    );
    world.write("script", script);
    // Another process makes the program, so that no thread of ours has it open for writing.
    world.sh("cp script bwrap; chmod +x bwrap");
    Confiner::find(
        Some(Backend::Bubblewrap),
        world.project.as_str(),
        &Reach::default(),
    )
}

#[test]
fn a_bubblewrap_that_cannot_hide_a_folder_is_refused() {
    let refusal = find_bubblewrap_without("--perms").unwrap_err();
    assert_has!(refusal.to_string(), "Unknown option --perms");
}

#[test]
fn a_bubblewrap_without_overlays_is_accepted() {
    find_bubblewrap_without("--overlay").unwrap();
}
