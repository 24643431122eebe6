//! Finds a back end that works, and starts processes under it.

use std::{io, process::Command, sync::mpsc, thread};

use camino::Utf8Path;

use crate::{
    backend::{Abilities, Backend},
    bubblewrap::Bubblewrap,
    landlock,
    reach::{Reach, is_in},
    seatbelt::Seatbelt,
};

/// Why nothing can be confined in the way that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// A means of confinement that works here.
#[derive(Debug, Clone)]
pub struct Confiner(Means);

#[derive(Debug, Clone)]
enum Means {
    Bubblewrap(Bubblewrap),
    Landlock,
    Seatbelt(Seatbelt),
}

/// A process and all that it started are killed when this is dropped, or when we die, unless the back end says that it
/// [leaves that open](Confiner::leaves_open). Drop it before you kill the process yourself.
#[must_use]
pub struct Tether(
    #[expect(dead_code, reason = "it does its work when it is dropped")] Box<dyn Send + Sync>,
);

impl Tether {
    pub(crate) fn new(hold: impl Send + Sync + 'static) -> Self {
        Self(Box::new(hold))
    }
}

impl std::fmt::Debug for Tether {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tether").finish_non_exhaustive()
    }
}

impl Confiner {
    /// The `wanted` back end, or else the best that works. `bwrap` is looked for in the folders of `path`, except where
    /// a process of this `reach` could have put it. A program is used only after a trial.
    pub fn find(wanted: Option<Backend>, path: &str, reach: &Reach) -> Result<Self, Unavailable> {
        let bubblewrap = || Bubblewrap::find(path, reach).map(Means::Bubblewrap);
        let landlock = || landlock::check().map(|()| Means::Landlock);
        let seatbelt = || Seatbelt::find().map(Means::Seatbelt);
        let found = match wanted {
            Some(Backend::Bubblewrap) => bubblewrap(),
            Some(Backend::Landlock) => landlock(),
            Some(Backend::Seatbelt) => seatbelt(),
            None if cfg!(target_os = "macos") => seatbelt(),
            None => bubblewrap()
                .or_else(|first| landlock().map_err(|second| format!("{first}; {second}"))),
        };
        found.map(Self).map_err(Unavailable)
    }

    /// Whether [`find`](Self::find) would find any back end. It tries a program only where the kernel's rules are missing.
    pub fn check_any(path: &str, reach: &Reach) -> Result<(), Unavailable> {
        landlock::check().or_else(|_| Self::find(None, path, reach).map(drop))
    }

    /// Which it is.
    pub fn backend(&self) -> Backend {
        match self.0 {
            Means::Bubblewrap(_) => Backend::Bubblewrap,
            Means::Landlock => Backend::Landlock,
            Means::Seatbelt(_) => Backend::Seatbelt,
        }
    }

    /// What it can do.
    pub fn abilities(&self) -> Abilities {
        self.backend().abilities()
    }

    /// What it can't close on this machine, for people.
    pub fn leaves_open(&self) -> Vec<&'static str> {
        match self.0 {
            Means::Bubblewrap(_) => vec!["Unix sockets in readable folders"],
            Means::Landlock => landlock::leaves_open(),
            Means::Seatbelt(_) => vec!["shared memory", "a process that leaves its group"],
        }
    }

    /// Why this machine has no back end that can do more, and how to get one. It may try a program.
    pub fn why_no_better(&self, path: &str, reach: &Reach) -> Option<String> {
        match self.0 {
            Means::Landlock => Bubblewrap::find(path, reach).err(),
            Means::Bubblewrap(_) | Means::Seatbelt(_) => None,
        }
    }

    /// Whether a folder can be lent with a layer for writes, where that lies beside this empty folder. It tries that.
    #[doc(hidden)]
    pub fn can_layer(&self, scratch: &Utf8Path) -> bool {
        matches!(&self.0, Means::Bubblewrap(bubblewrap) if bubblewrap.can_layer(scratch))
    }

    /// Whether a process could read this real path even though it was [hidden](Reach::hide).
    pub fn exposes(&self, reach: &Reach, path: &Utf8Path) -> bool {
        !self.abilities().closes_parts && is_in(&reach.write, path)
    }

    /// Whether a hidden folder would look empty to the process even with [covers](Reach::covers), and a hidden file changed.
    pub fn disguises_hidden(&self, reach: &Reach) -> bool {
        matches!(&self.0, Means::Bubblewrap(bubblewrap) if bubblewrap.overrides_modes(reach))
    }

    /// Starts the program of `command`, with its arguments and folder, and only the variables that were set on it. `start`
    /// is given the command to run in its place: it sets the standard streams and spawns it, perhaps on another thread. The
    /// process leads a group of its own. It never starts unconfined.
    pub fn spawn<C: Send + 'static>(
        &self,
        command: &Command,
        reach: &Reach,
        start: impl FnOnce(Command) -> io::Result<C> + Send + 'static,
    ) -> io::Result<(C, Tether)> {
        match &self.0 {
            Means::Bubblewrap(bubblewrap) => {
                spawn_from_own_thread(bubblewrap.wrap(command, reach), start)
            }
            Means::Landlock => landlock::spawn(command, reach, start),
            Means::Seatbelt(seatbelt) => {
                Ok((start(seatbelt.wrap(command, reach))?, Tether::new(())))
            }
        }
    }
}

/// Bubblewrap dies with the thread that started it, so that thread lives as long as the tether.
fn spawn_from_own_thread<C: Send + 'static>(
    command: Command,
    start: impl FnOnce(Command) -> io::Result<C> + Send + 'static,
) -> io::Result<(C, Tether)> {
    let (started, outcome) = mpsc::channel();
    let (hold, released) = mpsc::channel::<()>();
    thread::Builder::new().spawn(move || {
        let _ = started.send(start(command));
        let _ = released.recv();
    })?;
    let child = outcome.recv().map_err(io::Error::other)??;
    Ok((child, Tether::new(hold)))
}
