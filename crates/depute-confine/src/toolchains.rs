//! The paths that ordinary work needs: the system's folders, and the user's toolchains.

use std::{ffi::OsString, fs, os::unix::fs::PermissionsExt};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::{reach::Reach, variables::Environment};

const SYSTEM_PATHS: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/etc/resolv.conf",
    "/opt",
    "/sys",
    "/nix",
    "/snap",
    "/gnu",
    "/home/linuxbrew/.linuxbrew",
];
/// `/System` as a whole would lead to the user's files, by way of `/System/Volumes/Data`.
const MACOS_SYSTEM_PATHS: &[&str] = &[
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/Library/Preferences",
    "/Applications/Xcode.app",
    "/var/db/dyld",
    "/var/db/timezone",
    "/var/select",
];
const TOOLCHAINS_IN_HOME: &[&str] = &[
    ".rustup",
    ".pyenv",
    ".nvm",
    ".volta",
    ".rbenv",
    ".sdkman",
    ".asdf",
    ".local/share/mise",
    ".local/share/uv",
    ".local/share/fnm",
    ".local/share/pipx",
    ".config/go/env",
    ".local/share/pnpm",
    ".local/share/pypoetry",
    ".local/share/virtualenvs",
    ".config/pypoetry/config.toml",
];
/// The variables that move a toolchain, or name the certificates that it trusts.
const TOOLCHAIN_VARIABLES: &[&str] = &[
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "NVM_DIR",
    "JAVA_HOME",
    "GOROOT",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
];
/// The folders beside a `bin` folder that its programs need.
const BIN_SIBLINGS: &[&str] = &["lib", "lib64", "libexec", "include"];
/// One of these beside a `bin` folder shows that its parent is one installation, of Python, Go,
/// Java, Maven or Conda.
const INSTALLATION_MARKERS: &[&str] = &[
    "pyvenv.cfg",
    "go.env",
    "release",
    "bin/m2.conf",
    "conda-meta",
];

impl Reach {
    /// Lets the process read the system's own folders.
    pub fn allow_system(&mut self) {
        for path in SYSTEM_PATHS {
            self.allow_reading(path);
        }
        if cfg!(target_os = "macos") {
            for path in MACOS_SYSTEM_PATHS {
                self.allow_reading(path);
            }
        }
    }

    /// Lets the process read the toolchains that these variables lead to.
    ///
    /// Nothing is taken from a place that the process may write, or from `project`, since a link
    /// there could lead anywhere.
    pub fn allow_toolchains(&mut self, variables: &[(OsString, OsString)], project: &Utf8Path) {
        let environment = Environment(variables);
        let real_home = environment.home().map(real_path);
        // A home that is named through a link can't simply be made as an empty folder.
        self.home = real_home
            .clone()
            .filter(|real| environment.home() == Some(real));

        let mut untrusted = self.clone();
        untrusted.distrust(project);
        let is_trusted = |path: &Utf8Path| !untrusted.can_tamper_with(path);

        let mut wanted = environment.toolchains();
        wanted.extend(environment.cargo_home());
        wanted.extend(environment.go_module_cache());
        wanted.extend(self.installations_on_path(&environment, is_trusted));
        for path in wanted {
            if path.exists() && is_trusted(&path) {
                self.allow_reading_except_home(&path, real_home.as_deref());
            }
        }
    }

    /// What the programs on `PATH` need in order to run.
    fn installations_on_path(
        &self,
        environment: &Environment<'_>,
        is_trusted: impl Fn(&Utf8Path) -> bool,
    ) -> Vec<Utf8PathBuf> {
        let mut needed = Vec::new();
        let mut searched = Vec::new();
        for bin in environment.get("PATH").unwrap_or_default().split(':') {
            let bin = Utf8Path::new(bin);
            if !bin.is_absolute() || !is_trusted(bin) {
                continue;
            }
            needed.extend(installation_of(bin));
            let real = real_path(bin);
            if !searched.contains(&real) {
                searched.push(real);
                needed.extend(self.linked_installations(bin));
            }
        }
        needed
    }

    /// What the programs that are linked into `bin` need in order to run.
    fn linked_installations(&self, bin: &Utf8Path) -> Vec<Utf8PathBuf> {
        let mut needed = Vec::new();
        let Ok(entries) = bin.read_dir_utf8() else {
            return needed;
        };
        let links = entries
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        for link in links {
            let Ok(target) = link.path().read_link_utf8() else {
                continue;
            };
            // A link to a neighbour needs no more than that neighbour does.
            if !target.as_str().contains('/') {
                continue;
            }
            let Ok(program) = link.path().canonicalize_utf8() else {
                continue;
            };
            if self.reads(&program) || !is_executable(&program) {
                continue;
            }
            let outermost_modules = program
                .ancestors()
                .filter(|folder| folder.ends_with("node_modules"))
                .last();
            if let Some(modules) = outermost_modules {
                needed.push(modules.into());
            }
            if let Some(folder) = program.parent()
                && folder.ends_with("bin")
            {
                needed.extend(installation_of(folder));
            }
            needed.push(bin.join(target));
        }
        needed
    }
}

fn is_executable(path: &Utf8Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// A folder of programs, and the folders around it that they need.
fn installation_of(bin: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut paths = vec![bin.to_owned()];
    let Some(root) = bin.parent().filter(|root| *root != "/") else {
        return paths;
    };
    paths.extend(join_each(root, BIN_SIBLINGS));
    // Conda's marker is a folder, which has the file `history`.
    let is_present = |marker: Utf8PathBuf| marker.is_file() || marker.join("history").is_file();
    if join_each(root, INSTALLATION_MARKERS).any(is_present) {
        paths.push(root.into());
    }
    paths
}

fn join_each(folder: &Utf8Path, names: &[&str]) -> impl Iterator<Item = Utf8PathBuf> {
    names.iter().map(|name| folder.join(name))
}

impl Environment<'_> {
    /// The usual places of toolchains, and those that variables name.
    fn toolchains(&self) -> Vec<Utf8PathBuf> {
        let named = TOOLCHAIN_VARIABLES.iter().filter_map(|name| self.get(name));
        let mut paths: Vec<Utf8PathBuf> = named.map(Into::into).collect();
        if let Some(home) = self.home() {
            paths.extend(join_each(home, TOOLCHAINS_IN_HOME));
        }
        paths
    }

    pub(crate) fn cargo_home(&self) -> Option<Utf8PathBuf> {
        self.folder("CARGO_HOME", ".cargo")
    }

    /// Where Go keeps its modules. It takes each setting from the environment, or else from a file of its own.
    pub(crate) fn go_module_cache(&self) -> Option<Utf8PathBuf> {
        let saved_settings = self
            .folder("XDG_CONFIG_HOME", ".config")
            .map(|config| config.join("go/env"))
            .filter(|file| file.is_file())
            .and_then(|file| fs::read_to_string(file).ok())
            .unwrap_or_default();
        let saved = |name: &str| {
            saved_settings
                .lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
        };
        let setting = |name| self.get(name).or_else(|| saved(name));

        if let Some(cache) = setting("GOMODCACHE") {
            return Some(cache.into());
        }
        let workspace = match setting("GOPATH") {
            Some(workspaces) => workspaces.split(':').next()?.into(),
            None => self.home()?.join("go"),
        };
        Some(workspace.join("pkg/mod"))
    }
}
