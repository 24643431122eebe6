use std::{fmt, io, process::Command, sync::mpsc, thread};

use camino::Utf8Path;

use crate::{
    bubblewrap::Bubblewrap,
    landlock,
    reach::{Reach, is_in},
};

/// A means of confinement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Namespaces, set up by the program `bwrap`.
    Bubblewrap,
    /// The kernel's own rules, from Linux 6.7.
    Landlock,
}

/// In lower case.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
        })
    }
}

/// Why nothing can be confined in the way that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// A means of confinement that works here.
#[derive(Debug, Clone)]
pub struct Confiner(Option<Bubblewrap>);

/// Under bubblewrap, a process and all that it started are killed when this is dropped, or when we die.
#[derive(Debug)]
#[must_use]
pub struct Tether(#[expect(dead_code, reason = "dropping it ends a thread")] mpsc::Sender<()>);

impl Confiner {
    /// The `wanted` back end, or else the best that works. `bwrap` is looked for in the folders of `path`, except where
    /// a process of this `reach` could have put it, and is tried once.
    pub fn find(wanted: Option<Backend>, path: &str, reach: &Reach) -> Result<Self, Unavailable> {
        let bubblewrap = || Bubblewrap::find(path, reach).map(|found| Self(Some(found)));
        let landlock = || match landlock::is_available() {
            true => Ok(Self(None)),
            false => Err("Landlock takes Linux 6.7 or later, with Landlock switched on".to_owned()),
        };
        match wanted {
            Some(Backend::Bubblewrap) => bubblewrap(),
            Some(Backend::Landlock) => landlock(),
            None => bubblewrap().or_else(|first| landlock().map_err(|second| format!("{first}; {second}"))),
        }
        .map_err(Unavailable)
    }

    /// Which it is.
    pub fn backend(&self) -> Backend {
        self.0.as_ref().map_or(Backend::Landlock, |_| Backend::Bubblewrap)
    }

    /// What it can't close on this machine, for people.
    pub fn leaves_open(&self) -> Vec<&'static str> {
        match self.0 {
            Some(_) => vec![
                "a protected path that is a link, or doesn't exist yet",
                "Unix sockets in readable folders",
            ],
            None => landlock::leaves_open(),
        }
    }

    /// Whether a folder can be lent with a layer for writes, where that lies beside this empty folder. It tries that.
    #[doc(hidden)]
    pub fn can_layer(&self, scratch: &Utf8Path) -> bool {
        self.0.as_ref().is_some_and(|bubblewrap| bubblewrap.can_layer(scratch))
    }

    /// Whether a process could read this real path even though it was [hidden](Reach::hide). Landlock can't close a
    /// part of a writable folder.
    pub fn exposes(&self, reach: &Reach, path: &Utf8Path) -> bool {
        self.0.is_none() && is_in(&reach.write, path)
    }

    /// Starts the program of `command`, with its arguments and folder, and only the variables that were set on it. `start`
    /// is given the command to run in its place: it sets the standard streams and spawns it, on another thread. The
    /// process leads a group of its own. It never starts unconfined.
    pub fn spawn<C: Send + 'static>(
        &self,
        command: &Command,
        reach: &Reach,
        start: impl FnOnce(Command) -> io::Result<C> + Send + 'static,
    ) -> io::Result<(C, Tether)> {
        let (command, rules) = match &self.0 {
            Some(bubblewrap) => (bubblewrap.wrap(command, reach), None),
            None => landlock::wrap(command, reach).map(|(command, rules)| (command, Some(rules)))?,
        };
        let ((started, outcome), (tether, released)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().spawn(move || match rules {
            // Landlock binds a thread and its children. The thread shares our memory, so it ends at once.
            Some(rules) => drop(started.send(rules.bind_this_thread().and_then(|()| start(command)))),
            // Bubblewrap dies with the thread that started it.
            None => drop((started.send(start(command)), released.recv())),
        })?;
        Ok((outcome.recv().map_err(io::Error::other)??, Tether(tether)))
    }
}
