//! Walks the syntax tree of a script, and notes what each node runs or touches.

use std::collections::HashMap;

use tree_sitter::Node;

use super::{
    heredocs,
    script::{ScriptBuilder, Unknown},
    syntax::{self, QUOTING_KINDS, children, children_in_field},
    words::{
        Word, group_by_word, is_script_local_variable, is_variable_char, node_text, unescape,
        unescaped_chars, words_of,
    },
    wrappers::{self, ParsedCommand},
};

/// The kinds of node that do nothing but run the commands in them, or make a word.
const PLAIN_KINDS: &[&str] = &[
    "program",
    "list",
    "subshell",
    "negated_command",
    "if_statement",
    "elif_clause",
    "else_clause",
    "while_statement",
    "do_group",
    "command_name",
    "concatenation",
    "string",
    "string_content",
    "raw_string",
    "ansi_c_string",
    "number",
    "word",
    "brace_expression",
    "simple_expansion",
    "variable_name",
    "special_variable_name",
    "process_substitution",
    "file_descriptor",
    "herestring_redirect",
    "variable_assignments",
];

/// Adds what one script does to `builder`. Scripts that are nested in it are only queued there.
pub(super) fn read_script(written: &str, builder: &mut ScriptBuilder) {
    let earlier_heredocs = builder.heredocs.len();
    let Some(parsed) = syntax::parse(written, builder) else {
        builder.note_unknown(Unknown::Commands);
        return;
    };
    for number in earlier_heredocs..builder.heredocs.len() {
        let body = &builder.heredocs[number];
        if !body.is_literal {
            let (script, unknown) = heredocs::expansions_as_script(&body.text);
            builder.unread_scripts.push(script);
            builder.note_unknown(unknown);
        }
    }

    let mut walker = Walker {
        source: &parsed.source,
        builder,
        outer_redirections: HashMap::new(),
        quoted_until: 0,
    };
    let root = parsed.tree.root_node();
    walker.add_compound(root);
    let mut stack = vec![root];
    while let Some(node) = stack.pop()
        && walker.builder.spend(1)
    {
        stack.extend(walker.visit(node).into_iter().rev());
    }
}

struct Walker<'a> {
    source: &'a str,
    builder: &'a mut ScriptBuilder,
    /// For the id of a command's node, the redirections that the grammar puts outside that node.
    outer_redirections: HashMap<usize, Vec<Node<'a>>>,
    /// The end of the latest string or `${…}`. The tokens in there were not compared with bash's.
    quoted_until: usize,
}

impl<'a> Walker<'a> {
    /// Notes what `node` itself does, and returns the nodes in it that are still to be visited.
    fn visit(&mut self, node: Node<'a>) -> Vec<Node<'a>> {
        if QUOTING_KINDS.contains(&node.kind()) {
            self.quoted_until = self.quoted_until.max(node.end_byte());
        }
        match node.kind() {
            "command" => {
                self.add_command(node);
                return command_children(node);
            }
            "command_substitution" if syntax::is_backquoted(self.text(node)) => {
                self.add_backquoted(self.text(node));
                return Vec::new();
            }
            "command_substitution" if self.is_quoted(node) => {
                self.add_quoted_substitution(self.text(node));
                return Vec::new();
            }
            "declaration_command" | "unset_command" => self.add_declaration(node),
            "redirected_statement" => self.assign_redirections(node),
            "file_redirect" => self.add_redirection(node),
            "pipeline" => self.add_compound(node),
            _ => self.builder.note_unknown(self.unknown_in(node)),
        }
        children(node)
    }

    /// What stays unknown about a node that is no command and no redirection, apart from its children.
    fn unknown_in(&self, node: Node<'a>) -> Unknown {
        let written = self.text(node);
        let has_known_effects = match node.kind() {
            // These are rewritten before the walk, so the grammar has misread any that is left.
            "heredoc_redirect" => return Unknown::Commands,
            "test_command" if !written.starts_with("[[") => return Unknown::Commands,
            "string" if self.string_hides_an_expansion(node) => return Unknown::Commands,
            "expansion" if expansion_hides_a_command(node, written) => return Unknown::Commands,
            // The grammar reads `$ a` as one expansion, and bash as two words. In a string, it is text either way.
            "simple_expansion" if written.trim_start().contains(char::is_whitespace) => {
                if !(self.is_quoted(node) && written.ends_with(char::is_alphanumeric)) {
                    return Unknown::Commands;
                }
                true
            }
            "expansion" => only_gives_a_value(written),
            // The other compound statement is `((…))`, which computes.
            "compound_statement" => written.starts_with('{'),
            "variable_assignment" | "for_statement" => self.sets_a_local_variable(node),
            // A subscript within `${…}` was checked with that expansion.
            "subscript" => self.is_quoted(node),
            "command_substitution" | "comment" => true,
            kind => !node.is_named() || PLAIN_KINDS.contains(&kind),
        };
        if has_known_effects {
            Unknown::Nothing
        } else {
            Unknown::Effects
        }
    }

    fn text(&self, node: Node<'_>) -> &'a str {
        node_text(node, self.source)
    }

    /// The text between two nodes, or `None` if they overlap.
    fn gap(&self, node: Node<'_>, next: Node<'_>) -> Option<&'a str> {
        self.source.get(node.end_byte()..next.start_byte())
    }

    fn is_quoted(&self, node: Node<'_>) -> bool {
        node.start_byte() < self.quoted_until
    }

    fn sets_a_local_variable(&self, node: Node<'_>) -> bool {
        let name = children_in_field(node, "name")
            .pop()
            .or_else(|| children_in_field(node, "variable").pop());
        name.is_some_and(|name| is_script_local_variable(self.text(name)))
    }

    fn add_compound(&mut self, node: Node<'_>) {
        if self.builder.spend(node.byte_range().len()) {
            let words: Vec<&str> = self.text(node).split_whitespace().collect();
            self.builder.script.compounds.push(words.join(" "));
        }
    }

    /// Adds an `export`, an `unset` or the like, which may change what later commands do.
    fn add_declaration(&mut self, node: Node<'_>) {
        let command = ParsedCommand {
            assignments: Vec::new(),
            words: words_of(&children(node), self.source),
            stdin: None,
        };
        wrappers::add_command(command, self.builder);
        self.builder.note_unknown(Unknown::Effects);
    }

    fn add_command(&mut self, node: Node<'a>) {
        let mut redirections = self
            .outer_redirections
            .remove(&node.id())
            .unwrap_or_default();
        redirections.extend(children_in_field(node, "redirect"));
        redirections.sort_by_key(Node::start_byte);

        let mut word_nodes = children_in_field(node, "name");
        word_nodes.extend(children_in_field(node, "argument"));
        let mut stdin = None;
        for redirection in redirections {
            word_nodes.extend(arguments_within(redirection));
            // The last redirection of the input wins.
            if redirection.kind() == "herestring_redirect" {
                stdin = self.here_string(redirection);
            } else if children(redirection)
                .iter()
                .any(|child| child.kind() == "<")
            {
                stdin = self.redirected_input(redirection);
            }
        }
        word_nodes.sort_by_key(Node::start_byte);

        let parts = children(node);
        if self.builder.spend(node.byte_range().len()) {
            let assignments = parts
                .iter()
                .filter(|part| part.kind() == "variable_assignment");
            let command = ParsedCommand {
                assignments: assignments
                    .map(|&assignment| self.assignment_word(assignment))
                    .collect(),
                words: words_of(&word_nodes, self.source),
                stdin,
            };
            wrappers::add_command(command, self.builder);
        }
        if self.is_misread_command(&parts) {
            self.builder.note_unknown(Unknown::Commands);
        }
    }

    /// Whether bash would not read these parts as one simple command.
    fn is_misread_command(&self, parts: &[Node<'_>]) -> bool {
        let is_wrongly_joined = |&[part, next]: &[Node<'_>; 2]| match self.gap(part, next) {
            None => true,
            // To bash, what touches an assignment is more of its value.
            Some("") => part.kind() == "variable_assignment" && next.kind() == "command_name",
            // Bash ends a command at a line's end, whatever the grammar made of it.
            Some(gap) => gap.contains('\n'),
        };
        parts.array_windows().any(is_wrongly_joined)
            || parts
                .iter()
                .any(|part| matches!(part.kind(), "subshell" | "regex"))
    }

    /// `NAME=value` as one word, without the value's quotes.
    fn assignment_word(&self, assignment: Node<'_>) -> Word {
        let value = words_of(&children_in_field(assignment, "value"), self.source)
            .pop()
            .unwrap_or(Word::literal(""));
        let name_and_sign = self
            .text(assignment)
            .split_inclusive('=')
            .next()
            .unwrap_or_default();
        Word {
            text: format!("{name_and_sign}{}", value.text),
            is_literal: value.is_literal,
        }
    }

    /// The word after `<<<`.
    fn here_string(&self, redirection: Node<'_>) -> Option<Word> {
        let word_node = children(redirection).pop()?;
        words_of(&[word_node], self.source).pop()
    }

    /// The text that a `<` supplies from the script itself, or `None` if a command makes it.
    ///
    /// A file supplies no such text, since a file of commands is a program like any other.
    fn redirected_input(&self, redirection: Node<'_>) -> Option<Word> {
        if let Some(target) = redirection.child_by_field_name("destination") {
            if let Some(number) = heredocs::placeholder_number(self.text(target))
                && let Some(body) = self.builder.heredocs.get(number)
            {
                return Some(body.clone());
            }
            if target.kind() == "process_substitution" {
                return None;
            }
        }
        Some(Word::literal(""))
    }

    /// Saves a statement's redirections for its last command, to which bash applies them.
    fn assign_redirections(&mut self, statement: Node<'a>) {
        let mut last = statement.child_by_field_name("body");
        while let Some(outer) = last
            && matches!(outer.kind(), "list" | "pipeline" | "negated_command")
        {
            last = children(outer).pop();
        }
        let mut redirections = children(statement);
        redirections.retain(|child| child.kind().ends_with("_redirect"));

        if let Some(command) = last
            && command.kind() == "command"
        {
            self.outer_redirections
                .entry(command.id())
                .or_default()
                .extend(redirections);
            return;
        }
        // Words after a redirection's target would be a command that the grammar doesn't show.
        if redirections
            .iter()
            .any(|&redirection| children_in_field(redirection, "destination").len() > 1)
        {
            self.builder.note_unknown(Unknown::Commands);
        }
    }

    fn add_redirection(&mut self, redirection: Node<'_>) {
        let operator = children(redirection)
            .into_iter()
            .find(|child| !child.is_named())
            .map_or("", |token| token.kind());
        let destinations = children_in_field(redirection, "destination");
        let spans_lines = destinations
            .array_windows()
            .any(|&[node, next]| self.gap(node, next).is_none_or(|gap| gap.contains('\n')));
        if spans_lines {
            self.builder.note_unknown(Unknown::Commands);
        }

        if destinations
            .first()
            .is_some_and(|first| first.kind() == "process_substitution")
        {
            return;
        }
        let words = words_of(&destinations, self.source);
        let Some(target) = words
            .first()
            .filter(|target| names_a_file(operator, target))
        else {
            return;
        };
        // Bash expands the word after `>&` twice.
        if operator.ends_with('&') && target.text.contains(['$', '`', '(']) {
            self.builder.note_unknown(Unknown::Commands);
        }
        self.builder.add_redirection(target, operator.contains('>'));
    }

    /// Whether bash would find an expansion in what the grammar took for a string's plain text.
    fn string_hides_an_expansion(&self, string: Node<'_>) -> bool {
        let has_expansion = |start: usize, end: usize| {
            starts_an_expansion(self.source.get(start..end).unwrap_or_default())
        };
        let mut text_start = string.start_byte();
        for child in children(string) {
            if child.is_named() && !child.kind().ends_with("_content") {
                if has_expansion(text_start, child.start_byte()) {
                    return true;
                }
                text_start = child.end_byte();
            }
        }
        has_expansion(text_start, string.end_byte())
    }

    /// Queues the script of a `$(…)` within a string, so that its tokens are compared with bash's too.
    fn add_quoted_substitution(&mut self, written: &str) {
        let inside = written
            .trim_start()
            .strip_prefix("$(")
            .and_then(|rest| rest.strip_suffix(')'));
        self.builder
            .add_nested_script(&inside.map_or_else(Word::unknown, Word::literal));
    }

    /// Queues the scripts between backquotes.
    ///
    /// Bash finds the closing backquote before it reads what is inside. The grammar doesn't, and so
    /// may take several substitutions for one.
    fn add_backquoted(&mut self, written: &str) {
        let backquotes: Vec<usize> = unescaped_chars(written)
            .filter(|&(_, c)| c == '`')
            .map(|(at, _)| at)
            .collect();
        for (index, &[start, end]) in backquotes.array_windows().enumerate() {
            let span = &written[start + 1..end];
            let is_inside = index.is_multiple_of(2);
            if is_inside {
                self.builder
                    .unread_scripts
                    .push(unescape(span, |c| "$`\\".contains(c)));
            } else if !span.trim_matches(' ').is_empty() {
                self.builder.note_unknown(Unknown::Commands);
            }
        }
        if !backquotes.len().is_multiple_of(2) || written.contains("\\\"") {
            self.builder.note_unknown(Unknown::Commands);
        }
    }
}

/// The nodes to visit within a command. Its assignments are checked with it, but their values may run commands.
fn command_children(command: Node<'_>) -> Vec<Node<'_>> {
    let mut nodes = Vec::new();
    for child in children(command) {
        if child.kind() == "variable_assignment" {
            nodes.extend(children(child));
        } else {
            nodes.push(child);
        }
    }
    nodes
}

/// The arguments of a command that the grammar puts in its redirection, as it does `push` in `git >log push`.
fn arguments_within(redirection: Node<'_>) -> Vec<Node<'_>> {
    // `>&-` closes a descriptor, and takes no target.
    let has_target = !children(redirection)
        .iter()
        .any(|child| child.kind().ends_with("&-"));
    let destinations = children_in_field(redirection, "destination");
    group_by_word(&destinations)
        .skip(usize::from(has_target))
        .flatten()
        .copied()
        .collect()
}

/// Whether a redirection's target is a file, and neither a descriptor nor a here-document.
fn names_a_file(operator: &str, target: &Word) -> bool {
    let is_number = target
        .text
        .trim_end_matches('-')
        .bytes()
        .all(|byte| byte.is_ascii_digit());
    let is_descriptor = operator.ends_with("&-") || (operator.ends_with('&') && is_number);
    !is_descriptor && !target.text.starts_with(heredocs::PLACEHOLDER)
}

/// Whether `text` has a backquote, `$(`, `$[` or `${` that nothing escapes.
fn starts_an_expansion(text: &str) -> bool {
    unescaped_chars(text).any(|(at, c)| match c {
        '`' => true,
        '$' => text[at + 1..]
            .trim_start_matches("\\\n")
            .starts_with(['(', '[', '{']),
        _ => false,
    })
}

/// Whether a `${…}` may run a command that the grammar doesn't show.
fn expansion_hides_a_command(expansion: Node<'_>, written: &str) -> bool {
    let shows_its_only_substitution = written.matches("$(").count() == 1
        && children(expansion)
            .iter()
            .any(|child| child.kind() == "command_substitution");
    written.contains('`') || (written.contains('(') && !shows_its_only_substitution)
}

/// Whether an expansion has the form `${name}`, `${name[0]}` or `${name[@]}`. Any other may assign or compute.
fn only_gives_a_value(expansion: &str) -> bool {
    let inside = expansion.trim().trim_matches(['$', '{', '}']);
    let (name, index) = inside
        .strip_suffix(']')
        .and_then(|indexed| indexed.split_once('['))
        .unwrap_or((inside, "@"));
    name.chars().all(is_variable_char) && (index == "@" || index.parse::<u32>().is_ok())
}
