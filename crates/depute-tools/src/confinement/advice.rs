//! What a model can do about a limit that its command has met.

/// A limit that a command has met, and that the user can lift.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wall {
    Reading,
    Writing,
    ControlFile,
    Network,
    /// The network, where a command has not even a loopback of its own.
    NetworkAndLoopback,
    Terminals,
}

/// How far a model can get by asking.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recourse {
    /// Nobody is there to approve more.
    None,
    /// A person can approve the network. The agent is held to its copy or its folders.
    Network,
    /// A person can approve any access.
    Any,
}

impl Wall {
    /// One sentence, for a model that has met this limit.
    pub(super) fn advice(self, recourse: Recourse) -> String {
        let is_network = matches!(self, Self::Network | Self::NetworkAndLoopback);
        let access = match recourse {
            Recourse::Network | Recourse::Any if is_network => "network",
            Recourse::Any => "full",
            _ => {
                return format!(
                    "Do without that, or say in your answer that it takes {}.",
                    self.setting()
                );
            }
        };
        format!("If it needs that, run it again with access: \"{access}\", which asks the user.")
    }

    fn setting(self) -> &'static str {
        match self {
            Self::Reading => "`read` or `write` under [sandbox] in the settings",
            Self::Writing => "`write` under [sandbox] in the settings",
            Self::ControlFile => "`protect = false` under [sandbox] in the settings",
            Self::Network => "--allow-network",
            Self::NetworkAndLoopback => {
                "--allow-network, or for loopback on Linux that they install bubblewrap"
            }
            Self::Terminals => "`terminals = true` under [sandbox] in the settings",
        }
    }
}
