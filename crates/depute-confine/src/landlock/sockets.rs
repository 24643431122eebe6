//! A seccomp filter that keeps a process from making the kinds of socket that it has no right to. Landlock's own rules
//! cover plain TCP, and miss multipath TCP, SCTP, raw sockets and others.
//!
//! The filter is written out, since a generated one knows a single instruction set, and would kill 32-bit programs.

use std::io;

use rustix::{io::Errno, net::AddressFamily};
use seccompiler::sock_filter as Instruction;

pub(super) const SUPPORTS_THIS_PROCESSOR: bool = cfg!(any(
    target_arch = "x86_64",
    target_arch = "aarch64",
    target_arch = "riscv64"
));

/// The sockets that a process may make. It always gets Netlink, by which programs list the machine's addresses.
#[derive(Debug, Clone, Copy)]
pub(super) struct Families {
    pub(super) unix: bool,
    /// IPv4 and IPv6.
    pub(super) network: bool,
}

/// How one instruction set numbers its system calls.
struct Syscalls {
    /// The instruction set's `AUDIT_ARCH_*`.
    architecture: u32,
    socket: u32,
    /// An older call for all that is done with sockets. Its arguments are out of a filter's sight.
    socketcall: Option<u32>,
}

const INSTRUCTION_SETS: [Syscalls; 5] = [
    // x86-64 and i386.
    Syscalls {
        architecture: 0xc000_003e,
        socket: 41,
        socketcall: None,
    },
    Syscalls {
        architecture: 0x4000_0003,
        socket: 359,
        socketcall: Some(102),
    },
    // ARM64 and ARM.
    Syscalls {
        architecture: 0xc000_00b7,
        socket: 198,
        socketcall: None,
    },
    Syscalls {
        architecture: 0x4000_0028,
        socket: 281,
        socketcall: None,
    },
    // RISC-V.
    Syscalls {
        architecture: 0xc000_00f3,
        socket: 198,
        socketcall: None,
    },
];
/// An io_uring makes sockets without a system call. Programs do without it where it is missing.
const IO_URING_SETUP: u32 = 425;
/// The calls of x32 have this bit, and numbers of their own.
const X32: u32 = 0x4000_0000;

// The offset of each field in the kernel's `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;

// The operations of classic BPF.
const LOAD: u16 = 0x20;
const IF_EQUAL: u16 = 0x15;
const IF_AT_LEAST: u16 = 0x35;
const RETURN: u16 = 0x06;

// The actions of seccomp.
const FAIL_WITH_ERRNO: u32 = 0x0005_0000;
const ALLOW: u32 = 0x7fff_0000;

fn fail_with(error: Errno) -> u32 {
    FAIL_WITH_ERRNO | error.raw_os_error().unsigned_abs()
}

fn load(offset: u32) -> Instruction {
    Instruction {
        code: LOAD,
        jt: 0,
        jf: 0,
        k: offset,
    }
}

/// Ends the filter with this action.
fn verdict(action: u32) -> Instruction {
    Instruction {
        code: RETURN,
        jt: 0,
        jf: 0,
        k: action,
    }
}

/// Runs `then` if the loaded field passes the test, and skips it otherwise.
fn when(test: u16, value: u32, then: Vec<Instruction>) -> Vec<Instruction> {
    let skipped = u8::try_from(then.len()).unwrap_or(u8::MAX);
    let mut program = vec![Instruction {
        code: test,
        jt: 0,
        jf: skipped,
        k: value,
    }];
    program.extend(then);
    program
}

/// The part of the filter that checks the first argument of `socket`.
fn family_filter(families: Families) -> Vec<Instruction> {
    let mut allowed = vec![AddressFamily::NETLINK];
    if families.unix {
        allowed.push(AddressFamily::UNIX);
    }
    if families.network {
        allowed.extend([AddressFamily::INET, AddressFamily::INET6]);
    }
    let mut program = vec![load(FIRST_ARGUMENT)];
    for family in allowed {
        program.extend(when(IF_EQUAL, family.as_raw().into(), vec![verdict(ALLOW)]));
    }
    program.push(verdict(fail_with(Errno::ACCESS)));
    program
}

/// The part of the filter for one instruction set.
fn syscall_filter(calls: &Syscalls, families: Families) -> Vec<Instruction> {
    let not_implemented = || vec![verdict(fail_with(Errno::NOSYS))];
    let mut program = vec![load(NUMBER)];
    program.extend(when(IF_AT_LEAST, X32, not_implemented()));
    program.extend(when(IF_EQUAL, IO_URING_SETUP, not_implemented()));
    let allows_every_family = families.unix && families.network;
    if let Some(socketcall) = calls.socketcall
        && !allows_every_family
    {
        program.extend(when(
            IF_EQUAL,
            socketcall,
            vec![verdict(fail_with(Errno::ACCESS))],
        ));
    }
    program.extend(when(IF_EQUAL, calls.socket, family_filter(families)));
    program.push(verdict(ALLOW));
    program
}

/// Installs the filter for this thread and its children.
pub(super) fn restrict_this_thread(families: Families) -> io::Result<()> {
    let mut program = vec![load(ARCHITECTURE)];
    for calls in &INSTRUCTION_SETS {
        program.extend(when(
            IF_EQUAL,
            calls.architecture,
            syscall_filter(calls, families),
        ));
    }
    program.push(verdict(fail_with(Errno::NOSYS)));
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use rustix::net::{SocketType, socket};

    use super::*;

    /// No test of a whole command gets here on a kernel that tells Unix sockets apart.
    #[test]
    fn each_family_is_open_only_with_its_right() {
        for (unix, network) in [(false, false), (true, false), (false, true)] {
            let made = std::thread::spawn(move || {
                restrict_this_thread(Families { unix, network }).unwrap();
                [AddressFamily::UNIX, AddressFamily::INET]
                    .map(|family| socket(family, SocketType::STREAM, None).is_ok())
            });
            assert_eq!(made.join().unwrap(), [unix, network]);
        }
    }
}
