//! Opens the user's package caches to the commands of one project.

use std::{io, process::Command};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{
    CacheLayers, CacheUse, CachesVersion, Confiner, OpenCaches, PackageCaches, Reach,
};
use depute_text::{cut, quoted};

const MAX_PATHS_CHARS: usize = 300;

/// The user's package caches. Each way of using them is prepared when the first command needs it.
#[derive(Debug)]
pub(super) struct Caches {
    found: PackageCaches,
    without_network: Option<Prepared>,
    with_network: Option<Prepared>,
    /// Gets the stand-ins for folders of caches, and the overlays.
    scratch: NewFolders,
}

#[derive(Debug)]
struct Prepared {
    open: OpenCaches,
    version: CachesVersion,
}

/// Gives out names of folders. A command may have put links into an earlier folder, so none is used twice.
#[derive(Debug)]
struct NewFolders {
    parent: Utf8PathBuf,
    count: usize,
}

impl NewFolders {
    fn next(&mut self) -> Utf8PathBuf {
        self.count += 1;
        self.parent.join(format!("caches-{}", self.count))
    }
}

impl Caches {
    pub(super) fn new(found: PackageCaches, scratch: &Utf8Path) -> Self {
        Self {
            found,
            without_network: None,
            with_network: None,
            scratch: NewFolders {
                parent: scratch.into(),
                count: 0,
            },
        }
    }

    /// Opens the caches to a command that works on `project`. With the network, it may add to them.
    pub(super) fn open(
        &mut self,
        confiner: &Confiner,
        project: &Utf8Path,
        reach: &mut Reach,
        command: &mut Command,
    ) -> io::Result<CacheLayers> {
        let has_network = reach.has_network();
        let earlier = self.slot(has_network).take();
        let prepared = match earlier {
            Some(prepared) if prepared.version == self.found.version() => prepared,
            _ => self.prepare(confiner, has_network)?,
        };
        let layers = prepared.open.add_to(reach, project, self.scratch.next());
        command.envs(prepared.open.variables.iter().cloned());
        *self.slot(has_network) = Some(prepared);
        Ok(layers)
    }

    fn slot(&mut self, has_network: bool) -> &mut Option<Prepared> {
        match has_network {
            true => &mut self.with_network,
            false => &mut self.without_network,
        }
    }

    fn prepare(&mut self, confiner: &Confiner, has_network: bool) -> io::Result<Prepared> {
        let how = match has_network {
            true => self.way_to_add(confiner)?,
            false => self.way_to_read(confiner),
        };
        Ok(Prepared {
            version: self.found.version(),
            open: self.found.open(how, &self.scratch.next())?,
        })
    }

    fn way_to_add(&mut self, confiner: &Confiner) -> io::Result<CacheUse> {
        let caches = self.found.make_missing();
        let trial = self.scratch.next();
        std::fs::create_dir(&trial)?;
        if confiner.can_layer(&trial) && confiner.can_discard_writes(&caches) {
            Ok(CacheUse::AddThroughLayers)
        } else {
            Ok(CacheUse::Download)
        }
    }

    fn way_to_read(&self, confiner: &Confiner) -> CacheUse {
        let layered = self.found.written_to_read();
        if !layered.is_empty() && confiner.can_discard_writes(&layered) {
            CacheUse::ReadThroughLayers
        } else {
            CacheUse::Read
        }
    }
}

/// Moves what an ended command added into the caches. Returns a note for the model if some of its work there was not kept.
pub(crate) fn keep_additions(layers: CacheLayers, was_stopped: bool) -> Option<String> {
    let not_kept = layers.keep_additions(was_stopped);
    if not_kept.is_empty() {
        return None;
    }
    let paths = quoted(&not_kept);
    Some(format!(
        "[Package caches only take additions. What the command did at these paths was not kept: {}]",
        cut(&paths, MAX_PATHS_CHARS),
    ))
}
