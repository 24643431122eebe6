//! Finds and reads command files. A command is a skill of one file, which only a person starts.

use camino::Utf8Path;
use depute_definition::{Diagnostic, GeminiCommand, SkillHeader, Syntax};
use depute_text::one_line;

use crate::{
    files,
    skill_search::{FoundSkill, leads_out_error, resolves_outside},
    source::Source,
    walk::{Found, Walk},
};

const MAX_DESCRIPTION_CHARS: usize = 200;

/// The command files of one source. No link may lead out of the `boundary`, which is a project or a plugin.
pub(crate) fn search(source: &Source, boundary: Option<&Utf8Path>) -> Vec<FoundSkill> {
    let mut found = Walk::of_source(source).found;
    found.sort_by(|(first, _), (second, _)| first.cmp(second));
    let commands = found.into_iter().map(|(path, found)| {
        let error = match found {
            Found::Unusable(error) | Found::UnlistedFolder(error) => Some(error),
            Found::File(_) if boundary.is_some_and(|folder| resolves_outside(&path, folder)) => {
                Some(leads_out_error("the project or plugin"))
            }
            Found::File(_) => None,
        };
        FoundSkill { path, error }
    });
    commands.collect()
}

/// A command is named by its path in its folder: `git/commit.md` is `git:commit`.
pub(crate) fn name_of(source: &Source, path: &Utf8Path) -> String {
    let subfolders = path
        .parent()
        .and_then(|folder| folder.strip_prefix(&source.path).ok());
    let mut parts: Vec<&str> = subfolders.into_iter().flatten().collect();
    parts.push(path.file_stem().unwrap_or_default());
    parts.join(":")
}

/// Reads a command's header. Without a description, its first line stands in.
pub(crate) fn read_header(path: &Utf8Path, syntax: Syntax) -> Result<SkillHeader, Diagnostic> {
    let text = files::read_text(path)?;
    let mut header = match syntax {
        Syntax::Gemini => SkillHeader {
            description: GeminiCommand::of(&text)?.description,
            ..SkillHeader::default()
        },
        _ => SkillHeader::in_syntax(&text, syntax)?,
    };
    if header.description.is_none() {
        let body = body_of(&text, syntax)?;
        let first_line = body.lines().next().map(|line| line.trim_start_matches('#'));
        header.description = first_line.map(|line| one_line(line, MAX_DESCRIPTION_CHARS));
    }
    header.hidden = true;
    Ok(header)
}

/// The instructions in the `text` of a skill's or a command's file.
pub(crate) fn body_of(text: &str, syntax: Syntax) -> Result<String, Diagnostic> {
    let body = match syntax {
        Syntax::Gemini => GeminiCommand::of(text)?.prompt,
        _ => depute_frontmatter::body(text)?.to_owned(),
    };
    Ok(body.trim().replace("\r\n", "\n"))
}
