//! The five questions, and their answers as text.

use std::{collections::BTreeMap, ffi::OsString};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Confiner, Reach};
use depute_sandbox::Sandbox;

use crate::{
    error::Error,
    layout::Layout,
    patch::{self, Page, SUBMODULES, lines, patch},
    query::{Command, Query},
    view::View,
};

const MAX_COMMITS: usize = 50;
/// Each is an argument of git.
const MAX_RENAMES: usize = 500;
const MAX_WITHHELD: usize = 5000;
/// Blame's form for programs takes up to this many bytes for each that is shown.
const BLAME_OVERHEAD: usize = 16;

/// The part of a repository that lies in one sandbox's base.
pub struct Repository {
    sandbox: Sandbox,
    layout: Layout,
    environment: Vec<(OsString, OsString)>,
    confined: Option<(Confiner, Reach)>,
    withholds: Option<Withholds>,
    is_copy: bool,
}

type Withholds = Box<dyn Fn(&Utf8Path) -> Option<String> + Send + Sync>;

impl Repository {
    /// Finds the repository. Of `environment`, git gets only `PATH`, `HOME` and `XDG_CONFIG_HOME`.
    pub fn open(
        sandbox: &Sandbox,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let layout = Layout::of(sandbox.base())?;
        let environment = crate::process::environment(environment, &layout.top);
        Ok(Self {
            sandbox: sandbox.clone(),
            layout,
            environment,
            confined: None,
            withholds: None,
            is_copy: false,
        })
    }

    /// Runs git so that it reads no more than `reach` does, writes nothing, and has no network.
    #[must_use]
    pub fn confine(self, confiner: Confiner, reach: Reach) -> Self {
        Self {
            confined: Some((confiner, reach.only_reading())),
            ..self
        }
    }

    /// Shows no content, of any revision, of a file for whose absolute path `why` gives a reason.
    #[must_use]
    pub fn withhold(
        self,
        why: impl Fn(&Utf8Path) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            withholds: Some(Box::new(why)),
            ..self
        }
    }

    /// Says that the working tree was copied with its index. Git then tells an unchanged file by its size and time alone,
    /// since it may not run the filter that would show that.
    #[doc(hidden)]
    #[must_use]
    pub fn copied(self) -> Self {
        Self {
            is_copy: true,
            ..self
        }
    }

    /// Whether the index or any commit holds one of these real files or folders.
    pub fn holds_any(
        &self,
        paths: &[Utf8PathBuf],
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<bool, Error> {
        let inside = paths
            .iter()
            .filter_map(|path| path.strip_prefix(self.sandbox.base()).ok());
        let paths = Vec::from_iter(inside.map(|path| format!(":(literal)./{path}")));
        if paths.is_empty() {
            return Ok(false);
        }
        let view = self.view(is_stopped)?;
        let history = ["rev-list", "--all", "--max-count=1", "--"]
            .into_iter()
            .chain(paths.iter().map(String::as_str));
        Ok(!view.run(&["ls-files"], &paths, 0)?.is_empty()
            || !view.ask_repository(&Vec::from_iter(history))?.is_empty())
    }

    fn view<'a>(&'a self, is_stopped: &'a dyn Fn() -> bool) -> Result<View<'a>, Error> {
        let mut view = View::new(
            &self.layout,
            self.sandbox.base(),
            &self.environment,
            self.confined.clone(),
            is_stopped,
        )?;
        if self.is_copy {
            view.settings
                .extend(["core.checkstat=minimal", "core.trustctime=false"].map(String::from));
        }
        Ok(view)
    }

    fn withholding(&self, path: &str) -> Option<String> {
        self.withholds.as_ref()?(&self.sandbox.base().join(path))
    }

    /// A file's path in the project, if its content may be shown.
    fn shown(&self, path: &str) -> Result<String, Error> {
        let inside = self.inside(path)?;
        self.withholding(&inside).map_or(Ok(inside), |why| {
            Err(Error::Query(format!("`{path}` can't be shown: {why}")))
        })
    }

    /// The patch of `command` for the page's path, without the files that are withheld, or were before a rename.
    /// The files in `skipped` are left out without a word.
    fn patch(
        &self,
        view: &View<'_>,
        command: &[&str],
        mut page: Page<'_>,
        skipped: &[String],
    ) -> Result<String, Error> {
        let (mut paths, mut left_out) = (self.with_sources(view, command, page.path)?, Vec::new());
        paths.extend(
            skipped
                .iter()
                .map(|name| format!(":(exclude,literal){name}")),
        );
        for (file, source) in self
            .withholds
            .as_ref()
            .map_or(Ok(Vec::new()), |_| patch::files(view, command, &paths))?
        {
            let names = Vec::from_iter([file].into_iter().chain(source));
            if names.iter().any(|name| self.withholding(name).is_some()) {
                left_out.extend(names);
            }
        }
        if left_out.len() > MAX_WITHHELD || left_out.iter().any(|name| name.contains('\u{fffd}')) {
            return Err(Error::Query(
                "it has files that a rule withholds; name another `path`".into(),
            ));
        }
        paths.extend(
            left_out
                .iter()
                .map(|name| format!(":(exclude,literal){name}")),
        );
        let note = left_out.first().map(|first| {
            format!(
                "[Left out by a rule: {} in all, such as `{first}`.]\n",
                left_out.len()
            )
        });
        page.room = page
            .room
            .saturating_sub(note.as_ref().map_or(0, String::len));
        Ok(patch(view, command, &paths, page)? + &note.unwrap_or_default())
    }

    /// Answers a query. Each run of git is ended after 30 s, or as soon as `is_stopped` says so.
    pub fn read(&self, query: &Query<'_>, is_stopped: &dyn Fn() -> bool) -> Result<String, Error> {
        let unused = [
            ("staged", query.staged && query.command != Command::Diff),
            (
                "revision",
                query.revision.is_some() && query.command == Command::Status,
            ),
        ];
        if let Some((argument, _)) = unused.iter().find(|(_, is_unused)| *is_unused) {
            return Err(Error::Query(format!(
                "this command takes no `{argument}`; `diff` does"
            )));
        }
        let view = self.view(is_stopped)?;
        match query.command {
            Command::Status => self.status(&view, query),
            Command::Diff => self.diff(&view, query),
            Command::Log => self.log(&view, query),
            Command::Show => self.show(&view, query),
            Command::Blame => self.blame(&view, query),
        }
    }

    fn status(&self, view: &View<'_>, query: &Query<'_>) -> Result<String, Error> {
        let (branch, paths) = (
            view.ask_repository(&["symbolic-ref", "--short", "HEAD"]),
            self.paths(query.path)?,
        );
        let place = branch.map_or_else(
            |_| "On no branch".to_owned(),
            |branch| format!("On branch {branch}"),
        );
        let files = view.run(
            &["status", "--short", "--untracked-files=all", SUBMODULES],
            &paths,
            query.max_bytes,
        )?;
        let text = match lines(&files, query.max_bytes, |_| "Name a `path`".into()) {
            none if none.is_empty() => nothing(view, query, &paths, "Nothing is uncommitted.")?,
            files => format!(
                "The first mark is for the index, the second for the working tree.\n{files}"
            ),
        };
        Ok(format!("{place}. {text}{}", blind_spots(view, &paths, 0)?))
    }

    fn diff(&self, view: &View<'_>, query: &Query<'_>) -> Result<String, Error> {
        let mut page = Page::new(self.sandbox.base(), query);
        let paths = self.paths(page.path)?;
        let base = match query.revision {
            Some(revision) => revisions(view, revision)?,
            None => view.head.clone().unwrap_or_else(|| view.nothing.clone()),
        };
        let (staged, all) = (["diff", "--cached", &base], ["diff", &base]);
        let mut filtered = Vec::new();
        let (command, notes) = match (base.contains(".."), query.staged) {
            (true, true) => {
                return Err(Error::Query(
                    "`staged` goes with one commit, not with a range".into(),
                ));
            }
            (true, false) => (&all[..], String::new()),
            (false, true) => (&staged[..], String::new()),
            (false, false) => {
                let mut only_staged = BTreeMap::from_iter(patch::files(view, &staged, &paths)?);
                let inner_repositories = view.add_new_files(&paths)?;
                let files = patch::files(view, &all, &paths)?;
                files
                    .iter()
                    .for_each(|(file, _)| drop(only_staged.remove(file)));
                filtered =
                    view.filtered(&Vec::from_iter(files.iter().map(|(file, _)| file.as_str())))?;
                if filtered.len() > MAX_WITHHELD
                    || filtered.iter().any(|name| name.contains('\u{fffd}'))
                {
                    return Err(Error::Query(
                        "it has files that git stores through a filter; name another `path`".into(),
                    ));
                }
                let of_filters = filtered.first().map(|first| {
                    let count = filtered.len();
                    format!("\n[Left out, since git stores them through a filter: {count} that may have changed, such as `{first}`.]")
                });
                let note = only_staged.keys().next().map(|file| {
                    let count = only_staged.len();
                    format!("\n[{count} staged, such as `{file}`, but not so in the working tree. See them with `staged`.]")
                });
                (
                    &all[..],
                    note.unwrap_or_default()
                        + &of_filters.unwrap_or_default()
                        + blind_spots(view, &paths, inner_repositories)?,
                )
            }
        };
        page.room = page.room.saturating_sub(notes.len());
        Ok(match self.patch(view, command, page, &filtered)? {
            none if none.is_empty() => {
                nothing(view, query, &paths, "There is no difference.")? + &notes
            }
            patch => patch + &notes,
        })
    }

    /// The paths for `path`, with the old name of each file there that was renamed, which would otherwise look new.
    fn with_sources(
        &self,
        view: &View<'_>,
        command: &[&str],
        path: Option<&str>,
    ) -> Result<Vec<String>, Error> {
        let mut paths = self.paths(path)?;
        let Some(path) = path else { return Ok(paths) };
        // It reads other files, which a partial clone may lack.
        let (wanted, files) = (
            self.inside(path)?,
            patch::files(view, command, &self.paths(None)?).unwrap_or_default(),
        );
        let sources = files
            .into_iter()
            .filter(|(file, _)| Utf8Path::new(file).starts_with(&wanted))
            .filter_map(|(_, source)| source);
        paths.extend(
            sources
                .take(MAX_RENAMES)
                .map(|source| format!(":(literal){source}")),
        );
        Ok(paths)
    }

    fn log(&self, view: &View<'_>, query: &Query<'_>) -> Result<String, Error> {
        let range = query
            .revision
            .map(|revision| revisions(view, revision))
            .transpose()?;
        let Some(range) = range.or(view.head.clone()) else {
            return Ok("There is no commit yet.".into());
        };
        let count = format!("--max-count={MAX_COMMITS}");
        let arguments = [
            "log",
            "--format=%h %ad %an: %s",
            "--date=short",
            &count,
            &range,
        ];
        let listed = view.run(&arguments, &self.paths(query.path)?, query.max_bytes)?;
        let help = "For older ones, give the last as `revision`";
        Ok(match lines(&listed, query.max_bytes, |_| help.into()) {
            none if none.is_empty() => "There is no such commit.".into(),
            text if text.lines().count() == MAX_COMMITS && listed.len() <= query.max_bytes => {
                format!("{text}[{help}.]")
            }
            text => text,
        })
    }

    fn show(&self, view: &View<'_>, query: &Query<'_>) -> Result<String, Error> {
        let (revision, mut page) = (
            query.revision.unwrap_or("HEAD"),
            Page::new(self.sandbox.base(), query),
        );
        if let Some((commit, file)) = revision.split_once(':') {
            let object = format!("{}:./{}", view.commit(commit)?, self.shown(file)?);
            return match view.run(&["cat-file", "blob", &object], &[], page.reach())? {
                bytes if bytes.contains(&0) => Ok(format!("`{file}` is a binary file.")),
                bytes => Ok(page.of(&bytes, file)),
            };
        }
        let commit = view.commit(revision)?;
        let message = view.run(
            &["show", "--no-patch", "--date=short", &commit],
            &[],
            page.room / 4,
        )?;
        let message = lines(&message, page.room / 4, |_| "The message goes on".into());
        page.room = page.room.saturating_sub(message.len());
        let command = ["show", "--format=", "-m", "--first-parent", &commit];
        let paths = self.paths(page.path)?;
        Ok(match self.patch(view, &command, page, &[])? {
            // Its message too is about what lies elsewhere.
            none if none.is_empty() && !paths.is_empty() => {
                "That commit changes nothing here.".into()
            }
            patch if page.first > 1 => patch,
            patch => format!("{message}\n{patch}"),
        })
    }

    fn blame(&self, view: &View<'_>, query: &Query<'_>) -> Result<String, Error> {
        let Page {
            path: Some(path),
            first,
            ..
        } = Page::new(self.sandbox.base(), query)
        else {
            return Err(Error::Query("`blame` needs a file's `path`".into()));
        };
        let (range, commit) = (
            format!("-L{first},"),
            query.revision.map(|it| view.commit(it)).transpose()?,
        );
        if commit.is_none() && !view.filtered(&[&self.shown(path)?])?.is_empty() {
            return Err(Error::Query(format!(
                "git stores `{path}` through a filter, so its lines have no history"
            )));
        }
        let arguments = ["blame", "--line-porcelain", "--no-textconv", &range]
            .into_iter()
            .chain(commit.as_deref());
        let limit = query.max_bytes.saturating_mul(BLAME_OVERHEAD);
        let told = view.run(&Vec::from_iter(arguments), &[self.shown(path)?], limit)?;
        // Its own form names the file that a line came from, which may lie outside.
        let (mut text, mut number) = (String::new(), first);
        let all = String::from_utf8_lossy(&told);
        let (mut commit, mut author) = (None, "");
        for line in all.split_inclusive('\n') {
            let Some(content) = line.strip_prefix('\t') else {
                commit = commit.or(line.get(..8));
                author = line.strip_prefix("author ").map_or(author, str::trim);
                continue;
            };
            let content: String = content.trim_end().chars().take(400).collect();
            let shown = format!(
                "{} ({author}) {number}\t{content}\n",
                commit.take().unwrap_or_default()
            );
            if text.len() + shown.len() > query.max_bytes {
                return Ok(format!(
                    "{text}[For the rest, give the path `{path}:{number}`.]"
                ));
            }
            (text, number) = (text + &shown, number.saturating_add(1));
        }
        Ok(if told.len() > limit {
            format!("{text}[For the rest, give the path `{path}:{number}`.]")
        } else {
            text
        })
    }

    /// Relative to the project. To git a link is a file like any other, so the last name isn't followed.
    fn inside(&self, path: &str) -> Result<String, Error> {
        let written = Utf8Path::new(path);
        let link = written
            .parent()
            .zip(written.file_name())
            .filter(|_| self.sandbox.base().join(path).is_symlink());
        let location = self
            .sandbox
            .locate(link.map_or(written, |(folder, _)| folder))?;
        let mut inside = location
            .in_base()
            .ok_or_else(|| Error::Query(format!("`{path}` is outside the project")))?
            .to_owned();
        inside.extend(link.map(|(_, name)| name));
        Ok(if inside == "" {
            ".".into()
        } else {
            inside.into()
        })
    }

    /// What keeps git to `path`, to the project, and out of its private folders. It is empty where nothing needs that.
    fn paths(&self, path: Option<&str>) -> Result<Vec<String>, Error> {
        let base = self.sandbox.base();
        let private = self
            .sandbox
            .denied()
            .iter()
            .filter_map(|folder| folder.strip_prefix(base).ok());
        let mut paths = Vec::from_iter(private.map(|folder| format!(":(exclude,literal){folder}")));
        if path.is_some() || base != self.layout.top || !paths.is_empty() {
            paths.push(format!(":(literal){}", self.inside(path.unwrap_or("."))?));
        }
        Ok(paths)
    }
}

/// `words`, unless it is only so because git knows no file there.
fn nothing(
    view: &View<'_>,
    query: &Query<'_>,
    paths: &[String],
    words: &str,
) -> Result<String, Error> {
    let known = || {
        view.run(
            &["ls-files", "--cached", "--others", "--exclude-standard"],
            paths,
            0,
        )
    };
    let is_unknown = !paths.is_empty() && query.revision.is_none() && known()?.is_empty();
    Ok(match (is_unknown, query.path) {
        (false, _) => words,
        (true, Some(_)) => {
            "Git knows no file there: it is ignored, misspelled or in a submodule. `path` takes no wildcard."
        }
        (true, None) => "Git knows no file in the project: it is empty, or its repository ignores it.",
    }
    .into())
}

/// A note on any repositories beneath `paths`, of which so many are new.
fn blind_spots(view: &View<'_>, paths: &[String], new: usize) -> Result<&'static str, Error> {
    const SUBMODULE_MODE: &[u8] = b"160000 ";
    let entries = view.run(&["ls-files", "--stage", "-z"], paths, patch::MAX_BYTES)?;
    let has_any = new > 0
        || entries
            .split(|&byte| byte == 0)
            .any(|entry| entry.starts_with(SUBMODULE_MODE));
    Ok(if has_any {
        "\n[What is uncommitted inside a submodule or another repository is not shown.]"
    } else {
        ""
    })
}

/// A commit or a range, by full names.
fn revisions(view: &View<'_>, revision: &str) -> Result<String, Error> {
    let end = |name: &str| view.commit(if name.is_empty() { "HEAD" } else { name });
    match ["...", ".."]
        .into_iter()
        .find_map(|dots| Some((dots, revision.trim().split_once(dots)?)))
    {
        Some((dots, (from, to))) => Ok(format!("{}{dots}{}", end(from)?, end(to)?)),
        None => view.commit(revision.trim()),
    }
}
