//! A scratch git folder, through which git sees a repository's content and none of its
//! configuration.

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    path::Path,
    process::Command,
    time::Duration,
};

use camino::Utf8Path;
use tempfile::TempDir;

use crate::{
    configuration::Setting,
    error::{Error, QueryError},
    layout::Layout,
    process::{self, Bounds, Confinement},
};

/// The settings that say how files are stored and which are ignored. None of them names a program.
const KEPT_SETTINGS: &[&str] = &[
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.excludesfile",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.sparsecheckout",
    "core.symlinks",
];
const OWN_SETTINGS: &[&str] = &["core.quotepath=false", "core.bigfilethreshold=8m"];
/// With these, git tells an unchanged file by its size and time of modification alone.
const SETTINGS_FOR_COPIES: &[&str] = &["core.checkstat=minimal", "core.trustctime=false"];
const MAX_LIST_BYTES: usize = 16 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The length of an object's name in a repository that uses SHA-256.
const SHA256_DIGITS: usize = 64;
const SHA256_CONFIGURATION: &str =
    "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";

/// How git is run on a project's repository.
pub(crate) struct Access {
    pub(crate) layout: Layout,
    pub(crate) environment: Vec<(OsString, OsString)>,
    pub(crate) confinement: Option<Confinement>,
    /// Whether the working tree was copied with its index.
    pub(crate) is_copy: bool,
}

pub(crate) struct View<'a> {
    access: &'a Access,
    /// Where git starts, so that paths count from there.
    project: &'a Utf8Path,
    is_stopped: &'a dyn Fn() -> bool,
    scratch: TempDir,
    /// The repository's confinement, with the scratch folder open.
    confinement: Option<Confinement>,
    /// All that git is told of the configuration, each as `name=value`.
    settings: Vec<String>,
    /// The names of the filters that are set up.
    filters: Vec<String>,
    is_partial_clone: bool,
    /// `None` before the first commit.
    pub(crate) head: Option<String>,
    pub(crate) empty_tree: String,
}

impl<'a> View<'a> {
    pub(crate) fn new(
        access: &'a Access,
        project: &'a Utf8Path,
        is_stopped: &'a dyn Fn() -> bool,
    ) -> Result<Self, Error> {
        let scratch = tempfile::tempdir()?;
        let mut confinement = access.confinement.clone();
        if let Some(confinement) = &mut confinement {
            let folder = <&Utf8Path>::try_from(scratch.path()).map_err(io::Error::other)?;
            confinement.reach.allow_writing(folder);
        }
        let mut view = Self {
            access,
            project,
            is_stopped,
            scratch,
            confinement,
            settings: Vec::new(),
            filters: Vec::new(),
            is_partial_clone: false,
            head: None,
            empty_tree: String::new(),
        };
        view.read_configuration()?;
        view.empty_tree = view.ask_repository(&["hash-object", "-t", "tree", "--stdin"])?;
        view.head = view.commit("HEAD").ok();
        view.fill_scratch()?;
        Ok(view)
    }

    fn read_configuration(&mut self) -> Result<(), Error> {
        let variable = |name| process::variable(&self.access.environment, name);
        let home = variable("HOME");
        // Git gets no home folder, so it is told where the user's rules are by default.
        let users_folder = variable("XDG_CONFIG_HOME")
            .map(str::to_owned)
            .or_else(|| Some(format!("{}/.config", home?)));
        if let Some(folder) = users_folder {
            self.settings
                .push(format!("core.excludesfile={folder}/git/ignore"));
            self.settings
                .push(format!("core.attributesfile={folder}/git/attributes"));
        }

        let listed = self.ask_repository(&["config", "--list", "-z"])?;
        for Setting { name, value } in Setting::parse_list(&listed) {
            if KEPT_SETTINGS.contains(&name.as_str()) {
                self.settings.push(match value.strip_prefix("~/") {
                    Some(rest) => format!("{name}={}/{rest}", home.unwrap_or_default()),
                    None => format!("{name}={value}"),
                });
            } else if let Some(filter_and_key) = name.strip_prefix("filter.")
                && let Some((filter, _)) = filter_and_key.rsplit_once('.')
            {
                self.filters.push(filter.into());
            } else if name.ends_with(".promisor") && value == "true" {
                self.is_partial_clone = true;
            }
        }
        if self.access.is_copy {
            self.settings
                .extend(SETTINGS_FOR_COPIES.iter().map(ToString::to_string));
        }
        self.settings
            .extend(OWN_SETTINGS.iter().map(ToString::to_string));
        Ok(())
    }

    /// Gives the scratch folder the repository's `HEAD` and index, its own ignore rules and
    /// attributes, and the ends of its history.
    fn fill_scratch(&self) -> io::Result<()> {
        let scratch = self.scratch.path();
        let Layout { own, common, .. } = &self.access.layout;
        fs::create_dir(scratch.join("refs"))?;
        fs::create_dir(scratch.join("info"))?;
        let head = self.head.as_deref().unwrap_or("ref: refs/heads/unborn");
        fs::write(scratch.join("HEAD"), head)?;
        if self.empty_tree.len() == SHA256_DIGITS {
            fs::write(scratch.join("config"), SHA256_CONFIGURATION)?;
        }
        for name in ["info/attributes", "info/exclude", "shallow"] {
            copy_if_regular(&common.join(name), &scratch.join(name))?;
        }
        for entry in own.read_dir_utf8()?.flatten() {
            let name = entry.file_name();
            if name == "index" || name.starts_with("sharedindex.") {
                copy_if_regular(entry.path(), &scratch.join(name))?;
            }
        }
        Ok(())
    }

    /// The full name of the commit that `revision` means. From here on, git is given only such names.
    pub(crate) fn commit(&self, revision: &str) -> Result<String, Error> {
        let unknown = || QueryError::UnknownCommit(revision.into()).into();
        // A colon names a file, which may lie outside the project, or searches all history.
        if revision.starts_with(['-', '^']) || revision.contains([':', '\0']) {
            return Err(unknown());
        }
        let as_commit = format!("{revision}^{{commit}}");
        match self.ask_repository(&["rev-parse", "--verify", "--quiet", &as_commit]) {
            Ok(name) if name.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(name),
            Ok(_) => Err(unknown()),
            Err(Error::Git(message)) if message.is_empty() => Err(unknown()),
            Err(error) => Err(error),
        }
    }

    /// A commit, or a range of commits, by full names.
    pub(crate) fn commit_or_range(&self, revision: &str) -> Result<String, Error> {
        let revision = revision.trim();
        let end = |name: &str| self.commit(if name.is_empty() { "HEAD" } else { name });
        for dots in ["...", ".."] {
            if let Some((from, to)) = revision.split_once(dots) {
                return Ok(format!("{}{dots}{}", end(from)?, end(to)?));
            }
        }
        self.commit(revision)
    }

    /// Puts the untracked files in our copy of the index, so that a diff has them. Gives the number
    /// of untracked folders that are repositories of their own.
    pub(crate) fn add_new_files(&self, pathspecs: &[String]) -> Result<usize, Error> {
        let list_new = [
            "ls-files",
            "--others",
            "--exclude-standard",
            "--full-name",
            "-z",
        ];
        let listed = self.run(&list_new, pathspecs, MAX_LIST_BYTES)?;
        if listed.len() > MAX_LIST_BYTES {
            return Err(QueryError::TooManyNewFiles.into());
        }
        // An entry without a size or a time never matches its file, so git reads the file, and not
        // the object that the entry names.
        let mode_and_object = format!("100644 {}\t", self.empty_tree);
        let mut entries = Vec::new();
        let mut new_repositories = 0;
        for path in listed.split_inclusive(|&byte| byte == 0) {
            if path.ends_with(b"/\0") {
                new_repositories += 1;
            } else {
                entries.extend_from_slice(mode_and_object.as_bytes());
                entries.extend_from_slice(path);
            }
        }
        let mut update = self.scratch_command(&["update-index", "-z", "--index-info"]);
        update.current_dir(&self.access.layout.top);
        self.output(update, &entries, 0)?;
        Ok(new_repositories)
    }

    /// Those of the project's `files` that git stores through a filter, such as git-crypt's. No
    /// filter runs here, so what the working tree has of them is their plain content.
    pub(crate) fn filtered(&self, files: &[&str]) -> Result<Vec<String>, Error> {
        if self.filters.is_empty() {
            return Ok(Vec::new());
        }
        let command = self.scratch_command(&["check-attr", "--stdin", "-z", "filter"]);
        let listed = self.output(command, files.join("\0").as_bytes(), MAX_LIST_BYTES)?;
        let listed = String::from_utf8_lossy(&listed);
        let fields: Vec<_> = listed.split('\0').collect();
        let mut filtered = Vec::new();
        for [path, _attribute, filter] in fields.as_chunks().0 {
            if self.filters.iter().any(|known| known == filter) {
                filtered.push(path.to_string());
            }
        }
        Ok(filtered)
    }

    /// Runs git through the scratch folder, and gives at most one byte more than `max_bytes`.
    pub(crate) fn run(
        &self,
        arguments: &[&str],
        pathspecs: &[String],
        max_bytes: usize,
    ) -> Result<Vec<u8>, Error> {
        let mut command = self.scratch_command(arguments);
        command.arg("--").args(pathspecs);
        match self.output(command, &[], max_bytes) {
            Err(Error::Git(message)) if self.is_partial_clone => Err(Error::Git(format!(
                "{message}. This is a partial clone, and nothing is fetched"
            ))),
            outcome => outcome,
        }
    }

    /// Runs git on the real git folder. Its configuration then applies, so this is only for
    /// commands that read neither the index nor the working tree.
    pub(crate) fn ask_repository(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = self.command(self.access.layout.own.as_std_path());
        command.args(arguments);
        let printed = self.output(command, &[], MAX_LIST_BYTES)?;
        Ok(String::from_utf8_lossy(&printed).trim().to_owned())
    }

    fn output(&self, command: Command, input: &[u8], max_bytes: usize) -> Result<Vec<u8>, Error> {
        let bounds = Bounds {
            confinement: self.confinement.as_ref(),
            max_bytes,
            time_limit: TIME_LIMIT,
            is_stopped: self.is_stopped,
        };
        match process::output(command, input, &bounds) {
            Err(Error::Git(message)) if self.confinement.is_some() && is_about_access(&message) => {
                Err(Error::Git(format!(
                    "{message}. Git is confined; the user can add a folder to `read` under [sandbox]"
                )))
            }
            outcome => outcome,
        }
    }

    fn scratch_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(self.scratch.path());
        command.env(
            "GIT_OBJECT_DIRECTORY",
            self.access.layout.common.join("objects"),
        );
        // The repository's attributes could name a driver of the user's own.
        process::ignore_users_configuration(&mut command);
        for setting in &self.settings {
            command.args(["-c", setting]);
        }
        command.args(arguments);
        command
    }

    fn command(&self, git_folder: &Path) -> Command {
        let mut command = process::git(
            &self.access.environment,
            git_folder,
            &self.access.layout.top,
        );
        command.current_dir(self.project);
        command
    }
}

/// Whether git complains of a folder that it can't read, such as one that it borrows objects from.
fn is_about_access(message: &str) -> bool {
    message.contains("Permission denied") || message.contains("alternate")
}

/// Copies a regular file with its time of modification, by which git tells a file that changed in
/// the moment when the index was written.
fn copy_if_regular(from: &Utf8Path, to: &Path) -> io::Result<()> {
    let Some(metadata) = from.symlink_metadata().ok().filter(fs::Metadata::is_file) else {
        return Ok(());
    };
    let mut copy = File::create(to)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    copy.set_modified(metadata.modified()?)
}
