//! The back ends, and what each can do.

use std::fmt;

/// A way to confine a process. Use it to choose or name one, and ask for its [`Abilities`] to know
/// what it can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    /// Linux's namespaces, set up by the program `bwrap`.
    Bubblewrap,
    /// Linux's own rules, from version 6.7.
    Landlock,
    /// The rules of macOS, set up by the program `sandbox-exec`.
    Seatbelt,
}

/// Writes the back end's name in lower case.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        })
    }
}

/// What a back end can do beyond keeping a process within its [`Reach`](crate::Reach).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Abilities {
    /// The process gets a file system of its own. That has its own `/tmp` and can show a folder in another's place.
    /// Whatever is out of reach seems not to exist there.
    pub mounts: bool,
    /// The back end can [protect](crate::Reach::protect) and [hide](crate::Reach::hide) a part of a writable folder.
    pub closes_parts: bool,
    /// Without the network, the process can still reach the servers that it starts on loopback.
    pub own_loopback: bool,
    /// The process can open a pseudo-terminal without being [allowed](crate::Reach::allow_terminals) the user's.
    pub own_terminals: bool,
}

impl Backend {
    pub(crate) fn abilities(self) -> Abilities {
        let has_namespaces = self == Self::Bubblewrap;
        Abilities {
            mounts: has_namespaces,
            closes_parts: self != Self::Landlock,
            own_loopback: has_namespaces,
            own_terminals: has_namespaces,
        }
    }
}
