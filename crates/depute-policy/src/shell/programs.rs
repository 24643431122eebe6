//! What is known about particular programs, their options and their variables.

use std::collections::BTreeSet;

use super::words::Word;

/// These run their command as it would run without them.
pub(super) const HARMLESS_WRAPPERS: &[&str] = &[
    "timeout", "nice", "nohup", "time", "command", "builtin", "exec", "env", "stdbuf", "xargs",
];
/// These run a command too, but may change what it does.
pub(super) const OTHER_WRAPPERS: &[&str] = &[
    "sudo", "doas", "setsid", "ionice", "chrt", "taskset", "watch", "flock", "busybox", "coproc",
    "strace", "unbuffer",
];
/// These wrappers take an operand of their own before the command.
const WRAPPERS_WITH_AN_OPERAND: &[&str] = &["timeout", "flock", "taskset"];
/// The options that change nothing that matters, each with its wrapper.
const HARMLESS_OPTIONS: &[(&str, &str)] = &[
    ("nice", "-n"),
    ("time", "-p"),
    ("timeout", "-k"),
    ("stdbuf", "-oL"),
    ("stdbuf", "-eL"),
    ("xargs", "-0"),
    ("xargs", "-r"),
];
const HARMLESS_VARIABLES: &[&str] = &[
    "CI",
    "NO_COLOR",
    "FORCE_COLOR",
    "CARGO_TERM_COLOR",
    "LANG",
    "LC_ALL",
    "TZ",
    "NODE_ENV",
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
    "RUST_BACKTRACE",
    "RUST_LOG",
];
pub(super) const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash"];
/// The actions of `find` that run a command.
pub(super) const FIND_EXEC_ACTIONS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
/// The actions of `find` that change a file.
pub(super) const FIND_WRITE_ACTIONS: &[&str] =
    &["-delete", "-fprint", "-fprint0", "-fprintf", "-fls"];
/// Bash's own words, which it never takes for a command.
pub(super) const RESERVED_WORDS: &[&str] = &[
    "{", "if", "for", "while", "until", "case", "function", "[[", "!",
];
/// How many arguments are searched for a program's first operand.
pub(super) const MAX_OPTIONS: usize = 32;

/// A program's common options whose value is the next word.
fn options_with_a_value(program: &str) -> &'static [&'static str] {
    match program {
        "git" => &["-C", "-c"],
        "xargs" => &["-I", "-P", "-n", "-L", "-d"],
        "sudo" => &["-u", "-g"],
        "env" => &["-u", "-C"],
        "timeout" => &["-s", "-k"],
        _ => &[],
    }
}

/// The indices at which a program's first operand may stand among its `arguments`.
///
/// There can be several, since the word after an unknown option may be that option's value.
pub(super) fn first_operand_candidates(program: &str, arguments: &[Word]) -> Vec<usize> {
    let mut candidates = Vec::new();
    let mut previous = "";
    for (index, word) in arguments.iter().enumerate().take(MAX_OPTIONS) {
        let is_operand = !options_with_a_value(program).contains(&previous)
            && !word.text.starts_with('-')
            && word.assigned_variable().is_none()
            && !is_number(word);
        if is_operand {
            candidates.push(index);
            if !may_take_a_value(previous) {
                break;
            }
        }
        previous = &word.text;
    }
    candidates
}

fn may_take_a_value(argument: &str) -> bool {
    argument.starts_with('-')
        && argument != "--"
        && !argument.contains('=')
        && !argument.starts_with("--no-")
}

/// The indices at which the command that a wrapper runs may start among its `arguments`.
pub(super) fn wrapped_command_candidates(wrapper: &str, arguments: &[Word]) -> Vec<usize> {
    let candidates = first_operand_candidates(wrapper, arguments);
    let Some(&first) = candidates.first() else {
        return candidates;
    };
    if !WRAPPERS_WITH_AN_OPERAND.contains(&wrapper) {
        return candidates;
    }
    // Numbers have been skipped. One of them may be the wrapper's own operand, or an option's value.
    let mut starts = BTreeSet::new();
    for index in (0..first).filter(|&index| is_number(&arguments[index])) {
        let previous = arguments[..index].last().map_or("", |word| &word.text);
        // In `timeout 5 make`, it is the operand.
        if !may_take_a_value(previous) {
            return candidates;
        }
        // In `flock -x 9 make` it is too, but in `flock -w 5 lock make` it is not. Both readings count.
        if !options_with_a_value(wrapper).contains(&previous) {
            starts.extend(&candidates);
        }
    }
    // Otherwise the operand is a word, and the command follows that.
    for own_operand in candidates {
        let skipped = own_operand + 1;
        let later = first_operand_candidates(wrapper, &arguments[skipped..]);
        starts.extend(later.into_iter().map(|index| skipped + index));
    }
    starts.into_iter().collect()
}

/// Whether this argument of a wrapper leaves the wrapped command as it is.
pub(super) fn is_harmless_argument(wrapper: &str, word: &Word) -> bool {
    word.is_literal
        && (word.text == "--"
            || HARMLESS_OPTIONS.contains(&(wrapper, &word.text))
            || is_number(word)
            || (wrapper == "env" && is_harmless_assignment(word)))
}

pub(super) fn is_harmless_assignment(word: &Word) -> bool {
    word.is_literal
        && word
            .assigned_variable()
            .is_some_and(|name| HARMLESS_VARIABLES.contains(&name))
}

/// Whether `word` is a number, or a duration such as `5s`.
fn is_number(word: &Word) -> bool {
    word.text
        .trim_end_matches(['s', 'm', 'h'])
        .parse::<f64>()
        .is_ok_and(f64::is_finite)
}

/// Whether `command_name` surely runs the system's `program`. Another path may lead to anything of that name.
pub(super) fn is_system_program(command_name: &Word, program: &str) -> bool {
    matches!(
        command_name.text.strip_suffix(program),
        Some("" | "/bin/" | "/usr/bin/")
    )
}
