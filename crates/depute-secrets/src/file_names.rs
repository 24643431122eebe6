//! Recognises the files that hold secrets by their names.

use camino::Utf8Path;

/// A file with one of these as a part of its name only shows what to fill in.
const EXAMPLE_WORDS: &[&str] = &[
    "example", "examples", "sample", "template", "tpl", "tmpl", "dist", "defaults", "schema",
];
/// A file with one of these extensions is code about variables, as `.env.d.ts` is.
const CODE_EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "ts", "py", "rs", "go", "rb", "md"];
const ENV: &str = ".env";
/// Files in the format of `.env` that don't have that in their names.
const OTHER_ENV_FILES: &[&str] = &[".dev.vars", ".flaskenv"];
const KEY_EXTENSIONS: &[&str] = &["pem", "key", "p8"];
const KEY_NAMES: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// Where other tools keep the settings of MCP servers.
const SERVER_SETTINGS: &[&str] = &[
    ".mcp.json",
    "mcp.json",
    "opencode.json",
    "opencode.jsonc",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".gemini/settings.json",
];
/// Files of logins and keys, by the ends of their paths.
const CREDENTIAL_FILES: &[(&str, Format)] = &[
    (".npmrc", Format::Registry),
    (".pypirc", Format::Registry),
    (".netrc", Format::Netrc),
    ("_netrc", Format::Netrc),
    (".pgpass", Format::Pgpass),
    (".git-credentials", Format::Git),
    (".aws/credentials", Format::Env),
    (".docker/config.json", Format::Json),
];
/// Files with these names may hold secrets, or only refer to some.
const SETTINGS_NAMES: &[&str] = &[
    ".yarnrc.yml",
    "credentials.json",
    "credentials.toml",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
];
/// The same goes for Terraform's variables and state.
const SETTINGS_ENDINGS: &[&str] = &[".tfvars", ".tfvars.json", ".tfstate", ".tfstate.backup"];
/// How the names of an application's usual files of configuration begin and end.
const CONFIGURATION_NAMES: &[(&str, &[&str])] = &[
    ("application", &[".properties", ".yaml", ".yml"]),
    ("appsettings", &[".json"]),
    ("compose", &[".yaml", ".yml"]),
    ("database", &[".yml"]),
    ("docker-compose", &[".yaml", ".yml"]),
    ("local.settings", &[".json"]),
];

/// How a file's secrets are found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    /// Lines of names and values, of which any that looks generated is secret too.
    Env,
    /// Settings in any syntax, most of which are harmless.
    Settings,
    /// The same in a file that isn't meant for secrets, and is usually committed.
    Configuration,
    PrivateKey,
    Git,
    Json,
    Registry,
    Netrc,
    Pgpass,
}

/// Whether `path` names a private key, a file of logins such as `.npmrc`, or a `.env` file that isn't an example.
pub fn is_file_of_secrets(path: &Utf8Path) -> bool {
    format_of_secrets(path).is_some()
}

/// Whether `path` names a file from which secrets are learned, be that its purpose or not.
pub fn may_hold_secrets(path: &Utf8Path) -> bool {
    format_of(path).is_some()
}

/// The format of a file that may hold secrets, be that its purpose or not.
pub(crate) fn format_of(path: &Utf8Path) -> Option<Format> {
    if let Some(format) = format_of_secrets(path) {
        return Some(format);
    }
    if SERVER_SETTINGS.iter().any(|end| ends_with(path, end)) {
        return Some(Format::Json);
    }
    let has_ending = SETTINGS_ENDINGS
        .iter()
        .any(|ending| path.as_str().ends_with(ending));
    if has_ending || has_name(path, SETTINGS_NAMES) {
        return Some(Format::Settings);
    }
    is_configuration_name(path.file_name()?).then_some(Format::Configuration)
}

fn is_configuration_name(name: &str) -> bool {
    CONFIGURATION_NAMES.iter().any(|(start, endings)| {
        name.starts_with(start) && endings.iter().any(|ending| name.ends_with(ending))
    })
}

fn format_of_secrets(path: &Utf8Path) -> Option<Format> {
    if is_env_file(path) {
        Some(Format::Env)
    } else if has_extension(path, KEY_EXTENSIONS) || has_name(path, KEY_NAMES) {
        Some(Format::PrivateKey)
    } else {
        let known = CREDENTIAL_FILES
            .iter()
            .find(|(end, _)| ends_with(path, end));
        known.map(|&(_, format)| format)
    }
}

pub(crate) fn is_env_file(path: &Utf8Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_ascii_lowercase();
    let has_env_name = name.starts_with(ENV)
        || name.ends_with(ENV)
        || name.contains(".env.")
        || OTHER_ENV_FILES.contains(&name.as_str());
    let is_example = || {
        name.split(['.', '-', '_'])
            .any(|part| EXAMPLE_WORDS.contains(&part))
    };
    has_env_name && !is_example() && !has_extension(path, CODE_EXTENSIONS)
}

/// Whether `text` could hold the name of a `.env` file. It is quick, and false for most texts.
pub(crate) fn may_name_env_file(text: &str) -> bool {
    memchr::memchr_iter(b'.', text.as_bytes()).any(|dot| {
        let starts_here = |name: &&str| {
            let candidate = text.get(dot..dot + name.len());
            candidate.is_some_and(|candidate| candidate.eq_ignore_ascii_case(name))
        };
        starts_here(&ENV) || OTHER_ENV_FILES.iter().any(starts_here)
    })
}

/// A search asks this of every file, and comparing the texts first is much quicker than comparing the components.
fn ends_with(path: &Utf8Path, end: &str) -> bool {
    path.as_str().ends_with(end) && path.ends_with(end)
}

fn has_name(path: &Utf8Path, names: &[&str]) -> bool {
    path.file_name().is_some_and(|name| names.contains(&name))
}

fn has_extension(path: &Utf8Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|extension| extensions.contains(&extension))
}
