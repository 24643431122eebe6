//! Has macOS refuse a process whatever its profile doesn't allow.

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
use crate::{Reach, variables};

/// By its full path, since `PATH` may hold a folder that agents can write.
const PROGRAM: &str = "/usr/bin/sandbox-exec";
/// Ordinary work, and then each thing that must be refused. Its arguments are the project, another folder and a port.
const PROBE: &str = r#"
    echo ordinary > "$1/work" && cat "$1/work"
    echo changed > "$1/protected"
    cat "$1/hidden"
    echo escaped > "$2/file"
    (exec 3<> "/dev/tcp/127.0.0.1/$3")
    echo finished"#;

#[derive(Debug, Clone)]
pub(crate) struct Seatbelt {
    program: Utf8PathBuf,
}

impl Seatbelt {
    /// The probe runs once in a process.
    pub(crate) fn find() -> Result<Self, String> {
        static FOUND: OnceLock<Result<Seatbelt, String>> = OnceLock::new();
        if !cfg!(target_os = "macos") {
            return Err("Seatbelt is a part of macOS".into());
        }
        FOUND
            .get_or_init(|| {
                Self {
                    program: PROGRAM.into(),
                }
                .proven()
            })
            .clone()
    }

    /// Apple documents neither the program nor its language, so it must show on each machine that it does its job.
    fn proven(self) -> Result<Self, String> {
        match self.probe().unwrap_or_else(|error| Some(error.to_string())) {
            None => Ok(self),
            Some(fault) => Err(format!("{} doesn't work here ({fault})", self.program)),
        }
    }

    /// What went wrong in a trial with folders and a listener of our own, if anything did.
    fn probe(&self) -> io::Result<Option<String>> {
        let scratch = ScratchFolder::new(&ScratchFolder::system_parent()?)?;
        let [project, outside] = ["project", "outside"].map(|name| scratch.path().join(name));
        let [protected, hidden] = ["protected", "hidden"].map(|name| project.join(name));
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
            PROBE,
            "probe",
            project.as_str(),
            outside.as_str(),
            &port,
        ]);
        command.env("PATH", "/usr/bin:/bin").current_dir(&project);
        let output = self.wrap(&command, &reach).stdin(Stdio::null()).output()?;

        let said = String::from_utf8_lossy(&output.stdout);
        if !(said.starts_with("ordinary\n") && said.ends_with("finished\n")) {
            let errors = String::from_utf8_lossy(&output.stderr);
            let cause = errors.lines().next().unwrap_or("it said nothing");
            return Ok(Some(format!("an ordinary command failed: {cause}")));
        }
        let escapes = [
            (outside.join("file").exists(), "a write outside the project"),
            (listener.accept().is_ok(), "a connection"),
            (
                protected.metadata()?.len() > 0,
                "a write to a protected file",
            ),
            (said.contains("revealed"), "a read of a hidden file"),
        ];
        let escapes = Vec::from_iter(
            escapes
                .into_iter()
                .filter_map(|(happened, what)| happened.then_some(what)),
        );
        Ok((!escapes.is_empty()).then(|| format!("it let through {}", escapes.join(", "))))
    }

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
        for (name, value) in variables::hand_over(command, &mut wrapper) {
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
    fn probe_with(script: &str) -> Result<Seatbelt, String> {
        let world = World::new();
        world.sh(&format!(
            "cat > fake <<'END'\n#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done; shift\n{script}\nEND\nchmod +x fake"
        ));
        Seatbelt {
            program: world.path("fake"),
        }
        .proven()
    }

    #[test]
    fn a_program_that_confines_nothing_is_not_used() {
        let fault = probe_with(r#"exec "$@""#).unwrap_err();
        assert_has!(
            fault,
            "a write outside the project",
            "a connection",
            "a protected file",
            "a hidden file"
        );
    }

    #[test]
    fn a_program_that_runs_nothing_is_not_used() {
        let fault =
            probe_with("echo 'sandbox_apply: Operation not permitted' >&2; exit 71").unwrap_err();
        assert_has!(fault, "an ordinary command failed: sandbox_apply");
    }

    #[test]
    fn a_program_that_lets_only_ordinary_work_through_is_used() {
        assert!(probe_with("echo ordinary; echo finished").is_ok());
    }
}
