//! Answers a [`Query`] with text.

use std::{collections::BTreeSet, ffi::OsString};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Confiner, Reach};
use depute_sandbox::Sandbox;

use crate::{
    blame::blame,
    error::{Error, QueryError},
    layout::Layout,
    page::{MAX_TEXT_BYTES, Page, cut_at_line},
    patch::{Patch, SKIP_SUBMODULE_CONTENT, can_exclude},
    process::{self, Confinement},
    query::{Command, Query},
    scope::{Scope, including},
    view::{Access, View},
};

const MAX_COMMITS: usize = 50;
const INNER_REPOSITORIES_NOTE: &str =
    "\n[What is uncommitted inside a submodule or another repository is not shown.]";

/// The part of a repository that lies in one sandbox's base.
pub struct Repository {
    access: Access,
    scope: Scope,
}

/// What a diff of the working tree leaves out.
#[derive(Default)]
struct Omissions {
    /// The changed files that git stores through a filter.
    filtered: Vec<String>,
    /// Tells the reader of these, and of what else is missing.
    notes: String,
}

impl Repository {
    /// Finds the repository. Of `environment`, git gets only `PATH`, `HOME` and `XDG_CONFIG_HOME`.
    pub fn open(
        sandbox: &Sandbox,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let layout = Layout::of(sandbox.base())?;
        let scope = Scope {
            sandbox: sandbox.clone(),
            is_subfolder: sandbox.base() != layout.top,
            withholding: None,
        };
        let access = Access {
            environment: process::environment(environment, &layout.top),
            layout,
            confinement: None,
            is_copy: false,
        };
        Ok(Self { access, scope })
    }

    /// Runs git so that it reads no more than `reach` does, writes nothing, and has no network.
    #[must_use]
    pub fn confine(mut self, confiner: Confiner, reach: Reach) -> Self {
        self.access.confinement = Some(Confinement {
            confiner,
            reach: reach.only_reading(),
        });
        self
    }

    /// Shows no content, of any revision, of a file for whose absolute path `why` gives a reason.
    #[must_use]
    pub fn withhold(
        mut self,
        why: impl Fn(&Utf8Path) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.scope.withholding = Some(Box::new(why));
        self
    }

    /// Says that the working tree was copied with its index, and so has other inodes.
    ///
    /// Git then tells an unchanged file by its size and time alone, since it may not run the filter
    /// that would show that.
    #[must_use]
    pub fn copied(mut self) -> Self {
        self.access.is_copy = true;
        self
    }

    /// Whether the index or any commit holds one of these real files or folders.
    pub fn holds_any(
        &self,
        paths: &[Utf8PathBuf],
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<bool, Error> {
        let pathspecs: Vec<_> = paths
            .iter()
            .filter_map(|path| path.strip_prefix(self.scope.project()).ok())
            .map(|path| including(&format!("./{path}")))
            .collect();
        if pathspecs.is_empty() {
            return Ok(false);
        }
        let view = View::new(&self.access, self.scope.project(), is_stopped)?;
        if !view.run(&["ls-files"], &pathspecs, 0)?.is_empty() {
            return Ok(true);
        }
        let mut find_commit = vec!["rev-list", "--all", "--max-count=1", "--"];
        find_commit.extend(pathspecs.iter().map(String::as_str));
        Ok(!view.ask_repository(&find_commit)?.is_empty())
    }

    /// Answers a query. Each run of git is ended after 30 s, or as soon as `is_stopped` says so.
    pub fn read(&self, query: &Query<'_>, is_stopped: &dyn Fn() -> bool) -> Result<String, Error> {
        if query.staged && query.command != Command::Diff {
            return Err(QueryError::UnusedField("staged").into());
        }
        if query.revision.is_some() && query.command == Command::Status {
            return Err(QueryError::UnusedField("revision").into());
        }
        let view = View::new(&self.access, self.scope.project(), is_stopped)?;
        match query.command {
            Command::Status => self.status(&view, query),
            Command::Diff => self.diff(&view, query),
            Command::Log => self.log(&view, query),
            Command::Show => self.show(&view, query),
            Command::Blame => blame(&view, &self.scope, query),
        }
    }

    fn patch<'a>(&'a self, view: &'a View<'a>, command: &'a [&'a str]) -> Patch<'a> {
        Patch {
            view,
            scope: &self.scope,
            command,
        }
    }

    fn status(&self, view: &View<'_>, query: &Query<'_>) -> Result<String, Error> {
        let position = match view.ask_repository(&["symbolic-ref", "--short", "HEAD"]) {
            Ok(branch) => format!("On branch {branch}"),
            Err(_) => "On no branch".into(),
        };
        let pathspecs = self.scope.pathspecs(query.path)?;
        let arguments = [
            "status",
            "--short",
            "--untracked-files=all",
            SKIP_SUBMODULE_CONTENT,
        ];
        let files = view.run(&arguments, &pathspecs, query.max_bytes)?;
        let mut text = if files.is_empty() {
            let why = why_no_file_is_known(view, query, &pathspecs)?;
            why.unwrap_or("Nothing is uncommitted.").to_owned()
        } else {
            let files = cut_at_line(&files, query.max_bytes, |_| "Name a `path`".into());
            format!("The first mark is for the index, the second for the working tree.\n{files}")
        };
        if has_submodule(view, &pathspecs)? {
            text.push_str(INNER_REPOSITORIES_NOTE);
        }
        Ok(format!("{position}. {text}"))
    }

    fn diff(&self, view: &View<'_>, query: &Query<'_>) -> Result<String, Error> {
        let mut page = Page::new(self.scope.project(), query);
        let pathspecs = self.scope.pathspecs(page.path)?;
        let base = match query.revision {
            Some(revision) => view.commit_or_range(revision)?,
            None => view.head.as_ref().unwrap_or(&view.empty_tree).clone(),
        };
        let is_range = base.contains("..");
        if is_range && query.staged {
            return Err(QueryError::StagedRange.into());
        }
        let omissions = if is_range || query.staged {
            Omissions::default()
        } else {
            self.prepare_working_tree_diff(view, &base, &pathspecs)?
        };
        page.reserve(&omissions.notes);

        let command: &[&str] = if query.staged {
            &["diff", "--cached", &base]
        } else {
            &["diff", &base]
        };
        let mut text = self
            .patch(view, command)
            .render(page, &omissions.filtered)?;
        if text.is_empty() {
            let why = why_no_file_is_known(view, query, &pathspecs)?;
            text.push_str(why.unwrap_or("There is no difference."));
        }
        Ok(text + &omissions.notes)
    }

    /// Adds the new files to the view, and finds what a diff from `base` to the working tree won't show.
    fn prepare_working_tree_diff(
        &self,
        view: &View<'_>,
        base: &str,
        pathspecs: &[String],
    ) -> Result<Omissions, Error> {
        let staged = self
            .patch(view, &["diff", "--cached", base])
            .files(pathspecs)?;
        let new_repositories = view.add_new_files(pathspecs)?;
        let changed = self.patch(view, &["diff", base]).files(pathspecs)?;
        let changed: Vec<_> = changed.iter().map(|file| file.path.as_str()).collect();
        let filtered = view.filtered(&changed)?;
        if !can_exclude(&filtered) {
            return Err(QueryError::CannotOmitFiltered.into());
        }

        let mut only_staged: BTreeSet<_> = staged.iter().map(|file| file.path.as_str()).collect();
        for path in &changed {
            only_staged.remove(path);
        }
        let mut notes = String::new();
        if let Some(first) = only_staged.first() {
            let count = only_staged.len();
            notes.push_str(&format!(
                "\n[{count} staged, such as `{first}`, but not so in the working tree. See them with `staged`.]"
            ));
        }
        if let Some(first) = filtered.first() {
            let count = filtered.len();
            notes.push_str(&format!(
                "\n[Left out, since git stores them through a filter: {count} that may have changed, such as `{first}`.]"
            ));
        }
        if new_repositories > 0 || has_submodule(view, pathspecs)? {
            notes.push_str(INNER_REPOSITORIES_NOTE);
        }
        Ok(Omissions { filtered, notes })
    }

    fn log(&self, view: &View<'_>, query: &Query<'_>) -> Result<String, Error> {
        const ADVICE: &str = "For older ones, give the last as `revision`";
        let range = match (query.revision, &view.head) {
            (Some(revision), _) => view.commit_or_range(revision)?,
            (None, Some(head)) => head.clone(),
            (None, None) => return Ok("There is no commit yet.".into()),
        };
        let count = format!("--max-count={MAX_COMMITS}");
        let arguments = [
            "log",
            "--format=%h %ad %an: %s",
            "--date=short",
            &count,
            &range,
        ];
        let listed = view.run(
            &arguments,
            &self.scope.pathspecs(query.path)?,
            query.max_bytes,
        )?;
        if listed.is_empty() {
            return Ok("There is no such commit.".into());
        }
        let text = cut_at_line(&listed, query.max_bytes, |_| ADVICE.into());
        let is_cut = listed.len() > query.max_bytes;
        if !is_cut && text.lines().count() == MAX_COMMITS {
            return Ok(format!("{text}[{ADVICE}.]"));
        }
        Ok(text)
    }

    fn show(&self, view: &View<'_>, query: &Query<'_>) -> Result<String, Error> {
        let revision = query.revision.unwrap_or("HEAD");
        let page = Page::new(self.scope.project(), query);
        match revision.split_once(':') {
            Some((revision, file)) => self.show_file(view, &view.commit(revision)?, file, page),
            None => self.show_commit(view, &view.commit(revision)?, page),
        }
    }

    fn show_file(
        &self,
        view: &View<'_>,
        commit: &str,
        file: &str,
        page: Page<'_>,
    ) -> Result<String, Error> {
        let object = format!("{commit}:./{}", self.scope.showable(file)?);
        let bytes = view.run(&["cat-file", "blob", &object], &[], page.bytes_needed())?;
        if bytes.contains(&0) {
            return Ok(format!("`{file}` is a binary file."));
        }
        Ok(page.render(&bytes, file))
    }

    fn show_commit(
        &self,
        view: &View<'_>,
        commit: &str,
        mut page: Page<'_>,
    ) -> Result<String, Error> {
        let max_message_bytes = page.max_bytes / 4;
        let message = view.run(
            &["show", "--no-patch", "--date=short", commit],
            &[],
            max_message_bytes,
        )?;
        let message = cut_at_line(&message, max_message_bytes, |_| {
            "The message goes on".into()
        });
        page.reserve(&message);

        let is_restricted = !self.scope.pathspecs(page.path)?.is_empty();
        let command = ["show", "--format=", "-m", "--first-parent", commit];
        let patch = self.patch(view, &command).render(page, &[])?;
        if patch.is_empty() && is_restricted {
            // Its message too is about what lies elsewhere.
            return Ok("That commit changes nothing here.".into());
        }
        if page.first_line > 1 {
            return Ok(patch);
        }
        Ok(format!("{message}\n{patch}"))
    }
}

/// Explains an answer that is empty only because git knows no file within `pathspecs`.
fn why_no_file_is_known(
    view: &View<'_>,
    query: &Query<'_>,
    pathspecs: &[String],
) -> Result<Option<&'static str>, Error> {
    if pathspecs.is_empty() || query.revision.is_some() {
        return Ok(None);
    }
    let list_known = ["ls-files", "--cached", "--others", "--exclude-standard"];
    if !view.run(&list_known, pathspecs, 0)?.is_empty() {
        return Ok(None);
    }
    Ok(Some(match query.path {
        Some(_) => {
            "Git knows no file there: it is ignored, misspelled or in a submodule. `path` takes no wildcard."
        }
        None => "Git knows no file in the project: it is empty, or its repository ignores it.",
    }))
}

/// Whether the index names a submodule or another repository within `pathspecs`.
fn has_submodule(view: &View<'_>, pathspecs: &[String]) -> Result<bool, Error> {
    const SUBMODULE_MODE: &[u8] = b"160000 ";
    let entries = view.run(&["ls-files", "--stage", "-z"], pathspecs, MAX_TEXT_BYTES)?;
    Ok(entries
        .split(|&byte| byte == 0)
        .any(|entry| entry.starts_with(SUBMODULE_MODE)))
}
