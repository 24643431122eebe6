use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

/// Linux's own limit. A link beyond it stays in the path, where opening refuses it.
const MAX_LINKS: u8 = 40;

/// Where an absolute path leads after `..` and links, even if nothing is there yet.
pub fn real_path(path: &Utf8Path) -> Utf8PathBuf {
    beneath(Utf8Path::new("/"), path)
}

/// The same for a path that is relative to `real`, which must itself be real.
pub(crate) fn beneath(real: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    let mut real = real.to_owned();
    let mut links_left = MAX_LINKS;
    follow(&mut real, path, &mut links_left);
    real
}

fn follow(real: &mut Utf8PathBuf, path: &Utf8Path, links_left: &mut u8) {
    for component in path.components() {
        match component {
            Utf8Component::CurDir => {}
            Utf8Component::ParentDir => drop(real.pop()),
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
