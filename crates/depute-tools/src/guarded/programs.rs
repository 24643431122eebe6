//! Tells which files a command runs, as against those that it only reads or writes.

use camino::{Utf8Path, Utf8PathBuf};

const SHELLS: &[&str] = &["sh", "bash", "dash", "ksh", "zsh", "source", "."];
/// The other programs that run their first operand. A version, as in `python3.12`, is no part of a name.
const INTERPRETERS: &[&str] = &[
    "python", "node", "tsx", "ts-node", "zx", "ruby", "perl", "php", "lua", "pwsh", "fish", "java",
];
/// An interpreter's options whose value is code, after which no script follows.
const INLINE_CODE_OPTIONS: &[&str] = &["-c", "-e", "-p", "--eval", "--print"];
/// An interpreter's options whose value is loaded before the script.
const PRELOAD_OPTIONS: &[&str] = &["-r", "--require", "--import", "--loader"];

/// These take their program, or their patterns, from the file after `-f`.
const FILTERS: &[&str] = &["awk", "gawk", "jq", "sed", "grep"];

/// The programs whose operands are another command.
const WRAPPERS: &[&str] = &[
    "bun",
    "bundle",
    "bunx",
    "chronic",
    "command",
    "conda",
    "cross-env",
    "deno",
    "dotenv",
    "env",
    "exec",
    "fastmcp",
    "go",
    "hatch",
    "mcp",
    "mise",
    "nice",
    "nohup",
    "npm",
    "npx",
    "pdm",
    "pipenv",
    "pipx",
    "pixi",
    "pnpm",
    "poetry",
    "setsid",
    "stdbuf",
    "sudo",
    "time",
    "timeout",
    "uv",
    "uvx",
    "xargs",
    "yarn",
];
/// The words between a wrapper and its command, as in `uv run`.
const WRAPPER_VERBS: &[&str] = &["run", "exec", "dlx", "x"];
/// A wrapper's options whose value is the folder in which its command starts.
const FOLDER_OPTIONS: &[&str] = &["-C", "--chdir", "--cwd", "--dir", "--directory"];
/// The other options of wrappers and interpreters that take the next word as their value.
const VALUE_OPTIONS: &[&str] = &[
    "--config",
    "--env-file",
    "--extra",
    "--filter",
    "--from",
    "--group",
    "--package",
    "--project",
    "--python",
    "--with",
    "--with-requirements",
];

const SCRIPT_EXTENSIONS: &[&str] = &[
    "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "ps1",
    "go",
];

/// Where a command starts.
#[derive(Debug, Clone)]
pub(super) struct Origin<'a> {
    /// The project, or the subfolder whose settings have the command.
    pub(super) root: &'a Utf8Path,
    pub(super) home: Option<&'a Utf8Path>,
    pub(super) working_folder: Utf8PathBuf,
}

/// Something that a command runs.
#[derive(Debug)]
pub(super) enum Code {
    File(Utf8PathBuf),
    /// The text after `sh -c`.
    Shell(String),
}

impl<'a> Origin<'a> {
    pub(super) fn new(root: &'a Utf8Path, home: Option<&'a Utf8Path>) -> Self {
        Self {
            root,
            home,
            working_folder: root.into(),
        }
    }

    /// The path that a word names. An unknown variable at its start is taken for the root, as
    /// `$CLAUDE_PROJECT_DIR` is. A pattern, or a variable anywhere else, names none.
    pub(super) fn path_of(&self, word: &str) -> Option<Utf8PathBuf> {
        let (first, rest) = word.split_once('/').unwrap_or((word, ""));
        let (folder, rest) = match first {
            "~" | "$HOME" | "${HOME}" | "${userHome}" => (self.home?, rest),
            _ if first.starts_with('$') => (self.root, rest),
            _ => (self.working_folder.as_path(), word),
        };
        if rest.contains(['$', '*']) {
            return None;
        }
        Some(folder.join(rest).components().collect())
    }

    pub(super) fn change_folder(&mut self, word: &str) {
        if let Some(folder) = self.path_of(word) {
            self.working_folder = folder;
        }
    }

    /// The script that a word names. It need not exist.
    fn script(&self, word: &str) -> Option<Code> {
        let path = self.path_of(word)?;
        let is_script = path != self.root && !path.is_dir() && !self.is_installed(&path);
        is_script.then_some(Code::File(path))
    }

    /// Whether a package manager put the file there. Such a file changes with every install.
    fn is_installed(&self, path: &Utf8Path) -> bool {
        let path = path.strip_prefix(self.root).unwrap_or(path);
        let is_of_system = ["/usr", "/bin", "/opt"]
            .iter()
            .any(|folder| path.starts_with(folder));
        is_of_system
            || path
                .iter()
                .any(|part| part == "node_modules" || part.ends_with("venv"))
    }
}

/// What the command with these words runs: its program, and what that is handed as an interpreter
/// or a wrapper.
pub(super) fn run_by(mut words: &[String], origin: &Origin<'_>) -> Vec<Code> {
    let mut origin = origin.clone();
    let mut found = Vec::new();
    while let Some((program, arguments)) = words.split_first() {
        if is_path(program) {
            found.extend(origin.script(program));
        }
        let name = name_of(program);
        if SHELLS.contains(&name) {
            found.extend(run_by_shell(arguments, &origin));
        } else if INTERPRETERS.contains(&name) {
            found.extend(run_by_interpreter(arguments, &origin));
        } else if FILTERS.contains(&name) {
            found.extend(run_by_filter(arguments, &origin));
        } else if WRAPPERS.contains(&name) || name.starts_with('$') {
            // An unknown program, as in `$PYTHON a.py`, may well run its operand.
            words = wrapped_command(arguments, &mut origin);
            continue;
        }
        break;
    }
    found
}

/// Whether the program at this path, or of this name, is a shell.
pub(super) fn is_shell(program: &str) -> bool {
    SHELLS.contains(&name_of(program))
}

/// A program's name, without its folder and its version.
fn name_of(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    let name = name.split('@').next().unwrap_or(name);
    match name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.') {
        "" => name,
        unversioned => unversioned,
    }
}

/// Whether a word names a file, rather than a package or a program on the `PATH`.
fn is_path(word: &str) -> bool {
    let extension = Utf8Path::new(word).extension().unwrap_or_default();
    let is_package = word.starts_with('@') || word.contains("://");
    !is_package && (word.contains('/') || SCRIPT_EXTENSIONS.contains(&extension))
}

fn run_by_filter(arguments: &[String], origin: &Origin<'_>) -> Option<Code> {
    let takes_file = |option: &str| match option.strip_prefix("--") {
        Some(name) => name == "file" || name == "from-file",
        None => option.starts_with('-') && option.ends_with('f'),
    };
    let [_, file] = arguments
        .array_windows()
        .find(|[option, _]| takes_file(option))?;
    origin.script(file).filter(|_| !file.starts_with('-'))
}

fn run_by_shell(arguments: &[String], origin: &Origin<'_>) -> Option<Code> {
    let mut takes_text = false;
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let Some(letters) = argument.strip_prefix(['-', '+']) else {
            if takes_text {
                return Some(Code::Shell(argument.clone()));
            }
            return origin.script(argument);
        };
        if letters.starts_with('-') {
            continue;
        }
        takes_text |= letters.contains('c');
        // As in `-euo pipefail`.
        if letters.ends_with(['o', 'O']) {
            arguments.next();
        }
    }
    None
}

fn run_by_interpreter(arguments: &[String], origin: &Origin<'_>) -> Vec<Code> {
    let mut found = Vec::new();
    let mut previous = "";
    for argument in arguments {
        let option = std::mem::replace(&mut previous, argument);
        if INLINE_CODE_OPTIONS.contains(&option) {
            break;
        }
        if option == "-m" {
            let module = argument.replace('.', "/");
            found.extend(origin.script(&format!("{module}.py")));
            found.extend(origin.script(&format!("{module}/__main__.py")));
            break;
        }
        if PRELOAD_OPTIONS.contains(&option) {
            if is_path(argument) {
                found.extend(origin.script(argument));
            }
            continue;
        }
        let exists = || origin.path_of(argument).is_some_and(|path| path.is_file());
        // Any other word is an option's value or a verb, as in `python -X utf8` and `tsx watch`.
        let is_operand = !argument.starts_with('-') && !VALUE_OPTIONS.contains(&option);
        if is_operand && (is_path(argument) || exists()) {
            found.extend(origin.script(argument));
            break;
        }
    }
    found
}

/// The command among a wrapper's arguments. An option may move `origin` to another folder.
fn wrapped_command<'a>(arguments: &'a [String], origin: &mut Origin<'_>) -> &'a [String] {
    let mut option = "";
    for (position, argument) in arguments.iter().enumerate() {
        let is_wrappers_own = argument.starts_with('-')
            || argument.contains('=')
            || is_amount(argument)
            || WRAPPER_VERBS.contains(&argument.as_str())
            || VALUE_OPTIONS.contains(&option);
        if FOLDER_OPTIONS.contains(&option) {
            origin.change_folder(argument);
        } else if !is_wrappers_own {
            return skip_to_interpreter(&arguments[position..]);
        }
        option = argument;
    }
    &[]
}

/// Whether a word is a number or a duration, such as `30s`.
fn is_amount(word: &str) -> bool {
    let number = word.trim_end_matches(['s', 'm', 'h', 'd']);
    number.parse::<f64>().is_ok()
}

/// What looks like a wrapper's command may be the value of an option that we don't know, as in
/// `conda run -n web python a.py`. An interpreter further on settles that.
fn skip_to_interpreter(words: &[String]) -> &[String] {
    if words.first().is_some_and(|program| is_path(program)) {
        return words;
    }
    let is_interpreter = |word: &String| {
        word != "."
            && !word.contains('@')
            && (is_shell(word) || INTERPRETERS.contains(&name_of(word)))
    };
    let start = words.iter().position(is_interpreter).unwrap_or(0);
    &words[start..]
}
