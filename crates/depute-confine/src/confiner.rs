//! Finds a back end that works, and starts processes under it.

use std::{io, process::Command, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    Abilities, Backend, Loopback, Reach, Tether, Unavailable, bubblewrap::Bubblewrap, landlock,
    paths::is_in, seatbelt::Seatbelt,
};

/// A back end that works on this machine, and starts confined processes.
#[derive(Debug, Clone)]
pub struct Confiner(Implementation);

#[derive(Debug, Clone)]
enum Implementation {
    Bubblewrap(Bubblewrap),
    Landlock,
    Seatbelt(Seatbelt),
}

impl Confiner {
    /// Finds the `wanted` back end, or else the best that works.
    ///
    /// `bwrap` is looked for in the folders of `search_path`, except where a process of this
    /// `reach` could have put it. A program is used only after it has passed a probe.
    pub fn find(
        wanted: Option<Backend>,
        search_path: &str,
        reach: &Reach,
    ) -> Result<Self, Unavailable> {
        let implementation = match wanted {
            Some(Backend::Bubblewrap) => {
                Implementation::Bubblewrap(Bubblewrap::find(search_path, reach)?)
            }
            Some(Backend::Landlock) => {
                landlock::check()?;
                Implementation::Landlock
            }
            Some(Backend::Seatbelt) => Implementation::Seatbelt(Seatbelt::find()?),
            None => return Self::find_best(search_path, reach),
        };
        Ok(Self(implementation))
    }

    fn find_best(search_path: &str, reach: &Reach) -> Result<Self, Unavailable> {
        let find = |backend| Self::find(Some(backend), search_path, reach);
        if cfg!(target_os = "macos") {
            return find(Backend::Seatbelt);
        }
        let bubblewrap_error = match find(Backend::Bubblewrap) {
            Ok(confiner) => return Ok(confiner),
            Err(error) => error,
        };
        find(Backend::Landlock).map_err(|landlock_error| Unavailable::NoBackend {
            bubblewrap: bubblewrap_error.into(),
            landlock: landlock_error.into(),
        })
    }

    /// Checks that [`find`](Self::find) would find some back end. This is quicker, since it runs a
    /// probe only where Landlock is missing.
    pub fn check_any(search_path: &str, reach: &Reach) -> Result<(), Unavailable> {
        if landlock::check().is_err() {
            Self::find_best(search_path, reach)?;
        }
        Ok(())
    }

    /// Which back end this is.
    pub fn backend(&self) -> Backend {
        match self.0 {
            Implementation::Bubblewrap(_) => Backend::Bubblewrap,
            Implementation::Landlock => Backend::Landlock,
            Implementation::Seatbelt(_) => Backend::Seatbelt,
        }
    }

    /// What this back end can do.
    pub fn abilities(&self) -> Abilities {
        self.backend().abilities()
    }

    /// What this back end can't confine on this machine, as phrases for people.
    pub fn leaves_open(&self) -> Vec<&'static str> {
        match self.0 {
            Implementation::Bubblewrap(_) => vec!["Unix sockets in readable folders"],
            Implementation::Landlock => landlock::leaves_open(),
            Implementation::Seatbelt(_) => vec!["shared memory", "a process that leaves its group"],
        }
    }

    /// Tells people why this machine has no back end that can do more, and how to get one. It may run a probe.
    pub fn why_no_better(&self, search_path: &str, reach: &Reach) -> Option<String> {
        match self.0 {
            Implementation::Landlock => {
                let error = Bubblewrap::find(search_path, reach).err()?;
                Some(error.to_string())
            }
            Implementation::Bubblewrap(_) | Implementation::Seatbelt(_) => None,
        }
    }

    /// Whether [`Access::Layered`](crate::Access::Layered) works on the file system of the empty
    /// folder `scratch`. It runs a probe there.
    pub fn can_layer(&self, scratch: &Utf8Path) -> bool {
        matches!(&self.0, Implementation::Bubblewrap(bubblewrap) if bubblewrap.can_layer(scratch))
    }

    /// Whether [`Access::Discarded`](crate::Access::Discarded) works on these real folders. It runs a probe.
    pub fn can_discard_writes(&self, folders: &[Utf8PathBuf]) -> bool {
        matches!(&self.0, Implementation::Bubblewrap(bubblewrap) if bubblewrap.can_discard_writes(folders))
    }

    /// Makes a loopback for several processes to [share](Reach::share_loopback), where each would
    /// otherwise have [its own](Abilities::own_loopback). It runs no program that a process of this
    /// `reach` could have changed.
    pub fn new_loopback(&self, reach: &Reach) -> io::Result<Arc<Loopback>> {
        match &self.0 {
            Implementation::Bubblewrap(bubblewrap) => bubblewrap.new_loopback(reach),
            Implementation::Landlock | Implementation::Seatbelt(_) => {
                Err(io::Error::other("this sandbox has no loopback"))
            }
        }
    }

    /// Whether a process could read this real path even though it was [hidden](Reach::hide).
    pub fn exposes(&self, reach: &Reach, path: &Utf8Path) -> bool {
        !self.abilities().closes_parts && is_in(&reach.write, path)
    }

    /// Whether the process would take a hidden folder for an empty one, and a hidden file for a
    /// changed one, even with [placeholders](Reach::covers).
    pub fn disguises_hidden(&self, reach: &Reach) -> bool {
        matches!(&self.0, Implementation::Bubblewrap(bubblewrap) if bubblewrap.overrides_modes(reach))
    }

    /// Starts the program of `command` within `reach`. It never starts unconfined.
    ///
    /// The process gets the command's arguments and folder, and only the variables that were set on
    /// it. It leads a process group of its own. `start` is given the command to run in place of
    /// `command`: it sets the standard streams and spawns it, perhaps on another thread.
    pub fn spawn<C: Send + 'static>(
        &self,
        command: &Command,
        reach: &Reach,
        start: impl FnOnce(Command) -> io::Result<C> + Send + 'static,
    ) -> io::Result<(C, Tether)> {
        match &self.0 {
            Implementation::Bubblewrap(bubblewrap) => bubblewrap.spawn(command, reach, start),
            Implementation::Landlock => landlock::spawn(command, reach, start),
            Implementation::Seatbelt(seatbelt) => {
                let child = start(seatbelt.wrap(command, reach))?;
                Ok((child, Tether::inert()))
            }
        }
    }
}
