//! Uses Seatbelt to have macOS refuse a process whatever its profile doesn't allow.

mod profile;

use std::{
    ffi::OsStr,
    fs, io,
    net::TcpListener,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::OnceLock,
};

use camino::Utf8PathBuf;
use depute_sandbox::ScratchFolder;

use self::profile::Profile;
use crate::{Reach, Unavailable, variables};

/// It is named by its full path, since `PATH` may hold a folder that agents can write.
const PROGRAM: &str = "/usr/bin/sandbox-exec";
/// A script that does ordinary work, and then each thing that must be refused. Its arguments are
/// the project, another folder and a port.
const PROBE_SCRIPT: &str = r#"
    echo ordinary > "$1/work" && cat "$1/work"
    echo changed > "$1/protected"
    cat "$1/hidden"
    echo escaped > "$2/file"
    (exec 3<> "/dev/tcp/127.0.0.1/$3")
    echo finished"#;

/// A `sandbox-exec` program that has passed its probe.
#[derive(Debug, Clone)]
pub(crate) struct Seatbelt {
    program: Utf8PathBuf,
}

#[derive(Debug, thiserror::Error)]
enum ProbeError {
    #[error(transparent)]
    Setup(#[from] io::Error),
    #[error("an ordinary command failed: {0}")]
    OrdinaryCommandFailed(String),
    #[error("it let through {}", .0.join(", "))]
    Escaped(Vec<&'static str>),
}

impl Seatbelt {
    /// Finds `sandbox-exec`, and probes it once in a process.
    pub(crate) fn find() -> Result<Self, Unavailable> {
        static FOUND: OnceLock<Result<Seatbelt, Unavailable>> = OnceLock::new();
        if !cfg!(target_os = "macos") {
            return Err(Unavailable::SeatbeltNeedsMacos);
        }
        FOUND
            .get_or_init(|| {
                Self {
                    program: PROGRAM.into(),
                }
                .verify()
            })
            .clone()
    }

    /// Apple documents neither the program nor its language, so it must show on each machine that it does its job.
    fn verify(self) -> Result<Self, Unavailable> {
        match self.probe() {
            Ok(()) => Ok(self),
            Err(error) => Err(Unavailable::ProbeFailed {
                program: self.program,
                cause: error.to_string(),
            }),
        }
    }

    /// Runs [`PROBE_SCRIPT`] against folders and a listener of our own.
    fn probe(&self) -> Result<(), ProbeError> {
        let scratch = ScratchFolder::new(&ScratchFolder::system_parent()?)?;
        let project = scratch.path().join("project");
        let outside = scratch.path().join("outside");
        let protected = project.join("protected");
        let hidden = project.join("hidden");
        fs::create_dir(&project)?;
        fs::create_dir(&outside)?;
        fs::write(&protected, "")?;
        fs::write(&hidden, "revealed\n")?;
        let listener = TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;

        let mut reach = Reach::default();
        reach.allow_system();
        reach.allow_writing(&project);
        reach.protect(&protected);
        reach.hide(&hidden);
        let port = listener.local_addr()?.port().to_string();
        let mut command = Command::new("/bin/bash");
        command.args([
            "-c",
            PROBE_SCRIPT,
            "probe",
            project.as_str(),
            outside.as_str(),
            &port,
        ]);
        command.env("PATH", "/usr/bin:/bin").current_dir(&project);
        let output = self.wrap(&command, &reach).stdin(Stdio::null()).output()?;

        let stdout = String::from_utf8_lossy(&output.stdout);
        if !(stdout.starts_with("ordinary\n") && stdout.ends_with("finished\n")) {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let cause = stderr.lines().next().unwrap_or("it said nothing");
            return Err(ProbeError::OrdinaryCommandFailed(cause.into()));
        }
        let mut escapes = Vec::new();
        if outside.join("file").exists() {
            escapes.push("a write outside the project");
        }
        if listener.accept().is_ok() {
            escapes.push("a connection");
        }
        if protected.metadata()?.len() > 0 {
            escapes.push("a write to a protected file");
        }
        if stdout.contains("revealed") {
            escapes.push("a read of a hidden file");
        }
        if !escapes.is_empty() {
            return Err(ProbeError::Escaped(escapes));
        }
        Ok(())
    }

    /// The command that runs `command` within `reach`.
    pub(crate) fn wrap(&self, command: &Command, reach: &Reach) -> Command {
        let profile = Profile::of(reach);
        let mut wrapper = Command::new(&self.program);
        wrapper
            .current_dir(command.get_current_dir().unwrap_or("/".as_ref()))
            .process_group(0);
        wrapper
            .arg("-p")
            .arg(&profile.text)
            .args(profile.definitions());
        wrapper.args(["--", "/usr/bin/env"]);
        for (name, value) in variables::pass_to_wrapper(command, &mut wrapper) {
            wrapper.arg([name, value].join(OsStr::new("=")));
        }
        wrapper.arg(command.get_program()).args(command.get_args());
        wrapper
    }
}

#[cfg(test)]
mod tests {
    use depute_testkit::{World, assert_has};

    use super::*;

    /// Has a script stand in for `sandbox-exec`. It gets the command that is to be confined as its arguments.
    fn probe_with(script: &str) -> Result<Seatbelt, Unavailable> {
        let world = World::new();
        world.sh(&format!(
            "cat > fake <<'END'\n#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done; shift\n{script}\nEND\nchmod +x fake"
        ));
        Seatbelt {
            program: world.path("fake"),
        }
        .verify()
    }

    #[test]
    fn a_program_that_confines_nothing_is_not_used() {
        let error = probe_with(r#"exec "$@""#).unwrap_err();
        assert_has!(
            error.to_string(),
            "a write outside the project",
            "a connection",
            "a protected file",
            "a hidden file"
        );
    }

    #[test]
    fn a_program_that_runs_nothing_is_not_used() {
        let error =
            probe_with("echo 'sandbox_apply: Operation not permitted' >&2; exit 71").unwrap_err();
        assert_has!(
            error.to_string(),
            "an ordinary command failed: sandbox_apply"
        );
    }

    #[test]
    fn a_program_that_lets_only_ordinary_work_through_is_used() {
        assert!(probe_with("echo ordinary; echo finished").is_ok());
    }
}
