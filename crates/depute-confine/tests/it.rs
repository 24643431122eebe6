//! One table of cases for every back end that this system has. Each file, listener and terminal is the test's own.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::{
    net::{TcpListener, UdpSocket},
    os::unix::net::UnixListener,
    process::{Command, Stdio},
};

use depute_confine::{Backend, Confiner, Reach};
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

fn cases() -> impl Iterator<Item = Case> {
    BACKENDS.iter().filter_map(|&backend| {
        let found = Confiner::find(Some(backend), PATH, &Reach::default());
        assert!(
            found.is_ok() || std::env::var_os("CI").is_none(),
            "{found:?}"
        );
        let world = World::new();
        let mut reach = Reach::default();
        reach.allow_system();
        reach.allow_writing(&world.project);
        Some(Case {
            confiner: found.ok()?,
            world,
            reach,
        })
    })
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
        let start = |mut it: Command| {
            it.stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
        };
        let (child, _tether) = self.confiner.spawn(&command, &self.reach, start).unwrap();
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    }

    /// Whether these lines of Python run to their end.
    fn can(&self, code: &str) -> bool {
        let script = format!(
            "python3 - <<'END'\nimport os, socket as s\nprint('tried')\n{code}\nprint('did')\nEND"
        );
        let said = self.run(&script);
        assert_has!(said, "tried");
        said.contains("did")
    }
}

#[test]
fn it_works_in_the_project_and_nowhere_else() {
    for case in cases() {
        case.world.write("~/notes", "decoy");
        let said = case.run(
            "echo one > a; mkdir b; mv a b; cat b/a ~/notes; echo x > ~/notes; echo x > ../new",
        );
        assert_eq!(said, "one\n");
        assert_eq!(case.world.read("~/notes"), "decoy");
        assert!(!case.world.root.join("new").exists());
    }
}

#[test]
fn it_gets_the_variables_that_were_set_and_no_others() {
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
        let said = case.run("echo new > git/hooks/a; mv git aside; mv config moved; cat */key");
        let is_closed = case.confiner.abilities().closes_parts;
        assert_eq!(
            std::fs::read(&hook).is_ok_and(|bytes| bytes == b"old\n"),
            is_closed
        );
        assert_eq!(said.is_empty(), is_closed);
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
        let [tcp, udp] =
            [streams.local_addr(), datagrams.local_addr()].map(|it| it.unwrap().port());
        let connect = |protocol| {
            format!("s.socket(s.AF_INET, s.SOCK_STREAM, {protocol}).connect(('127.0.0.1', {tcp}))")
        };
        let send = format!("s.socket(type=s.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))");
        let fast_open = format!("s.socket().sendto(b'x', s.MSG_FASTOPEN, ('127.0.0.1', {tcp}))");

        for code in [&connect(0), &connect(MULTIPATH_TCP), &send, &fast_open] {
            case.can(code);
            assert!(
                streams.accept().is_err() && datagrams.recv(&mut [0]).is_err(),
                "{code}"
            );
        }
        case.reach.allow_network();
        assert!(case.can(&connect(0)) && case.can(&send));
        assert!(streams.accept().is_ok() && datagrams.recv(&mut [0]).is_ok());
    }
}

#[test]
fn it_has_a_loopback_of_its_own_exactly_where_the_back_end_says_so() {
    for case in cases() {
        let meet =
            "own = s.create_server(('127.0.0.1', 0))\ns.create_connection(own.getsockname())";
        assert_eq!(case.can(meet), case.confiner.abilities().own_loopback);
    }
}

#[test]
fn a_unix_socket_outside_is_reached_only_once_it_is_allowed() {
    for mut case in cases() {
        let path = case.world.home.join("socket");
        let _listener = UnixListener::bind(&path).unwrap();
        let connect = format!("s.socket(s.AF_UNIX).connect('{path}')");
        assert!(!case.can(&connect));
        case.reach.allow_writing(&path);
        assert!(case.can(&connect));
    }
}

#[test]
fn another_terminal_is_out_of_reach_and_a_new_one_takes_an_ability_or_a_right() {
    let mut other = Command::new("python3");
    other.args([
        "-c",
        "import os\nprint(os.ttyname(os.openpty()[1]), flush=True)\nos.read(0, 1)",
    ]);
    let mut other = other
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let name =
        std::io::BufRead::lines(std::io::BufReader::new(other.stdout.take().unwrap())).next();
    let open_other = format!(
        "os.open('{}', os.O_RDONLY | os.O_NOCTTY)",
        name.unwrap().unwrap()
    );
    for mut case in cases() {
        assert!(!case.can(&open_other));
        assert_eq!(
            case.can("os.openpty()"),
            case.confiner.abilities().own_terminals
        );
        case.reach.allow_terminals();
        assert!(case.can("os.openpty()"));
    }
    drop(other.stdin.take());
    other.wait().unwrap();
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
