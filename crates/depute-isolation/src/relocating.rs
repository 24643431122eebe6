//! Points installed dependencies at the copy that they were copied into.
//!
//! Python environments and the scripts in `node_modules/.bin` hold the project's absolute path. Where no mount shows
//! the copy at that path, they would run the project's code in place of the copy's.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::Path,
};

use depute_snapshot::Kind;
use depute_types::Mirror;

use crate::files::Item;

const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// `items` are the entries of the rebuilt folders that were copied.
pub(crate) fn relocate(items: &[Item], mirror: &Mirror) {
    for (path, stat) in items {
        let place = mirror.copy.as_std_path().join(path);
        // One that can't be changed fails in the open, since a confined command can't read the project.
        let _ = match stat.kind {
            Kind::Link => relocate_link(&place, mirror),
            Kind::File if stat.size <= MAX_SCRIPT_BYTES && names_places(path) => {
                relocate_text(&place, mirror)
            }
            _ => Ok(()),
        };
    }
}

/// Whether it is a launcher, or tells Python where a package is.
fn names_places(path: &Path) -> bool {
    let is_launcher = path
        .parent()
        .is_some_and(|folder| folder.ends_with("bin") || folder.ends_with(".bin"));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_editable_install =
        name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("_editable");
    is_launcher || is_editable_install
}

fn relocate_link(link: &Path, mirror: &Mirror) -> io::Result<()> {
    let target = link.read_link()?;
    let Ok(inside) = target.strip_prefix(&mirror.project) else {
        return Ok(());
    };
    fs::remove_file(link)?;
    symlink(mirror.copy.as_std_path().join(inside), link)
}

fn relocate_text(file: &Path, mirror: &Mirror) -> io::Result<()> {
    let text = fs::read_to_string(file)?;
    let relocated = mirror.text_in_copy(&text);
    if relocated == text || text.contains('\0') {
        return Ok(());
    }
    // A new file, since the old one may be read-only. Its new time has Python compile it again.
    let permissions = file.metadata()?.permissions();
    fs::remove_file(file)?;
    fs::write(file, relocated)?;
    File::open(file)?.set_permissions(permissions)
}
