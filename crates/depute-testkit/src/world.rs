//! Scratch folders to run in, and helpers for looking at files and processes.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

/// A scratch home and project, side by side, and an environment with nothing of this machine's.
pub struct World {
    /// The folder that holds the home and the project.
    pub root: Utf8PathBuf,
    /// The home folder.
    pub home: Utf8PathBuf,
    /// The project.
    pub project: Utf8PathBuf,
    variables: Vec<(String, String)>,
    _scratch: tempfile::TempDir,
}

impl Default for World {
    fn default() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(scratch.path())
            .unwrap()
            .canonicalize_utf8()
            .unwrap();
        let home = root.join("home");
        let project = root.join("project");
        fs::create_dir(&home).unwrap();
        fs::create_dir(&project).unwrap();
        let variables = vec![
            ("HOME".into(), home.to_string()),
            ("PATH".into(), "/usr/bin:/bin".into()),
        ];
        Self {
            root,
            home,
            project,
            variables,
            _scratch: scratch,
        }
    }
}

impl World {
    /// The key that [`with_anthropic`](Self::with_anthropic) sets.
    pub const KEY: &str = "decoy-anthropic-key";

    /// An empty world.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a variable for its commands.
    #[must_use]
    pub fn with_env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    /// Makes `server` stand in for Anthropic.
    #[must_use]
    pub fn with_anthropic(self, server: &crate::Server) -> Self {
        self.with_env("ANTHROPIC_BASE_URL", server.url())
            .with_env("ANTHROPIC_API_KEY", Self::KEY)
    }

    /// The world's environment variables.
    pub fn variables(&self) -> Vec<(String, String)> {
        self.variables.clone()
    }

    /// A path in the project, or in the home folder after `~/`.
    pub fn path(&self, path: &str) -> Utf8PathBuf {
        path.strip_prefix("~/")
            .map_or_else(|| self.project.join(path), |rest| self.home.join(rest))
    }

    /// Writes a file, and its folders.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Utf8PathBuf {
        let path = self.with_parents(path);
        fs::write(&path, content).unwrap();
        path
    }

    /// Copies a file or a folder of `fixtures/stored` to `path`.
    pub fn restore_fixture(&self, fixture: &str, path: &str) {
        let source = Utf8Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../../fixtures/stored")
            .join(fixture);
        if source.is_file() {
            self.write(path, fs::read(source).unwrap());
            return;
        }
        for entry in source.read_dir_utf8().unwrap() {
            let name = entry.unwrap().file_name().to_owned();
            self.restore_fixture(&format!("{fixture}/{name}"), &format!("{path}/{name}"));
        }
    }

    /// Makes a link at `path`, and its folders.
    pub fn link(&self, path: &str, target: impl AsRef<std::path::Path>) {
        std::os::unix::fs::symlink(target, self.with_parents(path)).unwrap();
    }

    fn with_parents(&self, path: &str) -> Utf8PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// A file's text.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Writes a project agent with these further lines of frontmatter.
    pub fn agent(&self, name: &str, fields: &str) -> Utf8PathBuf {
        self.agent_in(".bricks/agents", name, fields)
    }

    /// Writes a global agent with these further lines of frontmatter.
    pub fn global_agent(&self, name: &str, fields: &str) -> Utf8PathBuf {
        self.agent_in("~/.bricks-project-desktop/agents", name, fields)
    }

    /// Writes an agent in `folder`, with these further lines of frontmatter. Its instructions name the folder.
    pub fn agent_in(&self, folder: &str, name: &str, fields: &str) -> Utf8PathBuf {
        self.write(
            &format!("{folder}/{name}.md"),
            format!("---\nname: {name}\n{fields}\n---\nFrom {folder}.\n"),
        )
    }

    /// Writes the settings.
    pub fn settings(&self, toml: &str) {
        self.write("~/.config/depute/settings.toml", toml);
    }

    /// Runs a script in the project, as the user would, and gives what it printed. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Output::from(self.command("sh", &["-ec", script]).output().unwrap())
            .exits(0)
            .stdout
    }

    /// Gives its user a name for git, and `main` as the first branch.
    #[must_use]
    pub fn with_git_user(self) -> Self {
        let settings =
            "[user]\nname = A\nemail = a@example.invalid\n[init]\ndefaultBranch = main\n";
        self.write(
            "~/.gitconfig",
            format!("{settings}[protocol \"file\"]\nallow = always\n[gc]\nautoDetach = false\n"),
        );
        self
    }

    /// The world's variables, in the form that a process gives its own.
    pub fn environment(&self) -> Vec<(std::ffi::OsString, std::ffi::OsString)> {
        self.variables
            .iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    /// A command in the project, with this world's environment and no input.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&self.project)
            .env_clear()
            .envs(self.variables());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }
}

/// What a command did.
#[derive(Debug, Clone)]
pub struct Output {
    /// Its exit code, or -1 after a signal.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout,
            stderr,
        }
    }
}

impl Output {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "stdout: {}\nstderr: {}",
            self.stdout, self.stderr
        );
        self
    }

    /// Its standard output, as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Its standard output, as JSON Lines.
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// The mode of everything beneath `root` but `.git`, with a file's bytes or a link's target.
pub fn tree(root: &Utf8Path) -> BTreeMap<String, (u32, Option<String>)> {
    let mut found = BTreeMap::new();
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().unwrap();
        if metadata.is_dir() {
            let children = path
                .read_dir_utf8()
                .unwrap()
                .map(|entry| entry.unwrap().into_path());
            pending.extend(children.filter(|child| !child.ends_with(".git")));
        }
        let bytes = || {
            fs::read(&path)
                .ok()
                .map(|bytes| bytes.escape_ascii().to_string())
        };
        let content = path.read_link_utf8().ok().map(String::from).or_else(bytes);
        found.insert(
            path.strip_prefix(root).unwrap().to_string(),
            (metadata.mode(), content),
        );
    }
    found
}

/// Waits for a condition. The deadline only keeps a failing test from hanging.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Asserts that a text contains each of some parts.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&$part.to_string()), "`{}` is not in:\n{text}", $part);)+
    }};
}

/// Whether the process with this id is alive. One that only waits to be reaped is not.
pub fn is_running(pid: &str) -> bool {
    let state = Command::new("ps")
        .args(["-o", "stat=", "-p", pid])
        .output()
        .unwrap()
        .stdout;
    state
        .trim_ascii()
        .first()
        .is_some_and(|state| *state != b'Z')
}

/// Has a shell, and all that it starts, hold a lock on the file `lock`. A confined process has no id that means
/// anything outside.
pub const HOLD_LOCK: &str = "exec 9> lock; perl -e 'open my $file, q(>&=), 9; flock $file, 2'";

/// Whether any process that inherited [`HOLD_LOCK`] is alive.
pub fn is_locked(path: &Utf8Path) -> bool {
    fs::File::open(path).unwrap().try_lock().is_err()
}
