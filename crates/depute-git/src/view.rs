//! A scratch git folder, through which git sees a repository's content and none of its configuration.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Seek, Write},
    path::Path,
    process::{Command, Stdio},
};

use camino::Utf8Path;
use depute_confine::{Confiner, Reach};
use tempfile::TempDir;

use crate::{
    error::Error,
    layout::Layout,
    process::{self, IsStopped, TIME_LIMIT},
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
const MAX_LIST_BYTES: usize = 16 << 20;
/// The length of an object's name in a repository that uses SHA-256.
pub(crate) const SHA256_DIGITS: usize = 64;
pub(crate) const SHA256_FORMAT: &str =
    "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";

pub(crate) struct View<'a> {
    layout: &'a Layout,
    project: &'a Utf8Path,
    environment: &'a [(OsString, OsString)],
    is_stopped: IsStopped<'a>,
    scratch: TempDir,
    confined: Option<(Confiner, Reach)>,
    pub(crate) settings: Vec<String>,
    /// The names of the filters that are set up.
    filters: Vec<String>,
    /// Whether it is a partial clone.
    is_partial: bool,
    /// `None` before the first commit.
    pub(crate) head: Option<String>,
    /// The tree with nothing in it.
    pub(crate) nothing: String,
}

impl<'a> View<'a> {
    pub(crate) fn new(
        layout: &'a Layout,
        project: &'a Utf8Path,
        environment: &'a [(OsString, OsString)],
        mut confined: Option<(Confiner, Reach)>,
        is_stopped: IsStopped<'a>,
    ) -> Result<Self, Error> {
        let (scratch, (settings, is_partial, head, nothing)) =
            (tempfile::tempdir()?, Default::default());
        if let Some((_, reach)) = &mut confined {
            reach.allow_writing(<&Utf8Path>::try_from(scratch.path()).map_err(io::Error::other)?);
        }
        let mut view = Self {
            layout,
            project,
            environment,
            is_stopped,
            scratch,
            confined,
            settings,
            filters: Vec::new(),
            is_partial,
            head,
            nothing,
        };
        let all = view.ask_repository(&["config", "--list", "-z"])?;
        view.settings = process::settings_among(&all, KEPT_SETTINGS);
        let filter = |setting: &str| {
            Some(
                setting
                    .lines()
                    .next()?
                    .strip_prefix("filter.")?
                    .rsplit_once('.')?
                    .0
                    .to_owned(),
            )
        };
        view.filters = all.split('\0').filter_map(filter).collect();
        view.is_partial = all.contains(".promisor\ntrue");
        view.nothing = view.ask_repository(&["hash-object", "-t", "tree", "--stdin"])?;
        view.head = view.commit("HEAD").ok();
        view.furnish()?;
        Ok(view)
    }

    fn furnish(&self) -> io::Result<()> {
        let (scratch, Layout { common, .. }) = (self.scratch.path(), self.layout);
        ["refs", "info"]
            .iter()
            .try_for_each(|folder| fs::create_dir(scratch.join(folder)))?;
        fs::write(
            scratch.join("HEAD"),
            self.head.as_deref().unwrap_or("ref: refs/heads/unborn"),
        )?;
        if self.nothing.len() == SHA256_DIGITS {
            fs::write(scratch.join("config"), SHA256_FORMAT)?;
        }
        copy(
            &common.join("info/attributes"),
            &scratch.join("info/attributes"),
        )?;
        copy_state(self.layout, scratch)
    }

    /// The full name of the commit that `revision` means. From here on, git is given only such names.
    pub(crate) fn commit(&self, revision: &str) -> Result<String, Error> {
        let unknown = || {
            Error::Query(format!(
                "`{revision}` is not a commit here; see `log` for some that are"
            ))
        };
        // A colon names a file, which may lie outside the project, or searches all history.
        if revision.starts_with(['-', '^']) || revision.contains([':', '\0']) {
            return Err(unknown());
        }
        match self.ask_repository(&[
            "rev-parse",
            "--verify",
            "--quiet",
            &format!("{revision}^{{commit}}"),
        ]) {
            Ok(name) if name.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(name),
            Err(Error::Git(said)) if !said.is_empty() => Err(Error::Git(said)),
            Ok(_) | Err(Error::Git(_)) => Err(unknown()),
            Err(other) => Err(other),
        }
    }

    /// Puts the new files in our copy of the index, so that a diff has them. An entry without a size or a time never
    /// matches its file, so the file is read and the object that the entry names is not. Counts the new folders that are
    /// repositories of their own.
    pub(crate) fn add_new_files(&self, paths: &[String]) -> Result<usize, Error> {
        let listed = self.run(
            &[
                "ls-files",
                "--others",
                "--exclude-standard",
                "--full-name",
                "-z",
            ],
            paths,
            MAX_LIST_BYTES,
        )?;
        if listed.len() > MAX_LIST_BYTES {
            return Err(Error::Query(
                "there are too many new files; name a `path`, or ignore some".into(),
            ));
        }
        let mut entries = io::BufWriter::new(tempfile::tempfile()?);
        for path in listed
            .split_inclusive(|&byte| byte == 0)
            .filter(|path| !path.ends_with(b"/\0"))
        {
            write!(entries, "100644 {}\t", self.nothing).and_then(|()| entries.write_all(path))?;
        }
        let mut entries = entries.into_inner().map_err(io::Error::from)?;
        entries.rewind()?;
        let mut update = self.through_scratch(&["update-index", "-z", "--index-info"]);
        update.current_dir(&self.layout.top);
        process::output(
            update,
            entries.into(),
            self.confined.as_ref(),
            (0, TIME_LIMIT),
            self.is_stopped,
        )?;
        Ok(listed.windows(2).filter(|pair| pair == b"/\0").count())
    }

    /// Those of these files of the project that git stores through a filter, such as git-crypt's. No filter runs here, so
    /// what the working tree has of them is their plain content.
    pub(crate) fn filtered(&self, files: &[&str]) -> Result<Vec<String>, Error> {
        if self.filters.is_empty() {
            return Ok(Vec::new());
        }
        let mut names = tempfile::tempfile()?;
        names.write_all(files.join("\0").as_bytes())?;
        names.rewind()?;
        let command = self.through_scratch(&["check-attr", "--stdin", "-z", "filter"]);
        let limits = (MAX_LIST_BYTES, TIME_LIMIT);
        let listed = process::output(
            command,
            names.into(),
            self.confined.as_ref(),
            limits,
            self.is_stopped,
        )?;
        let listed = String::from_utf8_lossy(&listed);
        let fields = Vec::from_iter(listed.split('\0'));
        // Each file has three fields: its path, the attribute and the value.
        let filtered = fields
            .chunks_exact(3)
            .filter(|file| self.filters.iter().any(|name| name == file[2]));
        Ok(filtered.map(|file| file[0].to_owned()).collect())
    }

    /// Gives at most one byte more than `max_bytes`.
    pub(crate) fn run(
        &self,
        arguments: &[&str],
        paths: &[String],
        max_bytes: usize,
    ) -> Result<Vec<u8>, Error> {
        let mut command = self.through_scratch(arguments);
        command.arg("--").args(paths);
        self.output(command, max_bytes)
            .map_err(|error| match error {
                Error::Git(said) if self.is_partial => Error::Git(format!(
                    "{said}. This is a partial clone, and nothing is fetched"
                )),
                other => other,
            })
    }

    /// Only for commands that read neither the index nor the working tree, since the configuration applies.
    pub(crate) fn ask_repository(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = self.git(self.layout.own.as_std_path());
        command.args(arguments);
        Ok(
            String::from_utf8_lossy(&self.output(command, MAX_LIST_BYTES)?)
                .trim()
                .to_owned(),
        )
    }

    fn output(&self, command: Command, max_bytes: usize) -> Result<Vec<u8>, Error> {
        let printed = process::output(
            command,
            Stdio::null(),
            self.confined.as_ref(),
            (max_bytes, TIME_LIMIT),
            self.is_stopped,
        );
        printed.map_err(|error| match error {
            Error::Git(said)
                if self.confined.is_some()
                    && ["Permission denied", "alternate"]
                        .iter()
                        .any(|it| said.contains(it)) =>
            {
                Error::Git(format!(
                    "{said}. Git is confined; the user can add a folder to `read` under [sandbox]"
                ))
            }
            other => other,
        })
    }

    fn through_scratch(&self, arguments: &[&str]) -> Command {
        let mut command = self.git(self.scratch.path());
        command.env("GIT_OBJECT_DIRECTORY", self.layout.common.join("objects"));
        let settings = self
            .settings
            .iter()
            .map(String::as_str)
            .chain(OWN_SETTINGS.iter().copied());
        process::configure(&mut command, self.environment, settings);
        command.args(arguments);
        command
    }

    fn git(&self, folder: &Path) -> Command {
        process::git(self.environment, self.project, (folder, &self.layout.top))
    }
}

/// Gives a scratch git folder the repository's index, its own ignore rules and the ends of its history.
pub(crate) fn copy_state(Layout { own, common, .. }: &Layout, scratch: &Path) -> io::Result<()> {
    for name in ["shallow", "info/exclude"] {
        copy(&common.join(name), &scratch.join(name))?;
    }
    for entry in own.read_dir_utf8()?.flatten() {
        if entry.file_name() == "index" || entry.file_name().starts_with("sharedindex.") {
            copy(entry.path(), &scratch.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// With its time, by which git tells a file that changed in the moment when the index was written.
pub(crate) fn copy(from: &Utf8Path, to: &Path) -> io::Result<()> {
    let Some(facts) = from.symlink_metadata().ok().filter(fs::Metadata::is_file) else {
        return Ok(());
    };
    let mut twin = File::create(to)?;
    io::copy(&mut File::open(from)?, &mut twin)?;
    twin.set_modified(facts.modified()?)
}
