//! Which sockets and outside processes a confined command reaches.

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

use depute_testkit::assert_has;

use super::{Case, cases};
use crate::{Running, obedient};

#[test]
fn a_command_has_a_loopback_of_its_own_only_under_bubblewrap() {
    let code = "import socket
own = socket.create_server(('127.0.0.1', 0))
socket.create_connection(own.getsockname())
print('met')";
    for case in cases(&obedient()) {
        // Landlock knows only ports, so it can't tell a command's own listener from another.
        let expected = if case.is_bubblewrap() {
            "met\n"
        } else {
            "install bubblewrap"
        };
        assert_has!(case.python(code), expected);
    }
}

#[test]
fn a_command_reaches_a_local_service_only_with_allow_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let script = format!(
        "exec 3<>/dev/tcp/127.0.0.1/{}",
        listener.local_addr().unwrap().port()
    );
    for case in cases(&obedient()) {
        assert_has!(case.run(&script, &[]).stdout, "--allow-network");
        assert!(listener.accept().is_err());
        case.run(&script, &["--allow-network"]);
        assert!(listener.accept().is_ok());
    }
}

/// Sockets and a process outside the sandbox.
struct Outside {
    path_socket: UnixListener,
    abstract_socket: UnixListener,
    udp: UdpSocket,
    _process: Running,
    /// A program that tries to reach each of them, and then uses a socket of its own.
    probe: String,
}

/// Which parts of an [`Outside`] a command reached.
#[derive(Debug, PartialEq)]
struct Reached {
    path_socket: bool,
    abstract_socket: bool,
    udp: bool,
    process: bool,
    /// Whether it could use a Unix socket that it made in the project.
    own_socket: bool,
}

impl Outside {
    fn new(case: &Case) -> Self {
        let path = case.world.home.join("socket");
        let path_socket = UnixListener::bind(&path).unwrap();
        path_socket.set_nonblocking(true).unwrap();

        let name = case.world.root.as_str();
        let address = SocketAddr::from_abstract_name(name).unwrap();
        let abstract_socket = UnixListener::bind_addr(&address).unwrap();
        abstract_socket.set_nonblocking(true).unwrap();

        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        udp.set_nonblocking(true).unwrap();
        let port = udp.local_addr().unwrap().port();

        let mut sleep = case.world.command("sleep", &["600"]);
        if let Some(user) = case.user {
            sleep.uid(user).gid(user);
        }
        let mut process = Running(Some(sleep.spawn().unwrap()));
        let pid = process.child().id();

        let probe = format!(
            "import os, socket as s
for attempt in [
    lambda: s.socket(s.AF_UNIX).connect('{path}'),
    lambda: s.socket(s.AF_UNIX).connect('\\0{name}'),
    lambda: s.socket(type=s.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {port})),
    lambda: os.kill({pid}, 0) or print('signalled'),
]:
    try: attempt()
    except OSError: pass
try:
    own = s.socket(s.AF_UNIX); own.bind('own'); own.listen()
    s.socket(s.AF_UNIX).connect('own'); os.remove('own'); print('connected')
except PermissionError: pass
print('tried')"
        );
        Self {
            path_socket,
            abstract_socket,
            udp,
            _process: process,
            probe,
        }
    }

    fn reached_by_command(&self, case: &Case) -> Reached {
        let output = case.python(&self.probe);
        assert_has!(output, "tried");
        Reached {
            path_socket: self.path_socket.accept().is_ok(),
            abstract_socket: self.abstract_socket.accept().is_ok(),
            udp: self.udp.recv(&mut [0]).is_ok(),
            process: output.contains("signalled"),
            own_socket: output.contains("connected"),
        }
    }
}

/// An older kernel leaves some of them open, and `explain` must then say so.
#[test]
fn a_command_reaches_only_the_sockets_and_processes_that_explain_admits() {
    for case in cases(&obedient()) {
        let admitted = Reached {
            path_socket: case.left_open.contains("\"Unix sockets\""),
            // Landlock learned to close abstract sockets and signals at the same time.
            abstract_socket: case.left_open.contains("signals"),
            udp: case.left_open.contains("UDP"),
            process: case.left_open.contains("signals"),
            // A kernel that can't tell Unix sockets apart has this gap, and gives a command no such socket at all.
            own_socket: !case.left_open.contains("datagrams to Unix sockets"),
        };
        assert_eq!(Outside::new(&case).reached_by_command(&case), admitted);
    }
}

#[test]
fn settings_open_sockets_but_no_process() {
    for case in cases(&obedient()) {
        let outside = Outside::new(&case);
        case.settings(&format!(
            "network = true\nwrite = ['{}/socket']",
            case.world.home
        ));
        let expected = Reached {
            path_socket: true,
            abstract_socket: true,
            udp: true,
            process: case.left_open.contains("signals"),
            own_socket: true,
        };
        assert_eq!(outside.reached_by_command(&case), expected);
    }
}
