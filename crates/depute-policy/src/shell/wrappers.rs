//! Looks through the commands that run another command.

use super::{
    Doubt, Part, Script,
    words::{Word, is_own_variable, spell},
};

/// These run their command as it would run without them.
const HARMLESS: &[&str] = &[
    "timeout", "nice", "nohup", "time", "command", "builtin", "exec", "env", "stdbuf", "xargs",
];
const OTHER_WRAPPERS: &[&str] = &[
    "sudo", "doas", "setsid", "ionice", "chrt", "taskset", "watch", "flock", "busybox", "coproc",
    "strace", "unbuffer",
];
/// Their first operand is not yet the command.
const WITH_OPERAND: &[&str] = &["timeout", "flock", "taskset"];
/// Each wrapper's options that change nothing that matters.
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
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash"];
const FIND_RUNS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
const FIND_WRITES: &[&str] = &["-delete", "-fprint", "-fprint0", "-fprintf", "-fls"];
/// The common options whose value is the next word.
const WITH_VALUES: &[(&str, &str)] = &[
    ("git", "-C -c"),
    ("xargs", "-I -P -n -L -d"),
    ("sudo", "-u -g"),
    ("env", "-u -C"),
    ("timeout", "-s -k"),
];
/// Bash's own words, which it never takes for a command.
const RESERVED: &[&str] = &[
    "{", "if", "for", "while", "until", "case", "function", "[[", "!",
];
const MAX_OPTIONS: usize = 32;
const MAX_DEPTH: usize = 16;

/// A command as the grammar gives it.
#[derive(Default)]
pub(super) struct Command {
    pub(super) variables: Vec<Word>,
    pub(super) words: Vec<Word>,
    /// Its standard input, if the script supplies that.
    pub(super) input: Option<Word>,
}

pub(super) fn add(
    Command {
        variables,
        words,
        input,
    }: Command,
    script: &mut Script,
) {
    let is_plain = variables.iter().all(is_harmless_variable);
    let part = Part {
        start: variables.len(),
        words: [variables, words].concat(),
        is_plain,
        forms: Vec::new(),
    };
    let forms = vec![spell(&part.words)];
    Unwrapping { script, input }.run(Part { forms, ..part }, 0);
}

fn is_harmless_variable(word: &Word) -> bool {
    word.is_literal
        && word
            .variable()
            .is_some_and(|name| HARMLESS_VARIABLES.contains(&name))
}

fn is_number(word: &Word) -> bool {
    word.text
        .trim_end_matches(['s', 'm', 'h'])
        .parse::<f64>()
        .is_ok_and(f64::is_finite)
}

/// The places at which a program's first operand may stand: a word after an unknown option may be that option's value.
fn operands(program: &str, words: &[Word]) -> Vec<usize> {
    let valued = WITH_VALUES
        .iter()
        .find(|(known, _)| *known == program)
        .map_or("", |(_, options)| options);
    let mut places = Vec::new();
    for (at, word) in words.iter().enumerate().take(MAX_OPTIONS) {
        let option = at
            .checked_sub(1)
            .map_or("", |before| words[before].text.as_str());
        let is_value = option.starts_with('-') && valued.split(' ').any(|known| known == option);
        if !is_value && !word.text.starts_with('-') && word.variable().is_none() && !is_number(word)
        {
            places.push(at);
            if !option.starts_with('-')
                || option == "--"
                || option.contains('=')
                || option.starts_with("--no-")
            {
                break;
            }
        }
    }
    places
}

struct Unwrapping<'a> {
    script: &'a mut Script,
    input: Option<Word>,
}

impl Unwrapping<'_> {
    fn run(&mut self, mut part: Part, depth: usize) {
        let words = part.words[part.start..].to_vec();
        let Some((name, arguments)) = words.split_first() else {
            return self.script.suspect(Doubt::Effects);
        };
        let whole = spell(&words);
        let Some(program) = name.program().filter(|it| {
            !RESERVED.contains(it) && depth < MAX_DEPTH && self.script.afford(whole.len() * 8)
        }) else {
            part.forms.push(whole);
            self.script.parts.push(part);
            return self.script.suspect(Doubt::Commands);
        };
        // `git -C x push` is a push, and `/usr/bin/git` is git.
        let starts = [0].into_iter().chain(
            operands(program, arguments)
                .into_iter()
                .filter(|&at| at > 0),
        );
        part.forms.extend(starts.map(|at| {
            spell(
                [&Word::literal(program)]
                    .into_iter()
                    .chain(&arguments[at..]),
            )
        }));
        part.forms.push(whole);
        // A path may lead to any program of that name.
        let is_the_usual = name.text == program
            || ["/bin/", "/usr/bin/"]
                .iter()
                .any(|it| name.text == format!("{it}{program}"));
        let is_lookup = program == "command"
            && arguments
                .first()
                .is_some_and(|it| it.text.eq_ignore_ascii_case("-v"));
        match program {
            _ if is_lookup => {}
            _ if HARMLESS.contains(&program) || OTHER_WRAPPERS.contains(&program) => {
                part.is_plain &= is_the_usual;
                return self.wrapper(part, program, arguments, depth);
            }
            _ if SHELLS.contains(&program)
                && self.shell(arguments)
                && is_the_usual
                && part.is_plain =>
            {
                // Its script is judged in its place, but a denial may name the shell.
                return self.script.stretches.extend(part.forms);
            }
            "eval" => {
                let text = Vec::from_iter(arguments.iter().map(|it| it.text.as_str())).join(" ");
                self.script.include(&Word {
                    text,
                    is_literal: arguments.iter().all(|it| it.is_literal),
                });
            }
            "trap" | "alias" => {
                let value = |it: &Word| Word {
                    text: it
                        .text
                        .split_once('=')
                        .filter(|_| program == "alias")
                        .map_or(&*it.text, |it| it.1)
                        .into(),
                    ..*it
                };
                arguments
                    .iter()
                    .filter(|it| !it.text.starts_with('-'))
                    .take(1)
                    .for_each(|it| self.script.include(&value(it)));
            }
            "find" => self.find(arguments, depth),
            "cd" | "pushd" | "popd" => self
                .script
                .enter(arguments.last().unwrap_or(&Word::literal("~"))),
            "source" | "." => arguments
                .iter()
                .take(1)
                .for_each(|file| self.script_file(file)),
            "read" | "mapfile" | "printf"
                if program != "printf"
                    || arguments
                        .first()
                        .is_some_and(|it| it.text.starts_with("-v")) =>
            {
                let is_own = |it: &Word| it.text == "-r" || is_own_variable(&it.text);
                self.script.suspect(if arguments.iter().all(is_own) {
                    Doubt::None
                } else {
                    Doubt::Effects
                });
            }
            _ => {}
        }
        self.script.parts.push(part);
    }

    fn wrapper(&mut self, mut part: Part, program: &str, arguments: &[Word], depth: usize) {
        let has_operand =
            WITH_OPERAND.contains(&program) && !arguments.iter().take(4).any(is_number);
        let skipped = operands(program, arguments)
            .first()
            .filter(|_| has_operand)
            .map_or(0, |at| at + 1);
        let places = Vec::from_iter(
            operands(program, &arguments[skipped..])
                .into_iter()
                .map(|at| at + skipped),
        );
        let Some(&first) = places.first() else {
            self.script.suspect(if arguments.len() > MAX_OPTIONS {
                Doubt::Commands
            } else {
                Doubt::None
            });
            return self.script.parts.push(part);
        };
        let is_harmless = |word: &Word| {
            let is_known = word.text == "--" || HARMLESS_OPTIONS.contains(&(program, &word.text));
            word.is_literal
                && (is_known || is_number(word) || (program == "env" && is_harmless_variable(word)))
        };
        part.is_plain &= HARMLESS.contains(&program) && arguments[..first].iter().all(is_harmless);
        if program == "xargs" {
            part.words.push(Word {
                text: "$INPUT".into(),
                is_literal: false,
            });
        }
        let after = part.start + 1;
        for &at in &places {
            // `watch 'a; b'`, `flock x -c 'a; b'` and `env -S 'a b'` take a script.
            if arguments[at].text.contains([' ', ';']) {
                self.script.include(&arguments[at]);
            }
            // Only a denial goes by the other places, so they are the same part again.
            if at != first && !part.is_plain && arguments[at].program().is_some() {
                let known = self.script.parts.len();
                self.run(
                    Part {
                        start: after + at,
                        forms: Vec::new(),
                        ..part.clone()
                    },
                    depth + 1,
                );
                part.forms.extend(
                    self.script
                        .parts
                        .drain(known..)
                        .flat_map(|other| other.forms),
                );
            }
        }
        part.start = after + first;
        self.run(part, depth + 1);
    }

    /// Whether the shell does nothing but run a script that is in sight.
    fn shell(&mut self, arguments: &[Word]) -> bool {
        let is_short = |word: &&Word| word.text.starts_with('-') && !word.text.starts_with("--");
        let is_option = |it: &&Word| it.text.starts_with(['-', '+']) || it.text == "pipefail";
        let own = &arguments[..operands("", arguments)
            .last()
            .map_or(arguments.len(), |&at| at)];
        let Some(flag) = own
            .iter()
            .position(|word| is_short(&word) && word.text.contains('c'))
        else {
            let has = |option| own.iter().any(|it| it.text == option);
            match arguments
                .iter()
                .find(|it| !is_option(it))
                .filter(|_| !has("-s"))
            {
                Some(file) => self.script_file(file),
                None if has("--version") || has("--help") => {}
                None => self.script_file(&Word::literal("/dev/stdin")),
            }
            return false;
        };
        let (options, rest) = arguments.split_at(flag + 1);
        let script = rest.iter().find(|it| !is_option(it));
        self.script.include(script.unwrap_or(&Word::default()));
        let is_harmless = |it: &Word| {
            it.text == "pipefail"
                || (is_short(&it) && it.text[1..].chars().all(|c| "celuxo".contains(c)))
        };
        options.iter().all(is_harmless) && rest.len() == 1
    }

    /// A file of commands is a program like any other, unless the script itself supplies it.
    fn script_file(&mut self, file: &Word) {
        match file.text.as_str() {
            "/dev/stdin" => self.script.include(&self.input.clone().unwrap_or_default()),
            text if text.starts_with("<(") || text.starts_with("/dev/fd/") => {
                self.script.suspect(Doubt::Commands)
            }
            _ => {}
        }
    }

    fn find(&mut self, arguments: &[Word], depth: usize) {
        for (at, word) in arguments.iter().enumerate() {
            if FIND_RUNS.contains(&word.text.as_str()) {
                let words = arguments[at + 1..]
                    .iter()
                    .take_while(|it| it.text != ";" && it.text != "+");
                self.run(
                    Part {
                        words: words.cloned().collect(),
                        start: 0,
                        is_plain: true,
                        forms: Vec::new(),
                    },
                    depth + 1,
                );
            }
            // An expansion may give any of those.
            let is_unknown = !word.is_literal && word.text.contains(['$', '`', '{']);
            let acts = is_unknown
                || [FIND_RUNS, FIND_WRITES]
                    .concat()
                    .contains(&word.text.as_str());
            self.script
                .suspect(if acts { Doubt::Effects } else { Doubt::None });
        }
    }
}
