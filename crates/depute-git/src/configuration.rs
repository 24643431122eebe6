//! Reads git's files of configuration without running git. Shared by Depute's crates, and no part of the API.

use std::{collections::BTreeSet, iter::Peekable, str::Chars};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::{Setting, layout::text};

/// Files of configuration may include each other.
const MAX_FILES: usize = 100;

/// One file of configuration. It need not exist.
#[derive(Debug)]
pub struct ConfigurationFile {
    /// Where git looks for it.
    pub path: Utf8PathBuf,
    /// Its settings. Each name is `section.key` in lower case, without any subsection.
    pub settings: Vec<Setting>,
}

/// The files that bind all of a user's repositories, going by the variables of the environment.
pub fn of_the_user<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Vec<Utf8PathBuf> {
    let path = |name: &str| variable(name).map(Utf8PathBuf::from);
    let in_home = |name: &str| path("HOME").map(|home| home.join(name));
    let files = [
        in_home(".gitconfig"),
        path("XDG_CONFIG_HOME")
            .or(in_home(".config"))
            .map(|folder| folder.join("git/config")),
        path("GIT_CONFIG_GLOBAL"),
        path("GIT_CONFIG_SYSTEM"),
        Some("/etc/gitconfig".into()),
    ];
    files
        .into_iter()
        .flatten()
        .filter(|file| file.is_absolute())
        .collect()
}

/// These files and all that they include, under whatever condition. Only a file that `is_wanted` is read.
pub fn with_includes(
    mut pending: Vec<Utf8PathBuf>,
    home: Option<&Utf8Path>,
    is_wanted: impl Fn(&Utf8Path) -> bool,
) -> Vec<ConfigurationFile> {
    let mut files = Vec::<ConfigurationFile>::new();
    while let Some(path) = pending.pop().filter(|_| files.len() < MAX_FILES) {
        if !is_wanted(&path) || files.iter().any(|known| known.path == path) {
            continue;
        }
        let settings = read(&path);
        let includes = settings
            .iter()
            .filter(|it| it.name == "include.path" || it.name == "includeif.path");
        pending.extend(includes.filter_map(|it| path_in(&it.value, path.parent()?, home)));
        files.push(ConfigurationFile { path, settings });
    }
    files
}

/// These files and the files that they name, as far as they lie outside the project. Git stops at one that it can't read.
pub fn needed_outside(
    files: Vec<Utf8PathBuf>,
    home: Option<&Utf8Path>,
    project: &Utf8Path,
) -> BTreeSet<Utf8PathBuf> {
    let is_outside = |file: &Utf8Path| {
        file.is_absolute()
            && file.is_file()
            && !file
                .ancestors()
                .any(|it| real_path(it).starts_with(project))
    };
    let mut found = BTreeSet::new();
    for ConfigurationFile { path, settings } in with_includes(files, home, is_outside) {
        let lists = settings
            .iter()
            .filter(|it| it.name == "core.excludesfile" || it.name == "core.attributesfile");
        found.extend(
            lists
                .filter_map(|it| path_in(&it.value, path.parent()?, home))
                .filter(|it| is_outside(it)),
        );
        found.insert(path);
    }
    found
}

/// The path that a setting's value names, where a relative one counts from `folder`.
pub fn path_in(value: &str, folder: &Utf8Path, home: Option<&Utf8Path>) -> Option<Utf8PathBuf> {
    match value.strip_prefix("~/") {
        Some(rest) => Some(home?.join(rest)),
        None => Some(folder.join(value)),
    }
}

/// The settings of one file, named as in [`ConfigurationFile`].
pub(crate) fn read(file: &Utf8Path) -> Vec<Setting> {
    parse(&text(file).unwrap_or_default())
}

fn parse(text: &str) -> Vec<Setting> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut chars = text.chars().peekable();
    let mut section = String::new();
    let mut settings = Vec::new();
    while let Some(first) = chars.next() {
        match first {
            '[' => {
                section = word(&mut chars);
                skip_subsection(&mut chars);
            }
            '#' | ';' => while chars.next_if(|&it| it != '\n').is_some() {},
            _ if first.is_ascii_alphabetic() => {
                let name = format!("{section}.{first}{}", word(&mut chars)).to_lowercase();
                while chars.next_if(|it| matches!(it, ' ' | '\t')).is_some() {}
                let value = chars
                    .next_if_eq(&'=')
                    .map_or_else(|| "true".into(), |_| value(&mut chars));
                settings.push(Setting { name, value });
            }
            _ => {}
        }
    }
    settings
}

fn word(chars: &mut Peekable<Chars<'_>>) -> String {
    std::iter::from_fn(|| chars.next_if(|it| it.is_ascii_alphanumeric() || *it == '-')).collect()
}

/// Goes past the bracket that ends a header.
fn skip_subsection(chars: &mut Peekable<Chars<'_>>) {
    let mut is_quoted = false;
    while let Some(char) = chars.next() {
        match char {
            '\\' => _ = chars.next(),
            '"' => is_quoted = !is_quoted,
            ']' if !is_quoted => return,
            _ => {}
        }
    }
}

/// A value may have quoted parts and escapes, and go on after a backslash at the end of its line.
fn value(chars: &mut Peekable<Chars<'_>>) -> String {
    let mut value = String::new();
    let mut is_quoted = false;
    while let Some(char) =
        chars.next_if(|&it| it != '\n' && (is_quoted || !matches!(it, '#' | ';')))
    {
        match char {
            '"' => is_quoted = !is_quoted,
            '\\' => match chars.next() {
                Some('\n') | None => {}
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some(escaped) => value.push(escaped),
            },
            _ => value.push(char),
        }
    }
    value.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_setting_is_found_however_it_is_written() {
        for text in [
            "[core]\n\thooksPath = my hooks\n",
            "\u{feff}[Core]\r\nHOOKSPATH=my hooks ; a note\r\n",
            "# [other]\n[core] hooksPath = \"my \"hooks",
            "[a \"b]\"]\n[core]\nbare\nhooksPath = my \\\nhooks\n",
        ] {
            let last = parse(text).pop().unwrap();
            assert_eq!(
                (last.name.as_str(), last.value.as_str()),
                ("core.hookspath", "my hooks"),
                "{text:?}"
            );
        }
    }
}
