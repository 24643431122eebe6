//! Points installed dependencies at the copy that they were copied into.
//!
//! Python environments and the scripts in `node_modules/.bin` contain the project's absolute path.
//! Unless the copy is mounted at that path, they would run the project's code instead of the copy's.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::Path,
};

use depute_snapshot::FileKind;
use depute_types::Mirror;

use crate::copier::Item;

const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Replaces the project's path with the copy's in `items`, the copied contents of rebuilt folders.
pub(crate) fn relocate(items: &[Item], mirror: &Mirror) {
    for Item { path, stat } in items {
        let in_copy = mirror.copy.as_std_path().join(path);
        // A file that can't be changed fails visibly when it is used, because a confined command
        // can't read the project.
        let _ = match stat.kind {
            FileKind::Link => relocate_link(&in_copy, mirror),
            FileKind::File if stat.size <= MAX_SCRIPT_BYTES && may_contain_project_path(path) => {
                relocate_text(&in_copy, mirror)
            }
            _ => Ok(()),
        };
    }
}

/// Whether the file is a launcher, or tells Python where a package is.
fn may_contain_project_path(path: &Path) -> bool {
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
    let Ok(relative) = target.strip_prefix(&mirror.project) else {
        return Ok(());
    };
    fs::remove_file(link)?;
    symlink(mirror.copy.as_std_path().join(relative), link)
}

fn relocate_text(file: &Path, mirror: &Mirror) -> io::Result<()> {
    let text = fs::read_to_string(file)?;
    let relocated = mirror.text_in_copy(&text);
    if relocated == text || text.contains('\0') {
        return Ok(());
    }
    // The file is replaced because it may be read-only. Its new time makes Python compile it again.
    let permissions = file.metadata()?.permissions();
    fs::remove_file(file)?;
    fs::write(file, relocated)?;
    File::open(file)?.set_permissions(permissions)
}
