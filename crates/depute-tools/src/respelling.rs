//! Finds a file whose name only looks like the one that a model wrote.
//!
//! macOS puts a narrow space into a screenshot's name, and stores an accent apart from its letter. A model writes neither.

use camino::{Utf8Path, Utf8PathBuf};
use unicode_normalization::UnicodeNormalization;

use crate::workspace::Workspace;

const MAX_NAMES_COMPARED: usize = 10_000;

impl Workspace {
    /// `written` with each name spelt as it is on the disk, if that differs only by Unicode form or by the kind of space,
    /// and only one name does. It blocks.
    pub(crate) fn respelled(&self, written: &str) -> Option<String> {
        let mut path = Utf8PathBuf::new();
        for name in Utf8Path::new(written) {
            let on_disk =
                |path: &Utf8Path| self.sandbox.base().join(&*self.path_in_copy(path.as_str()));
            let folder = on_disk(&path);
            let is_missing = on_disk(&path.join(name)).symlink_metadata().is_err();
            let can_list = is_missing && self.sandbox.locate(&folder).is_ok();
            match can_list.then(|| only_look_alike(&folder, name)).flatten() {
                Some(real_name) => path.push(real_name),
                None => path.push(name),
            }
        }
        (path != written).then(|| path.into())
    }
}

fn only_look_alike(folder: &Utf8Path, name: &str) -> Option<String> {
    let wanted = normalized(name);
    let entries = folder
        .read_dir_utf8()
        .ok()?
        .flatten()
        .take(MAX_NAMES_COMPARED);
    let mut alike = entries.filter(|entry| normalized(entry.file_name()) == wanted);
    let first = alike.next()?;
    alike.next().is_none().then(|| first.file_name().into())
}

fn normalized(name: &str) -> String {
    let plain_space = |c: char| {
        if c.is_whitespace() && !c.is_control() {
            ' '
        } else {
            c
        }
    };
    name.nfc().map(plain_space).collect()
}
