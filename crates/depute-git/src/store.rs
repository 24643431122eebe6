//! A git folder of our own for a project, with an index and objects that we may write. It borrows the objects of the
//! project's repository, if there is one, and none of its configuration, so git runs nothing that the project names.
//! Shared by Depute's crates, and no part of the API.

use std::{
    ffi::OsString,
    fs,
    io::{Seek, Write},
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};

pub use crate::process::environment;
use crate::{
    error::Error,
    layout::{self, Layout},
    process, view,
};

/// The user's settings that say what is ignored, and who commits.
const KEPT_SETTINGS: &[&str] =
    &["core.excludesfile", "core.ignorecase", "core.precomposeunicode", "user.name", "user.email"];
const AUTHOR: [&str; 2] = ["user.name=Depute", "user.email=depute@localhost"];
/// New objects go unsqueezed into one pack, which is quickest, and nothing here is worth a wait for the disk.
const OWN_SETTINGS: &[&str] = &[
    "core.bigfilethreshold=1",
    "core.compression=0",
    "core.fsync=none",
    "core.protectntfs=false",
    "core.splitindex=false",
    "index.threads=1",
    "checkout.workers=0",
];
/// It outranks the project's attributes, so that an object holds a file's exact bytes.
const NO_CONVERSION: &str = "* -text -ident -working-tree-encoding\n";
const MAX_OUTPUT: usize = 1 << 30;
const SHA1_DIGITS: usize = 40;

#[derive(Clone)]
pub struct Store {
    folder: Utf8PathBuf,
    project: Utf8PathBuf,
    layout: Option<Layout>,
    /// The top of the working tree that it is turned to.
    top: Utf8PathBuf,
    prefix: Utf8PathBuf,
    environment: Vec<(OsString, OsString)>,
    settings: Vec<String>,
    is_sha256: bool,
    pub time_limit: Duration,
    pub is_stopped: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Store {
    /// The store in `folder` for the project at this real path. It writes nothing yet.
    pub fn new(
        folder: &Utf8Path,
        project: &Utf8Path,
        variables: &[(OsString, OsString)],
    ) -> Result<Self, Error> {
        let layout = Layout::of(project).ok().filter(|it| it.own.join("HEAD").is_file());
        let top = layout.as_ref().map_or(project, |it| &it.top).to_owned();
        let mut store = Self {
            folder: folder.into(),
            project: project.into(),
            prefix: project.strip_prefix(&top).unwrap_or("".as_ref()).into(),
            environment: environment(variables.iter().cloned(), &top),
            top,
            layout,
            settings: Vec::new(),
            is_sha256: false,
            time_limit: process::TIME_LIMIT,
            is_stopped: Arc::new(|| false),
        };
        // As when a repository of settings in the home folder ignores all else.
        if store.prefix != "" && store.ask_repository(&["ls-tree", "HEAD"]).unwrap_or_default().is_empty() {
            (store.layout, store.top, store.prefix) = (None, project.into(), Utf8PathBuf::new());
        }
        let listed = store.ask_repository(&["config", "--list", "-z"])?;
        store.settings = process::settings_among(&listed, KEPT_SETTINGS);
        store.is_sha256 = store.layout.is_some() && listed.contains("extensions.objectformat\nsha256");
        Ok(store)
    }

    /// Makes its folder, with the repository's index. It ignores what these `patterns` match, too.
    pub fn create(&self, patterns: &str) -> Result<(), Error> {
        self.furnish(&self.folder, "ref: refs/heads/unborn")?;
        self.layout.iter().try_for_each(|layout| view::copy_state(layout, self.folder.as_std_path()))?;
        let mut ignored =
            fs::File::options().append(true).create(true).open(self.folder.join("info/exclude"))?;
        Ok(write!(ignored, "\n{patterns}\n")?)
    }

    /// Borrows the repository's objects, by a path that leads through `project` if they lie in the project. Gives that.
    pub fn borrow_objects(&self, project: &Utf8Path) -> Result<Option<Utf8PathBuf>, Error> {
        let Some(objects) = self.layout.as_ref().map(|it| it.common.join("objects")) else { return Ok(None) };
        let objects =
            objects.strip_prefix(&self.project).map_or(objects.clone(), |inside| project.join(inside));
        fs::write(self.folder.join("objects/info/alternates"), objects.as_str())?;
        Ok(Some(objects))
    }

    fn furnish(&self, folder: &Utf8Path, head: &str) -> Result<(), Error> {
        ["refs/heads", "info", "objects/info"]
            .iter()
            .try_for_each(|it| fs::create_dir_all(folder.join(it)))?;
        fs::write(folder.join("HEAD"), format!("{head}\n"))?;
        fs::write(folder.join("info/attributes"), NO_CONVERSION)?;
        Ok(fs::write(folder.join("config"), if self.is_sha256 { view::SHA256_FORMAT } else { "" })?)
    }

    /// From now on, works on the tree whose top is there, and in which the project has this place.
    pub fn turn_to(&mut self, top: &Utf8Path, prefix: &Utf8Path) {
        (self.top, self.prefix) = (top.into(), prefix.into());
    }

    /// The project's place in the tree that it is turned to. Git runs there.
    pub fn root(&self) -> Utf8PathBuf {
        self.top.components().chain(self.prefix.components()).collect()
    }

    /// The project's path beneath the top of its working tree.
    pub fn prefix(&self) -> &Utf8Path {
        &self.prefix
    }

    /// Puts entries in the index that stand for no content.
    pub fn add_placeholders(&self, paths: &[Utf8PathBuf]) -> Result<(), Error> {
        let object = "1".repeat(if self.is_sha256 { view::SHA256_DIGITS } else { SHA1_DIGITS });
        let lines = String::from_iter(
            paths.iter().map(|path| format!("100644 {object}\t{}\0", self.prefix.join(path))),
        );
        self.run(&["update-index", "-z", "--index-info"], lines.as_bytes()).map(drop)
    }

    /// Makes the tree that it is turned to a repository, whose last commit is our index on top of the project's history.
    /// It has the project's branches and tags, and no remote or hook. Gives that commit, if it is new.
    pub fn make_repository(&self, message: &str) -> Result<Option<String>, Error> {
        let (head, tree) =
            (self.ask_repository(&["rev-parse", "HEAD", "HEAD^{tree}"]).ok(), self.write_tree()?);
        let commit =
            match head.as_deref().filter(|_| self.layout.is_some()).and_then(|it| it.split_once('\n')) {
                Some((commit, same)) if same == tree => commit.to_owned(),
                parent => {
                    let parent = parent.into_iter().flat_map(|(commit, _)| ["-p", commit]);
                    text(self.run(
                        &Vec::from_iter(["commit-tree", "-m", message, &tree].into_iter().chain(parent)),
                        &[],
                    )?)
                }
            };
        let (own, branch) =
            (self.top.join(".git"), layout::branch(&self.project).filter(|_| self.layout.is_some()));
        let branch = format!("refs/heads/{}", branch.as_deref().unwrap_or("copy"));
        self.furnish(&own, &format!("ref: {branch}"))?;
        // There, the user's own settings apply, and they may name a filter.
        fs::write(own.join("info/attributes"), format!("{NO_CONVERSION}* -filter\n"))?;
        fs::write(own.join("objects/info/alternates"), self.folder.join("objects").as_str())?;
        for name in ["index", "shallow", "info/exclude"] {
            view::copy(&self.folder.join(name), own.join(name).as_std_path())?;
        }
        let listing =
            ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes"];
        let others =
            self.layout.as_ref().map(|_| self.ask_repository(&listing)).transpose()?.unwrap_or_default();
        let others =
            others.lines().filter(|line| line.split_once(' ').is_some_and(|(_, name)| name != branch));
        let references = String::from_iter(others.flat_map(|line| [line, "\n"]));
        fs::write(own.join("packed-refs"), format!("{references}{commit} {branch}\n"))?;

        let mut config = fs::File::options().append(true).open(own.join("config"))?;
        write!(config, "[core]\nbare = false\n[gc]\nauto = 0\n[user]\n")?;
        let settings = AUTHOR.into_iter().chain(self.settings.iter().map(String::as_str));
        for (name, value) in settings.filter_map(|it| it.strip_prefix("user.")?.split_once('=')) {
            writeln!(config, "{name} = \"{}\"", value.replace(['"', '\\', '\n'], ""))?;
        }
        self.leave_out_the_rest(&own)
            .map(|()| Some(commit).filter(|new| !head.is_some_and(|it| it.starts_with(new))))
    }

    /// Where the project is a subfolder, the files beside it aren't there, and must not look deleted.
    fn leave_out_the_rest(&self, repository: &Utf8Path) -> Result<(), Error> {
        if self.prefix == "" {
            return Ok(());
        }
        let beside = self.run(&["ls-files", "-z", "--", ":/", ":(exclude)."], &[])?;
        let mut command = self.command(&["update-index", "-z", "--skip-worktree", "--stdin"]);
        command.env("GIT_INDEX_FILE", repository.join("index"));
        self.output(command, &beside).map(drop)
    }

    /// When the index was last written.
    pub fn indexed_at(&self) -> Option<SystemTime> {
        self.folder.join("index").metadata().and_then(|it| it.modified()).ok()
    }

    /// The tree that the index holds.
    pub fn write_tree(&self) -> Result<String, Error> {
        self.run(&["write-tree", "--missing-ok"], &[]).map(text)
    }

    /// The ignored files that the repository of the tree that it is turned to tracks, each before a zero byte.
    pub fn tracked_though_ignored(&self) -> Result<Vec<u8>, Error> {
        let mut command = self.command(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
        command.env("GIT_INDEX_FILE", self.top.join(".git/index"));
        self.output(command, &[])
    }

    /// Whether that repository has moved to a commit that is related to this one, and doesn't follow it.
    pub fn has_left(&self, commit: &str) -> bool {
        let mut command =
            process::git(&self.environment, &self.root(), (self.top.join(".git").as_std_path(), &self.top));
        command.args(["merge-base", "HEAD", commit]);
        self.output(command, &[]).map(text).is_ok_and(|common| common != commit)
    }

    /// Those of `paths` that would be ignored in the project if it had just these files of rules.
    pub fn ignored_by(&self, rules: &[(&Utf8Path, &[u8])], paths: &[u8]) -> Result<Vec<u8>, Error> {
        let scratch = tempfile::tempdir()?;
        for (path, bytes) in rules {
            let file = scratch.path().join(path);
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::write(file, bytes)?;
        }
        let mut command = self.command(&["check-ignore", "--no-index", "-z", "--stdin"]);
        command.env("GIT_WORK_TREE", scratch.path()).current_dir(scratch.path());
        match self.output(command, paths) {
            // That is how it says that none is.
            Err(Error::Git(said)) if said.is_empty() => Ok(Vec::new()),
            listed => listed,
        }
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        self.output(self.command(arguments), input)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command =
            process::git(&self.environment, &self.root(), (self.folder.as_std_path(), &self.top));
        let settings = AUTHOR.into_iter().chain(self.settings.iter().map(String::as_str));
        process::configure(&mut command, &self.environment, settings.chain(OWN_SETTINGS.iter().copied()));
        command.args(arguments);
        command
    }

    /// Only for commands that read neither the index nor the working tree, since the configuration applies.
    fn ask_repository(&self, arguments: &[&str]) -> Result<String, Error> {
        let (folder, top) =
            self.layout.as_ref().map_or((&self.folder, &self.project), |it| (&it.own, &it.top));
        let mut command = process::git(&self.environment, &self.project, (folder.as_std_path(), top));
        command.args(arguments);
        self.output(command, &[]).map(text)
    }

    fn output(&self, command: Command, input: &[u8]) -> Result<Vec<u8>, Error> {
        let mut given = Stdio::null();
        if !input.is_empty() {
            let mut file = tempfile::tempfile()?;
            file.write_all(input).and_then(|()| file.rewind())?;
            given = file.into();
        }
        let printed =
            process::output(command, given, None, (MAX_OUTPUT, self.time_limit), &*self.is_stopped)?;
        if printed.len() > MAX_OUTPUT {
            Err(Error::Git("it printed more than 1 GiB".into()))
        } else {
            Ok(printed)
        }
    }
}

fn text(printed: Vec<u8>) -> String {
    String::from_utf8_lossy(&printed).trim().to_owned()
}
