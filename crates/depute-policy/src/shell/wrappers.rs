//! Looks through the commands that run another command, such as `env`, `sh -c` and `find -exec`.

use super::{
    programs::{
        self, FIND_EXEC_ACTIONS, FIND_WRITE_ACTIONS, HARMLESS_WRAPPERS, MAX_OPTIONS,
        OTHER_WRAPPERS, RESERVED_WORDS, SHELLS,
    },
    script::{ScriptBuilder, SimpleCommand, Unknown},
    words::{Word, is_script_local_variable, join_words},
};

/// How many wrappers may be nested.
const MAX_DEPTH: usize = 16;
/// A command is copied for each of its spellings, so each of its bytes counts as so much work.
const WORK_PER_BYTE: usize = 8;

/// A simple command as the grammar gives it.
pub(super) struct ParsedCommand {
    /// The `NAME=value` words before the program.
    pub(super) assignments: Vec<Word>,
    pub(super) words: Vec<Word>,
    /// The standard input, if the script shows it.
    pub(super) stdin: Option<Word>,
}

/// Adds a command to `builder`, with any command or script that it runs in turn.
pub(super) fn add_command(parsed: ParsedCommand, builder: &mut ScriptBuilder) {
    let ParsedCommand {
        assignments,
        words,
        stdin,
    } = parsed;
    let has_harmless_prefix = assignments.iter().all(programs::is_harmless_assignment);
    let prefix_len = assignments.len();
    let words = [assignments, words].concat();
    let has_own_text = stdin.as_ref().is_some_and(|text| !text.text.is_empty());
    let command = SimpleCommand {
        only_supplies_text: has_own_text && words == [Word::literal("cat")],
        spellings: vec![join_words(&words)],
        words,
        prefix_len,
        has_harmless_prefix,
    };
    Unwrapper { builder, stdin }.add(command, 0);
}

struct Unwrapper<'a> {
    builder: &'a mut ScriptBuilder,
    stdin: Option<Word>,
}

impl Unwrapper<'_> {
    /// Adds `command`, which lies within `depth` wrappers.
    fn add(&mut self, mut command: SimpleCommand, depth: usize) {
        let core = command.core().to_vec();
        let Some((name, arguments)) = core.split_first() else {
            self.builder.note_unknown(Unknown::Effects);
            return;
        };
        let as_written = join_words(&core);
        let work = as_written.len() * WORK_PER_BYTE;
        command.spellings.push(as_written);

        let program = name
            .program()
            .filter(|program| !RESERVED_WORDS.contains(program));
        let program = match program {
            Some(program) if depth < MAX_DEPTH && self.builder.spend(work) => program,
            _ => {
                self.builder.note_unknown(Unknown::Commands);
                self.builder.script.commands.push(command);
                return;
            }
        };
        command
            .spellings
            .extend(shorter_spellings(program, arguments));

        let is_system_program = programs::is_system_program(name, program);
        if is_wrapper(program, arguments) {
            command.has_harmless_prefix &= is_system_program;
            self.add_wrapped(command, program, arguments, depth);
            return;
        }
        if SHELLS.contains(&program) {
            self.add_shell_script(arguments);
            if only_runs_its_script(arguments) && is_system_program && command.has_harmless_prefix {
                // The script needs approval in the shell's place, but a denial may still name the shell.
                self.builder.script.compounds.extend(command.spellings);
                return;
            }
        }
        self.add_side_effects(program, arguments, depth);
        self.builder.script.commands.push(command);
    }

    /// Notes what `find` or a builtin of the shell does besides being a command.
    fn add_side_effects(&mut self, program: &str, arguments: &[Word], depth: usize) {
        match program {
            "eval" => {
                let texts: Vec<&str> = arguments.iter().map(|word| word.text.as_str()).collect();
                self.builder.add_nested_script(&Word {
                    text: texts.join(" "),
                    is_literal: arguments.iter().all(|word| word.is_literal),
                });
            }
            "trap" | "alias" => {
                if let Some(operand) = arguments.iter().find(|word| !word.text.starts_with('-')) {
                    let mut script = operand.clone();
                    if program == "alias"
                        && let Some((_name, value)) = operand.text.split_once('=')
                    {
                        script.text = value.to_owned();
                    }
                    self.builder.add_nested_script(&script);
                }
            }
            "find" => self.add_find_actions(arguments, depth),
            "cd" | "pushd" | "popd" => {
                self.builder
                    .add_folder_change(arguments.last().unwrap_or(&Word::literal("~")));
            }
            "source" | "." => {
                if let Some(file) = arguments.first() {
                    self.add_script_file(&file.text);
                }
            }
            _ if sets_a_shared_variable(program, arguments) => {
                self.builder.note_unknown(Unknown::Effects)
            }
            _ => {}
        }
    }

    /// Moves `wrapper` and its options into the prefix of `command`, and adds what remains.
    fn add_wrapped(
        &mut self,
        mut command: SimpleCommand,
        wrapper: &str,
        arguments: &[Word],
        depth: usize,
    ) {
        let candidates = programs::wrapped_command_candidates(wrapper, arguments);
        let Some(&likeliest) = candidates.first() else {
            if arguments.len() > MAX_OPTIONS {
                self.builder.note_unknown(Unknown::Commands);
            }
            self.builder.script.commands.push(command);
            return;
        };
        command.has_harmless_prefix &= HARMLESS_WRAPPERS.contains(&wrapper)
            && arguments[..likeliest]
                .iter()
                .all(|word| programs::is_harmless_argument(wrapper, word));
        if wrapper == "xargs" {
            // It appends arguments that the script doesn't show.
            command.words.push(Word {
                text: "$INPUT".into(),
                is_literal: false,
            });
        }

        let arguments_start = command.prefix_len + 1;
        for index in candidates {
            let first_word = &arguments[index];
            // `watch 'a; b'`, `flock x -c 'a; b'` and `env -S 'a b'` take a script.
            if first_word.text.contains([' ', ';']) {
                self.builder.add_nested_script(first_word);
            }
            // Only denials go by the less likely candidates, so those only add spellings.
            if index != likeliest && !command.has_harmless_prefix && first_word.program().is_some()
            {
                let spellings = self.spellings_from(&command, arguments_start + index, depth + 1);
                command.spellings.extend(spellings);
            }
        }
        command.prefix_len = arguments_start + likeliest;
        self.add(command, depth + 1);
    }

    /// The spellings that `command` would have if its core started at the word `core_start`.
    fn spellings_from(
        &mut self,
        command: &SimpleCommand,
        core_start: usize,
        depth: usize,
    ) -> Vec<String> {
        let earlier_commands = self.builder.script.commands.len();
        let alternative = SimpleCommand {
            only_supplies_text: false,
            words: command.words.clone(),
            prefix_len: core_start,
            has_harmless_prefix: command.has_harmless_prefix,
            spellings: Vec::new(),
        };
        self.add(alternative, depth);
        let added = self.builder.script.commands.drain(earlier_commands..);
        added.flat_map(|command| command.spellings).collect()
    }

    /// Adds the script that a shell with these arguments runs.
    fn add_shell_script(&mut self, arguments: &[Word]) {
        if let Some((options, _)) = split_after_command_flag(arguments) {
            let script = shell_operands(arguments).find(|&index| index >= options.len());
            let script = script.map(|index| &arguments[index]);
            self.builder
                .add_nested_script(script.unwrap_or(&Word::unknown()));
            return;
        }
        let has_option = |option: &str| {
            shell_options(arguments)
                .iter()
                .any(|word| word.text == option)
        };
        match shell_operands(arguments)
            .next()
            .map(|index| &arguments[index])
        {
            Some(file) if !has_option("-s") => self.add_script_file(&file.text),
            _ if has_option("--version") || has_option("--help") => {}
            _ => self.add_script_file("/dev/stdin"),
        }
    }

    /// A file of commands is a program like any other, unless the script itself supplies it.
    fn add_script_file(&mut self, file: &str) {
        if file == "/dev/stdin" {
            self.builder
                .add_nested_script(self.stdin.as_ref().unwrap_or(&Word::unknown()));
        } else if file.starts_with("<(") || file.starts_with("/dev/fd/") {
            self.builder.note_unknown(Unknown::Commands);
        }
    }

    fn add_find_actions(&mut self, arguments: &[Word], depth: usize) {
        for (index, word) in arguments.iter().enumerate() {
            let runs_a_command = FIND_EXEC_ACTIONS.contains(&word.text.as_str());
            if runs_a_command {
                let words = arguments[index + 1..]
                    .iter()
                    .take_while(|word| word.text != ";" && word.text != "+");
                let command = SimpleCommand {
                    only_supplies_text: false,
                    words: words.cloned().collect(),
                    prefix_len: 0,
                    has_harmless_prefix: true,
                    spellings: Vec::new(),
                };
                self.add(command, depth + 1);
            }
            let may_expand_to_an_action = !word.is_literal && word.text.contains(['$', '`', '{']);
            if runs_a_command
                || may_expand_to_an_action
                || FIND_WRITE_ACTIONS.contains(&word.text.as_str())
            {
                self.builder.note_unknown(Unknown::Effects);
            }
        }
    }
}

/// Spells a command without its program's folder, and also without its leading options.
///
/// That is how a denial of `git push` finds `/usr/bin/git -C x push`.
fn shorter_spellings(program: &str, arguments: &[Word]) -> Vec<String> {
    let mut starts = programs::first_operand_candidates(program, arguments);
    if !starts.contains(&0) {
        starts.push(0);
    }
    let program = [Word::literal(program)];
    starts
        .into_iter()
        .map(|start| join_words(program.iter().chain(&arguments[start..])))
        .collect()
}

fn is_wrapper(program: &str, arguments: &[Word]) -> bool {
    // `command -v` only looks a program up.
    let is_lookup = program == "command"
        && arguments
            .first()
            .is_some_and(|word| word.text.eq_ignore_ascii_case("-v"));
    !is_lookup && (HARMLESS_WRAPPERS.contains(&program) || OTHER_WRAPPERS.contains(&program))
}

/// Whether this is a builtin that may set a variable which other programs read.
fn sets_a_shared_variable(program: &str, arguments: &[Word]) -> bool {
    let sets_variables = match program {
        "read" | "mapfile" => true,
        "printf" => arguments
            .first()
            .is_some_and(|word| word.text.starts_with("-v")),
        _ => false,
    };
    sets_variables
        && !arguments
            .iter()
            .all(|word| word.text == "-r" || is_script_local_variable(&word.text))
}

/// The arguments that a shell itself reads, as opposed to its script's.
fn shell_options(arguments: &[Word]) -> &[Word] {
    let Some(first_operand) = shell_operands(arguments).next() else {
        return arguments;
    };
    // What looks like an operand may be the value of an unknown option before it.
    let last_option = first_operand.saturating_sub(1);
    match programs::first_operand_candidates("sh", &arguments[last_option..]).last() {
        Some(&candidate) => &arguments[..first_operand.max(last_option + candidate)],
        None => arguments,
    }
}

/// The indices of a shell's arguments that are neither an option nor its value.
fn shell_operands(arguments: &[Word]) -> impl Iterator<Item = usize> {
    let mut operands = Vec::new();
    let mut index = 0;
    while let Some(word) = arguments.get(index) {
        if !word.text.starts_with(['-', '+']) {
            operands.push(index);
        }
        index += 1 + values_of_shell_option(word);
    }
    operands.into_iter()
}

/// How many of the words after this argument of a shell are its values.
fn values_of_shell_option(word: &Word) -> usize {
    match short_flags(word) {
        // Each of these takes a name, as in `-eo pipefail`.
        Some(letters) => letters.matches(['o', 'O']).count(),
        None => usize::from(matches!(&*word.text, "--rcfile" | "--init-file")),
    }
}

/// The letters of an argument such as `-euo` or `+x`.
fn short_flags(word: &Word) -> Option<&str> {
    word.text
        .strip_prefix(['-', '+'])
        .filter(|letters| !letters.starts_with('-'))
}

/// Splits a shell's arguments after the one that has the flag `-c`.
fn split_after_command_flag(arguments: &[Word]) -> Option<(&[Word], &[Word])> {
    let index = shell_options(arguments)
        .iter()
        .position(|word| short_flags(word).is_some_and(|letters| letters.contains('c')))?;
    Some(arguments.split_at(index + 1))
}

/// Whether a shell with these arguments does nothing but run the script after `-c`.
fn only_runs_its_script(arguments: &[Word]) -> bool {
    let Some((options, [_script])) = split_after_command_flag(arguments) else {
        return false;
    };
    let are_harmless = |letters: &str| letters.chars().all(|letter| "celuxo".contains(letter));
    options
        .iter()
        .all(|word| word.text == "pipefail" || short_flags(word).is_some_and(are_harmless))
}
