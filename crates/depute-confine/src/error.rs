use camino::Utf8PathBuf;

/// Why nothing can be confined in the way that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    /// No `bwrap` that can be trusted is on `PATH`.
    #[error(
        "bubblewrap isn't installed: no `bwrap` is on PATH, outside writable folders. Install the package `bubblewrap`"
    )]
    BubblewrapNotInstalled,
    /// A back end's program failed its probe.
    #[error("{program} doesn't work here ({cause})")]
    ProbeFailed {
        /// The program's path.
        program: Utf8PathBuf,
        /// What the program said, or what went wrong.
        cause: String,
    },
    /// Bubblewrap failed on a system where AppArmor restricts user namespaces.
    #[error(
        "{0}. AppArmor blocks it. To allow it, run `sudo apt install apparmor-profiles`, link \
        /usr/share/apparmor/extra-profiles/bwrap-userns-restrict into /etc/apparmor.d, and run \
        `sudo systemctl reload apparmor`"
    )]
    BlockedByAppArmor(Box<Self>),
    /// Landlock was asked for on a system other than Linux.
    #[error("Landlock is a part of Linux")]
    LandlockNeedsLinux,
    /// The kernel is too old for Landlock, or has it switched off.
    #[error("Landlock takes Linux 6.7 or later, with Landlock switched on")]
    LandlockNotInKernel,
    /// The socket filter that goes with Landlock doesn't know this processor.
    #[error("Landlock is used only on x86-64, ARM64 and RISC-V")]
    UnsupportedProcessor,
    /// Seatbelt was asked for on a system other than macOS.
    #[error("Seatbelt is a part of macOS")]
    SeatbeltNeedsMacos,
    /// Any back end would do, and neither of Linux's works.
    #[error("{bubblewrap}; {landlock}")]
    NoBackend {
        /// Why bubblewrap can't be used.
        bubblewrap: Box<Self>,
        /// Why Landlock can't be used.
        landlock: Box<Self>,
    },
}
