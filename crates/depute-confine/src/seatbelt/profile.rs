//! Turns a [`Reach`] into a Seatbelt profile.
//!
//! The last rule that matches wins, so every denial follows the allowances.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    Reach,
    paths::{is_in, outermost},
};

/// What any program needs. Apple Events and the keychain's services stay closed, since each is a way out.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw." "machdep.cpu." "kern.os" "kern.max" "vm.loadavg")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.ngroups" "kern.usrstack64" "kern.version" "sysctl.proc_translated"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))
(allow ipc-posix-sem ipc-posix-shm)
(allow system-socket (socket-domain AF_UNIX))
(allow file-read-metadata)
(allow file-read-data (literal "/" "/dev/random" "/dev/urandom" "/dev/zero"))
(allow file-read-data file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"#;
/// Traffic is limited by its remote address, since a rule about the local one admits everything. The services resolve
/// names and check certificates.
const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"
  "com.apple.networkd" "com.apple.trustd.agent"))
"#;
const TERMINALS: &str = r#"(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx") (regex #"^/dev/ttys[0-9]+$"))
"#;

pub(super) struct Profile {
    pub(super) text: String,
    /// Each path is a parameter, so that no name of a file can be read as a rule.
    paths: Vec<Utf8PathBuf>,
}

impl Profile {
    pub(super) fn of(reach: &Reach) -> Self {
        let mut profile = Self {
            text: BASE.into(),
            paths: Vec::new(),
        };
        if reach.network {
            profile.text.push_str(NETWORK);
        }
        if reach.terminals {
            profile.text.push_str(TERMINALS);
        }
        for path in outermost(&reach.read) {
            profile.add(
                "(allow file-read* file-map-executable (subpath PATH))",
                path,
            );
        }
        for path in outermost(&reach.write) {
            profile.add(
                "(allow file-read* file-map-executable file-write* (subpath PATH))",
                path,
            );
            profile.add(
                "(allow network-bind network-inbound (local unix-socket (subpath PATH)))",
                path,
            );
            profile.add(
                "(allow network-outbound (remote unix-socket (subpath PATH)))",
                path,
            );
        }
        for path in outermost(&reach.protected) {
            profile.add("(deny file-write* (subpath PATH))", path);
        }
        // A hidden file's size and time stay visible, so that git doesn't take it for deleted.
        for path in outermost(&reach.hidden) {
            profile.add(
                "(deny file-read-data file-read-xattr file-map-executable file-write* (subpath PATH))",
                path,
            );
        }
        // A rule is about a path, so renaming a folder above would defeat it.
        let pinned: BTreeSet<&Utf8Path> = reach
            .protected_or_hidden()
            .flat_map(|path| path.ancestors().skip(1))
            .filter(|folder| is_in(&reach.write, folder))
            .collect();
        for folder in pinned {
            profile.add(
                "(deny file-write-unlink file-write-create (literal PATH))",
                folder,
            );
        }
        profile
    }

    /// Adds a rule in which `PATH` stands for `path`.
    fn add(&mut self, rule: &str, path: &Utf8Path) {
        let parameter = format!("(param \"P{}\")", self.parameter_number(path));
        self.text.push_str(&rule.replace("PATH", &parameter));
        self.text.push('\n');
    }

    fn parameter_number(&mut self, path: &Utf8Path) -> usize {
        if let Some(number) = self.paths.iter().position(|known| known == path) {
            return number;
        }
        self.paths.push(path.into());
        self.paths.len() - 1
    }

    /// The arguments that give the parameters their values.
    pub(super) fn definitions(&self) -> impl Iterator<Item = String> {
        self.paths
            .iter()
            .enumerate()
            .map(|(number, path)| format!("-DP{number}={path}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach() -> Reach {
        let mut reach = Reach::default();
        reach.read.extend(["/usr", "/usr/lib"].map(Into::into));
        reach.write.insert("/Users/a/it\") (allow default".into());
        reach
            .protected
            .insert("/Users/a/it\") (allow default/.git/hooks".into());
        reach
            .hidden
            .insert("/Users/a/it\") (allow default/.env".into());
        reach
    }

    #[test]
    fn denials_come_last_and_paths_stay_out_of_the_text() {
        let profile = Profile::of(&reach());
        let rules = profile.text.strip_prefix(BASE).unwrap();
        let definitions: Vec<String> = profile.definitions().collect();
        insta::assert_snapshot!(format!("{rules}{}", definitions.join("\n")), @r#"
        (allow file-read* file-map-executable (subpath (param "P0")))
        (allow file-read* file-map-executable file-write* (subpath (param "P1")))
        (allow network-bind network-inbound (local unix-socket (subpath (param "P1"))))
        (allow network-outbound (remote unix-socket (subpath (param "P1"))))
        (deny file-write* (subpath (param "P2")))
        (deny file-read-data file-read-xattr file-map-executable file-write* (subpath (param "P3")))
        (deny file-write-unlink file-write-create (literal (param "P1")))
        (deny file-write-unlink file-write-create (literal (param "P4")))
        -DP0=/usr
        -DP1=/Users/a/it") (allow default
        -DP2=/Users/a/it") (allow default/.git/hooks
        -DP3=/Users/a/it") (allow default/.env
        -DP4=/Users/a/it") (allow default/.git
        "#);
    }

    #[test]
    fn the_network_and_terminals_are_closed_until_they_are_allowed() {
        let mut reach = reach();
        let signs = ["remote ip", "local ip", "trustd", "pseudo-tty"];
        let closed = Profile::of(&reach).text;
        assert!(closed.starts_with("(version 1)\n(deny default)\n"));
        assert_eq!(signs.map(|sign| closed.contains(sign)), [false; 4]);

        reach.allow_network();
        reach.allow_terminals();
        let open = Profile::of(&reach).text;
        assert_eq!(signs.map(|sign| open.contains(sign)), [true; 4]);
        assert_eq!(open.matches('(').count(), open.matches(')').count());
    }
}
