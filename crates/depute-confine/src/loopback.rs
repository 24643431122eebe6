//! A network without hosts that several confined processes share, so that one can reach another's server.

use std::{
    io::{self, BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{Mutex, PoisonError},
};

use camino::Utf8PathBuf;

/// A loopback interface for the processes that are [given](crate::Reach::share_loopback) it, and for no others.
///
/// It is a network namespace that an idle shell keeps alive. `nsenter` starts each process there.
#[derive(Debug)]
pub struct Loopback {
    /// It ends when its standard input is closed, so also when our process dies.
    holder: Mutex<Child>,
    /// The id of the shell inside the namespace.
    shell: u32,
    nsenter: Utf8PathBuf,
    /// Whether the namespace belongs to a user namespace, which must then be entered too.
    has_own_users: bool,
}

impl Loopback {
    /// Starts the holder. `wrapper` runs the program that follows its arguments in a new network namespace.
    pub(crate) fn start(
        mut wrapper: Command,
        nsenter: Utf8PathBuf,
        has_own_users: bool,
    ) -> io::Result<Self> {
        let holder = wrapper
            .args(["/bin/sh", "-c", "echo $$; read line"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut loopback = Self {
            holder: Mutex::new(holder),
            shell: 0,
            nsenter,
            has_own_users,
        };
        let mut line = String::new();
        if let Some(output) = loopback.holder_mut().stdout.take() {
            BufReader::new(output).read_line(&mut line)?;
        }
        loopback.shell = line.trim().parse().map_err(io::Error::other)?;
        Ok(loopback)
    }

    /// A command that runs the program which follows its arguments in this network.
    pub(crate) fn enter(&self) -> io::Result<Command> {
        // Once the shell has gone, its id may be that of a process on the machine's own network.
        let mut holder = self.holder.lock().unwrap_or_else(PoisonError::into_inner);
        if holder.try_wait()?.is_some() {
            return Err(io::Error::other(
                "the network of the background commands is gone",
            ));
        }
        let mut command = Command::new(&self.nsenter);
        command.args(["--target", &self.shell.to_string(), "--net"]);
        if self.has_own_users {
            command.args(["--user", "--preserve-credentials"]);
        }
        command.arg("--");
        Ok(command)
    }

    fn holder_mut(&mut self) -> &mut Child {
        self.holder
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        // Waiting closes the holder's standard input first.
        let _ = self.holder_mut().wait();
    }
}
