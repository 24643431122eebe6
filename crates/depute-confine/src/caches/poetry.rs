//! Finds the environments in Poetry's cache that belong to a project.

use base64::{Engine, engine::general_purpose::URL_SAFE};
use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;
use sha2::{Digest, Sha256};

use super::layers::folders_in;
use crate::Reach;

/// How far beneath a project's root its Python packages are looked for.
const MAX_DEPTH: usize = 3;
const HASH_CHARS: usize = 8;

/// The real path of each environment in `cache` whose package lies in `project`, and can be written within `reach`.
pub(super) fn environments(
    cache: &Utf8Path,
    project: &Utf8Path,
    reach: &Reach,
) -> Vec<Utf8PathBuf> {
    let mut environments = folders_in(&real_path(cache).join("virtualenvs"));
    // A link could lead anywhere.
    environments.retain(|environment| real_path(environment) == *environment);
    if environments.is_empty() {
        return environments;
    }
    let name_parts: Vec<String> = packages_in(project, MAX_DEPTH)
        .iter()
        .filter(|package| reach.writes(package))
        .map(|package| name_part(package))
        .collect();
    environments.retain(|environment| {
        let name = environment.file_name().unwrap_or_default();
        name_parts.iter().any(|part| name.contains(part))
    });
    environments
}

fn packages_in(folder: &Utf8Path, depth: usize) -> Vec<Utf8PathBuf> {
    let mut packages = Vec::new();
    if folder.join("pyproject.toml").is_file() {
        packages.push(folder.to_owned());
    }
    if depth == 0 {
        return packages;
    }
    for subfolder in folders_in(folder) {
        let name = subfolder.file_name().unwrap_or_default();
        if !name.starts_with('.') && name != "node_modules" {
            packages.extend(packages_in(&subfolder, depth - 1));
        }
    }
    packages
}

/// Poetry names an environment `NAME-HASH-pyVERSION`, where the hash is that of the package's real path.
fn name_part(package: &Utf8Path) -> String {
    let hash = URL_SAFE.encode(Sha256::digest(package.as_str()));
    format!("-{}-py", &hash[..HASH_CHARS])
}
