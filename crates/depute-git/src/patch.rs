//! Patches and other long texts, in pages.

use camino::Utf8Path;

use crate::{error::Error, query::Query, view::View};

/// Looking inside a submodule would run git there, with that repository's configuration.
pub(crate) const SUBMODULES: &str = "--ignore-submodules=dirty";
const FORM: &[&str] = &[
    "--relative",
    "--find-renames",
    "--no-ext-diff",
    "--no-textconv",
    SUBMODULES,
];
/// A patch beyond this is worth a table of contents.
const LONG_PATCH: usize = 8000;
/// How far into a text a page can start.
pub(crate) const MAX_BYTES: usize = 64 << 20;

/// Which part of a text is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Page<'a> {
    /// The path that was asked for, less any `:LINE`.
    pub(crate) path: Option<&'a str>,
    pub(crate) first: usize,
    pub(crate) room: usize,
}

impl<'a> Page<'a> {
    /// A real file's name may end in `:30` too.
    pub(crate) fn new(project: &Utf8Path, query: &Query<'a>) -> Self {
        let whole = Self {
            path: query.path,
            first: 1,
            room: query.max_bytes,
        };
        let split = query
            .path
            .filter(|path| !project.join(path).exists())
            .and_then(|path| path.rsplit_once(':'));
        match split.and_then(|(file, line)| Some((file, line.parse::<usize>().ok()?))) {
            Some((file, line)) => Self {
                path: Some(file),
                first: line.max(1),
                ..whole
            },
            None => whole,
        }
    }

    /// How much of the text must be read.
    pub(crate) fn reach(&self) -> usize {
        if self.first > 1 { MAX_BYTES } else { self.room }
    }

    /// Its lines, and then how to ask for the next by `path`.
    pub(crate) fn of(&self, bytes: &[u8], path: &str) -> String {
        let skipped: usize = bytes
            .split_inclusive(|&byte| byte == b'\n')
            .take(self.first - 1)
            .map(<[u8]>::len)
            .sum();
        let rest = &bytes[skipped..];
        if rest.is_empty() && !bytes.is_empty() {
            let count = bytes.split_inclusive(|&byte| byte == b'\n').count();
            return format!(
                "This result has only {count} lines, and the number counts those. Give the path `{path}` alone."
            );
        }
        lines(
            &rest[..rest.len().min(self.room.saturating_add(1))],
            self.room,
            |shown| {
                format!(
                    "For the rest, give the path `{path}:{}`",
                    self.first.saturating_add(shown)
                )
            },
        )
    }
}

/// The files that a patch would have, each with where it came from if it was renamed.
pub(crate) fn files(
    view: &View<'_>,
    command: &[&str],
    paths: &[String],
) -> Result<Vec<(String, Option<String>)>, Error> {
    let listed = view.run(
        &[command, FORM, &["--name-status", "-z"]].concat(),
        paths,
        MAX_BYTES,
    )?;
    let mut fields = listed
        .split(|&byte| byte == 0)
        .map(|field| String::from_utf8_lossy(field).into_owned());
    let file = || {
        let source = if fields.next()?.starts_with('R') {
            fields.next()
        } else {
            None
        };
        Some((fields.next()?, source))
    };
    Ok(std::iter::from_fn(file).collect())
}

/// A long patch starts with its files, so that each can be asked for.
pub(crate) fn patch(
    view: &View<'_>,
    command: &[&str],
    paths: &[String],
    page: Page<'_>,
) -> Result<String, Error> {
    let (patch, path) = (
        view.run(&[command, FORM].concat(), paths, page.reach())?,
        page.path.unwrap_or("."),
    );
    if patch.len() <= LONG_PATCH.min(page.room) || page.first > 1 {
        return Ok(page.of(&patch, path));
    }
    let files = view.run(&[command, FORM, &["--numstat"]].concat(), paths, page.room)?;
    let files = lines(&files, page.room / 4 * 3, |_| {
        "Name a folder as `path`".into()
    });
    let rest = Page {
        room: page.room.saturating_sub(files.len()),
        ..page
    }
    .of(&patch, path);
    Ok(format!(
        "Files, with lines added and removed; ask for one by its `path`:\n{files}\n{rest}"
    ))
}

/// The whole lines that fit, and if some don't, the `help` for so many.
pub(crate) fn lines(bytes: &[u8], room: usize, help: impl Fn(usize) -> String) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.len() <= room {
        return text.into_owned();
    }
    let fitting = &text[..text.floor_char_boundary(room)];
    let shown = fitting
        .rsplit_once('\n')
        .map_or(fitting, |(whole, _)| whole);
    format!(
        "{shown}\n[Cut here. {}.]\n",
        help(shown.split('\n').count())
    )
}
