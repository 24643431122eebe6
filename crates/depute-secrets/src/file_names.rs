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
const REGISTRY_FILES: &[&str] = &[".npmrc", ".pypirc"];
const NETRC_FILES: &[&str] = &[".netrc", "_netrc"];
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

/// Whether `path` names a private key, a file of logins such as `.npmrc`, or a `.env` file that isn't an example.
pub fn is_file_of_secrets(path: &Utf8Path) -> bool {
    is_env_file(path) || is_key_file(path) || is_registry_file(path) || is_netrc_file(path)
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

pub(crate) fn is_key_file(path: &Utf8Path) -> bool {
    has_extension(path, KEY_EXTENSIONS) || has_name(path, KEY_NAMES)
}

pub(crate) fn is_registry_file(path: &Utf8Path) -> bool {
    has_name(path, REGISTRY_FILES)
}

pub(crate) fn is_netrc_file(path: &Utf8Path) -> bool {
    has_name(path, NETRC_FILES)
}

pub(crate) fn is_server_settings(path: &Utf8Path) -> bool {
    SERVER_SETTINGS.iter().any(|name| path.ends_with(name))
}

fn has_name(path: &Utf8Path, names: &[&str]) -> bool {
    path.file_name().is_some_and(|name| names.contains(&name))
}

fn has_extension(path: &Utf8Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|extension| extensions.contains(&extension))
}
