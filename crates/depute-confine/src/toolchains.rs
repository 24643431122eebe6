//! The paths that ordinary work needs.

use std::{ffi::OsString, fs, os::unix::fs::PermissionsExt};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::reach::Reach;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /etc/resolv.conf /opt /sys /nix /snap /gnu /home/linuxbrew/.linuxbrew";
/// `/System` as a whole would lead to the user's files, by way of `/System/Volumes/Data`.
const SYSTEM_OF_MACOS: &str = "/System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple \
    /Library/Developer /Library/Frameworks /Library/Java /Library/Preferences /Applications/Xcode.app /var/db/dyld \
    /var/db/timezone /var/select";
const IN_HOME: &str = ".rustup .pyenv .nvm .volta .rbenv .sdkman .asdf .local/share/mise .local/share/uv .local/share/fnm \
    .local/share/pipx .config/go/env .m2/repository";
/// The variables that move a toolchain, or name the certificates that it trusts.
const IN_VARIABLES: &str = "RUSTUP_HOME PYENV_ROOT NVM_DIR JAVA_HOME GOROOT VIRTUAL_ENV CONDA_PREFIX \
    SSL_CERT_FILE NODE_EXTRA_CA_CERTS";
/// What a folder of programs needs of its neighbours.
const BESIDE_PROGRAMS: &str = "lib lib64 libexec include";
/// One of these beside a folder of programs shows that all there is one installation: Python, Go, Java, Maven, Conda.
const MARKS: &str = "pyvenv.cfg go.env release bin/m2.conf conda-meta";
const CARGO_CACHES: &str = "registry git .package-cache .package-cache-mutate .global-cache";

fn each<'a>(folder: Option<&'a Utf8Path>, names: &'a str) -> impl Iterator<Item = Utf8PathBuf> {
    folder
        .into_iter()
        .flat_map(|folder| names.split_whitespace().map(|name| folder.join(name)))
}

struct Variables<'a>(&'a [(OsString, OsString)]);

impl Variables<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(key, _)| key == name)?
            .1
            .to_str()
            .filter(|value| !value.is_empty())
    }

    fn folder(&self, name: &str, in_home: &str) -> Option<Utf8PathBuf> {
        self.get(name)
            .map(Into::into)
            .or_else(|| Some(Utf8Path::new(self.get("HOME")?).join(in_home)))
    }

    /// Go takes its settings from the environment, and else from a file of its own.
    fn go_modules(&self) -> Option<Utf8PathBuf> {
        let file = self
            .folder("XDG_CONFIG_HOME", ".config")
            .map(|it| it.join("go/env"))
            .filter(|it| it.is_file());
        let saved = file
            .and_then(|file| fs::read_to_string(file).ok())
            .unwrap_or_default();
        let setting = |name| {
            self.get(name).or_else(|| {
                saved
                    .lines()
                    .find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
            })
        };
        let workspace = || {
            setting("GOPATH")
                .and_then(|all| all.split(':').next())
                .map(Into::into)
        };
        let usual = || {
            Some(
                workspace()
                    .or_else(|| self.folder("GOPATH", "go"))?
                    .join("pkg/mod"),
            )
        };
        setting("GOMODCACHE").map(Into::into).or_else(usual)
    }
}

impl Reach {
    /// Lets it read the system's own folders.
    pub fn allow_system(&mut self) {
        SYSTEM
            .split_whitespace()
            .for_each(|path| self.allow_reading(path));
        if cfg!(target_os = "macos") {
            SYSTEM_OF_MACOS
                .split_whitespace()
                .for_each(|path| self.allow_reading(path));
        }
    }

    /// Lets it read the toolchains that these variables lead to, and with the network, write Cargo's and Go's downloads.
    /// Nothing is taken from a place that it may write, or from `project`, since a link there could lead anywhere.
    pub fn allow_toolchains(&mut self, variables: &[(OsString, OsString)], project: &Utf8Path) {
        let variables = Variables(variables);
        let (cargo, modules) = (
            variables.folder("CARGO_HOME", ".cargo"),
            variables.go_modules(),
        );
        let home = variables.get("HOME").map(|home| real_path(home.as_ref()));
        self.home = variables
            .get("HOME")
            .map(Utf8PathBuf::from)
            .filter(|it| it.is_absolute() && Some(it) == home.as_ref());
        let mut untrusted = self.clone();
        untrusted.write.insert(project.to_owned());

        let mut wanted = Vec::from_iter(each(variables.get("HOME").map(Utf8Path::new), IN_HOME));
        wanted.extend(cargo.iter().chain(&modules).cloned());
        wanted.extend(
            IN_VARIABLES
                .split_whitespace()
                .filter_map(|name| variables.get(name))
                .map(Into::into),
        );
        let folders = variables
            .get("PATH")
            .unwrap_or_default()
            .split(':')
            .map(Utf8Path::new);
        let mut listed = Vec::new();
        for programs in folders.filter(|folder| folder.is_absolute() && !untrusted.steers(folder)) {
            wanted.extend(installation(programs));
            if !listed.contains(&real_path(programs)) {
                listed.push(real_path(programs));
                wanted.extend(self.linked_from_elsewhere(programs));
            }
        }
        for path in wanted
            .iter()
            .filter(|path| path.exists() && !untrusted.steers(path))
        {
            self.allow_reading_beside(home.as_deref(), path);
        }

        if self.network {
            let cargo = cargo.filter(|cargo| cargo.is_dir());
            // Only what exists can be allowed.
            each(cargo.as_deref(), "registry git").for_each(|folder| drop(fs::create_dir(folder)));
            let sums = modules
                .iter()
                .map(|modules| modules.with_file_name("sumdb"));
            let downloads = each(cargo.as_deref(), CARGO_CACHES)
                .chain(sums)
                .chain(modules.clone());
            downloads
                .filter(|path| !untrusted.steers(path))
                .for_each(|path| self.allow_writing(path));
        }
    }

    /// What the links in a folder of programs need in order to run.
    fn linked_from_elsewhere(&self, programs: &Utf8Path) -> Vec<Utf8PathBuf> {
        let entries = programs.read_dir_utf8().into_iter().flatten().flatten();
        let mut wanted = Vec::new();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            // A link to a neighbour needs no more than that neighbour does.
            let Some(target) = link
                .path()
                .read_link_utf8()
                .ok()
                .filter(|it| it.as_str().contains('/'))
            else {
                continue;
            };
            let Some(real) = link
                .path()
                .canonicalize_utf8()
                .ok()
                .filter(|real| !self.reads(real))
            else {
                continue;
            };
            if !real
                .metadata()
                .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
            {
                continue;
            }
            let modules = real
                .ancestors()
                .filter(|folder| folder.ends_with("node_modules"))
                .last();
            wanted.extend(modules.map(Into::into));
            wanted.extend(
                real.parent()
                    .filter(|folder| folder.ends_with("bin"))
                    .into_iter()
                    .flat_map(installation),
            );
            wanted.push(programs.join(target));
        }
        wanted
    }
}

/// A folder of programs, and what they need.
fn installation(programs: &Utf8Path) -> Vec<Utf8PathBuf> {
    let is_whole = |root: &&Utf8Path| {
        each(Some(root), MARKS).any(|mark| mark.is_file() || mark.join("history").is_file())
    };
    let root = programs.parent().filter(|root| *root != "/");
    let whole = root.filter(is_whole).map(Into::into);
    each(root, BESIDE_PROGRAMS)
        .chain([programs.into()])
        .chain(whole)
        .collect()
}
