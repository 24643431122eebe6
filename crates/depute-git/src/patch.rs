//! Shows a patch, without the files that must not be seen.

use camino::Utf8Path;

use crate::{
    error::{Error, QueryError},
    page::{MAX_TEXT_BYTES, Page, cut_at_line},
    scope::{Scope, excluding, including},
    view::View,
};

/// Looking inside a submodule would run git there, with that repository's configuration.
pub(crate) const SKIP_SUBMODULE_CONTENT: &str = "--ignore-submodules=dirty";
const PATCH_OPTIONS: &[&str] = &[
    "--relative",
    "--find-renames",
    "--no-ext-diff",
    "--no-textconv",
    SKIP_SUBMODULE_CONTENT,
];
/// A patch beyond this is worth a table of contents.
const LONG_PATCH_BYTES: usize = 8000;
/// Each renamed file and each excluded one is an argument of git.
const MAX_RENAMES: usize = 500;
const MAX_EXCLUDED: usize = 5000;

/// The patch that one git command prints.
pub(crate) struct Patch<'a> {
    pub(crate) view: &'a View<'a>,
    pub(crate) scope: &'a Scope,
    /// Such as `diff HEAD`.
    pub(crate) command: &'a [&'a str],
}

/// One file of a patch.
pub(crate) struct ChangedFile {
    pub(crate) path: String,
    renamed_from: Option<String>,
}

impl Patch<'_> {
    /// The files that the patch has within `pathspecs`.
    pub(crate) fn files(&self, pathspecs: &[String]) -> Result<Vec<ChangedFile>, Error> {
        let listed = self.run(&["--name-status", "-z"], pathspecs, MAX_TEXT_BYTES)?;
        let listed = String::from_utf8_lossy(&listed);
        let mut fields = listed.split('\0').map(String::from);
        let mut files = Vec::new();
        while let Some(status) = fields.next() {
            let renamed_from = if status.starts_with('R') {
                fields.next()
            } else {
                None
            };
            if let Some(path) = fields.next() {
                files.push(ChangedFile { path, renamed_from });
            }
        }
        Ok(files)
    }

    /// One page of the patch, without the files that are withheld, or were before a rename. The
    /// `skipped` files are left out without a note.
    pub(crate) fn render(&self, mut page: Page<'_>, skipped: &[String]) -> Result<String, Error> {
        let mut pathspecs = self.pathspecs_with_old_names(page.path)?;
        pathspecs.extend(skipped.iter().map(|path| excluding(path)));
        let withheld = self.withheld_files(&pathspecs)?;
        if !can_exclude(&withheld) {
            return Err(QueryError::CannotOmitWithheld.into());
        }
        pathspecs.extend(withheld.iter().map(|path| excluding(path)));
        let note = match withheld.first() {
            Some(first) => {
                format!(
                    "[Left out by a rule: {} in all, such as `{first}`.]\n",
                    withheld.len()
                )
            }
            None => String::new(),
        };
        page.reserve(&note);
        Ok(self.render_within(&pathspecs, page)? + &note)
    }

    /// The pathspecs for `path`, and for the old name of each file there that was renamed, which
    /// would otherwise look new.
    fn pathspecs_with_old_names(&self, path: Option<&str>) -> Result<Vec<String>, Error> {
        let mut pathspecs = self.scope.pathspecs(path)?;
        let Some(path) = path else {
            return Ok(pathspecs);
        };
        let wanted = self.scope.relative(path)?;
        // This reads other files, which a partial clone may lack.
        let all_files = self.files(&self.scope.pathspecs(None)?).unwrap_or_default();
        let old_names = all_files
            .into_iter()
            .filter(|file| Utf8Path::new(&file.path).starts_with(&wanted))
            .filter_map(|file| file.renamed_from)
            .take(MAX_RENAMES);
        pathspecs.extend(old_names.map(|name| including(&name)));
        Ok(pathspecs)
    }

    /// The names of each file that is withheld under any of them.
    fn withheld_files(&self, pathspecs: &[String]) -> Result<Vec<String>, Error> {
        let mut withheld = Vec::new();
        if self.scope.withholding.is_none() {
            return Ok(withheld);
        }
        for file in self.files(pathspecs)? {
            let mut names = vec![file.path];
            names.extend(file.renamed_from);
            if names
                .iter()
                .any(|name| self.scope.why_withheld(name).is_some())
            {
                withheld.extend(names);
            }
        }
        Ok(withheld)
    }

    /// A long patch starts with a list of its files, so that each can be asked for.
    fn render_within(&self, pathspecs: &[String], mut page: Page<'_>) -> Result<String, Error> {
        let patch = self.run(&[], pathspecs, page.bytes_needed())?;
        let path = page.path.unwrap_or(".");
        if patch.len() <= LONG_PATCH_BYTES.min(page.max_bytes) || page.first_line > 1 {
            return Ok(page.render(&patch, path));
        }
        let files = self.run(&["--numstat"], pathspecs, page.max_bytes)?;
        let files = cut_at_line(&files, page.max_bytes / 4 * 3, |_| {
            "Name a folder as `path`".into()
        });
        page.reserve(&files);
        let start = page.render(&patch, path);
        Ok(format!(
            "Files, with lines added and removed; ask for one by its `path`:\n{files}\n{start}"
        ))
    }

    fn run(
        &self,
        options: &[&str],
        pathspecs: &[String],
        max_bytes: usize,
    ) -> Result<Vec<u8>, Error> {
        let arguments = [self.command, PATCH_OPTIONS, options].concat();
        self.view.run(&arguments, pathspecs, max_bytes)
    }
}

/// Whether git can be told to leave out all these files. A name that wasn't UTF-8 would match none.
pub(crate) fn can_exclude(paths: &[String]) -> bool {
    paths.len() <= MAX_EXCLUDED
        && !paths
            .iter()
            .any(|path| path.contains(char::REPLACEMENT_CHARACTER))
}
