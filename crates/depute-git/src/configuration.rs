//! Reads git's configuration files, without running git.

use std::{collections::BTreeSet, iter::Peekable, str::Chars};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::small_file;

/// Configuration files may include each other without end.
const MAX_FILES: usize = 100;

/// One line of git's configuration.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    /// Its name, such as `user.email`.
    pub name: String,
    /// Its value. A name that stands alone is `true`.
    pub value: String,
}

impl Setting {
    /// Reads what `git config --list -z` printed.
    pub(crate) fn parse_list(listed: &str) -> Vec<Self> {
        let parse = |entry: &str| {
            let (name, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            Self {
                name: name.into(),
                value: value.into(),
            }
        };
        listed.split_terminator('\0').map(parse).collect()
    }
}

/// One configuration file. It need not exist.
#[derive(Debug)]
pub struct ConfigurationFile {
    /// Where git looks for it.
    pub path: Utf8PathBuf,
    /// Its settings. Each name is `section.key` in lower case, without any subsection.
    pub settings: Vec<Setting>,
}

impl ConfigurationFile {
    /// The paths that the settings with these names hold.
    fn paths_in(&self, names: [&str; 2], home: Option<&Utf8Path>) -> Vec<Utf8PathBuf> {
        self.settings
            .iter()
            .filter(|setting| names.contains(&setting.name.as_str()))
            .filter_map(|setting| path_in(&setting.value, self.path.parent()?, home))
            .collect()
    }
}

/// The configuration files that apply to all of a user's repositories. `variable` reads the
/// environment.
pub fn of_the_user<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Vec<Utf8PathBuf> {
    let path = |name: &str| {
        let value = variable(name).filter(|value| !value.is_empty());
        value.map(Utf8PathBuf::from)
    };
    let in_home = |name: &str| path("HOME").map(|home| home.join(name));
    let settings_folder = path("XDG_CONFIG_HOME").or_else(|| in_home(".config"));
    let files = [
        in_home(".gitconfig"),
        settings_folder.map(|folder| folder.join("git/config")),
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

/// Reads `files` and all that they include, under whatever condition. A file is left out unless it
/// `is_wanted`.
pub fn with_includes(
    files: Vec<Utf8PathBuf>,
    home: Option<&Utf8Path>,
    is_wanted: impl Fn(&Utf8Path) -> bool,
) -> Vec<ConfigurationFile> {
    let mut pending = files;
    let mut found = Vec::<ConfigurationFile>::new();
    while found.len() < MAX_FILES
        && let Some(path) = pending.pop()
    {
        if !is_wanted(&path) || found.iter().any(|known| known.path == path) {
            continue;
        }
        let file = ConfigurationFile {
            settings: read(&path),
            path,
        };
        pending.extend(file.paths_in(["include.path", "includeif.path"], home));
        found.push(file);
    }
    found
}

/// Those of `files`, and of the files that they name, that lie outside the project. A confined git
/// needs them, since it stops at one that it can't read.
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
                .any(|step| real_path(step).starts_with(project))
    };
    let mut needed = BTreeSet::new();
    for file in with_includes(files, home, is_outside) {
        let rules = file.paths_in(["core.excludesfile", "core.attributesfile"], home);
        needed.extend(rules.into_iter().filter(|path| is_outside(path)));
        needed.insert(file.path);
    }
    needed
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
    parse(&small_file::text(file).unwrap_or_default())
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
            '#' | ';' => skip_while(&mut chars, |next| next != '\n'),
            _ if first.is_ascii_alphabetic() => {
                let name = format!("{section}.{first}{}", word(&mut chars)).to_lowercase();
                skip_while(&mut chars, |next| next == ' ' || next == '\t');
                let value = match chars.next_if_eq(&'=') {
                    Some(_) => value(&mut chars),
                    None => "true".into(),
                };
                settings.push(Setting { name, value });
            }
            _ => {}
        }
    }
    settings
}

fn skip_while(chars: &mut Peekable<Chars<'_>>, is_skipped: impl Fn(char) -> bool) {
    while chars.next_if(|&next| is_skipped(next)).is_some() {}
}

/// Reads the name of a section or a key.
fn word(chars: &mut Peekable<Chars<'_>>) -> String {
    let mut word = String::new();
    while let Some(next) = chars.next_if(|&next| next.is_ascii_alphanumeric() || next == '-') {
        word.push(next);
    }
    word
}

/// Goes past the bracket that ends a header.
fn skip_subsection(chars: &mut Peekable<Chars<'_>>) {
    let mut is_quoted = false;
    while let Some(char) = chars.next() {
        match char {
            '\\' => {
                chars.next();
            }
            '"' => is_quoted = !is_quoted,
            ']' if !is_quoted => return,
            _ => {}
        }
    }
}

/// Reads a value. It may have quoted parts and escapes, and continue after a backslash at the end
/// of its line.
fn value(chars: &mut Peekable<Chars<'_>>) -> String {
    let mut value = String::new();
    let mut is_quoted = false;
    while let Some(char) =
        chars.next_if(|&next| next != '\n' && (is_quoted || !matches!(next, '#' | ';')))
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
