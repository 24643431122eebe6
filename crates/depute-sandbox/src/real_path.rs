//! Resolves links in a path that need not exist.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

/// Linux's own limit. A link beyond it stays in the path, where opening refuses it.
const MAX_LINKS: u8 = 40;

/// Where an absolute path leads after `..` and links, even if nothing is there yet.
pub fn real_path(path: &Utf8Path) -> Utf8PathBuf {
    real_path_from(Utf8Path::new("/"), path)
}

/// Where `path` leads from the folder `start`, whose own path must have no links.
pub(crate) fn real_path_from(start: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    let mut real = start.to_owned();
    let mut links_left = MAX_LINKS;
    follow(&mut real, path, &mut links_left);
    real
}

fn follow(real: &mut Utf8PathBuf, path: &Utf8Path, links_left: &mut u8) {
    for component in path.components() {
        match component {
            Utf8Component::CurDir => {}
            Utf8Component::ParentDir => _ = real.pop(),
            Utf8Component::RootDir | Utf8Component::Prefix(_) => real.push(component),
            Utf8Component::Normal(name) => {
                real.push(name);
                if *links_left > 0
                    && let Ok(target) = real.read_link_utf8()
                {
                    *links_left -= 1;
                    real.pop();
                    follow(real, &target, links_left);
                }
            }
        }
    }
}
