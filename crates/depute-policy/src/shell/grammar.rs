//! Walks the tree of a script, and notes what each node runs or touches.

use std::collections::HashMap;

use tree_sitter::Node;

use super::{
    Doubt, Script,
    heredocs::{self, STAND_IN},
    syntax::{self, QUOTING, children, fields},
    words::{Word, is_own_variable, text, unescape, unescaped},
    wrappers::{self, Command},
};

/// The nodes that do nothing but run the commands in them, or make a word.
const PLAIN: &[&str] = &[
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
pub(super) fn read(written: &str, script: &mut Script) {
    let known = script.documents.len();
    let Some((tree, source)) = syntax::tree(written, script) else {
        return script.suspect(Doubt::Commands);
    };
    let expanding = script.documents[known..]
        .iter()
        .filter(|body| !body.is_literal);
    for (expansions, doubt) in
        Vec::from_iter(expanding.map(|body| heredocs::expansions(&body.text)))
    {
        script.pending.push(expansions);
        script.suspect(doubt);
    }
    let mut walk = Walk {
        source: &source,
        script,
        lent: HashMap::new(),
        quoted_until: 0,
        pending: vec![tree.root_node()],
    };
    walk.stretch(tree.root_node());
    while let Some(node) = walk.pending.pop().filter(|_| walk.script.afford(1)) {
        walk.visit(node);
    }
}

struct Walk<'a> {
    source: &'a str,
    script: &'a mut Script,
    /// The redirections that the grammar puts beside each command, and that hold some of its words.
    lent: HashMap<usize, Vec<Node<'a>>>,
    /// The end of the string that it is in. Tokens there have not been checked.
    quoted_until: usize,
    pending: Vec<Node<'a>>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: Node<'a>) {
        let (written, mut inner) = (text(node, self.source), children(node));
        if QUOTING.contains(&node.kind()) {
            self.quoted_until = self.quoted_until.max(node.end_byte());
        }
        let is_plain = match node.kind() {
            "command" => {
                self.command(node);
                // Its variables are judged with it, but their values may run commands.
                let value_of = |it: Node<'a>| {
                    if it.kind() == "variable_assignment" {
                        children(it)
                    } else {
                        vec![it]
                    }
                };
                inner = inner.into_iter().flat_map(value_of).collect();
                true
            }
            "declaration_command" | "unset_command" => {
                wrappers::add(
                    Command {
                        words: Word::all(&inner, self.source),
                        ..Command::default()
                    },
                    self.script,
                );
                false
            }
            "redirected_statement" => self.lend(node),
            "file_redirect" => self.redirect(node),
            "heredoc_redirect" => self.misread(),
            "pipeline" => self.stretch(node),
            "command_substitution" if written.trim_start().starts_with('`') => {
                return self.backquoted(written);
            }
            "command_substitution" if node.start_byte() < self.quoted_until => {
                let inside = written
                    .trim_start()
                    .strip_prefix("$(")
                    .and_then(|rest| rest.strip_suffix(')'));
                return self
                    .script
                    .include(&inside.map(Word::literal).unwrap_or_default());
            }
            "command_substitution" | "comment" => true,
            "compound_statement" => written.starts_with('{'),
            "expansion" => self.expansion(written, &inner),
            "variable_assignment" | "for_statement" => {
                let name = fields(node, "name")
                    .pop()
                    .or_else(|| fields(node, "variable").pop());
                name.is_some_and(|name| is_own_variable(text(name, self.source)))
            }
            "string" => self.quoted(node),
            // It was judged with its expansion.
            "subscript" => node.start_byte() < self.quoted_until,
            // To bash, `$` alone is a word. In a string, a name after it is text either way.
            "simple_expansion" if written.trim_start().contains(char::is_whitespace) => {
                let is_text = node.start_byte() < self.quoted_until
                    && written.ends_with(char::is_alphanumeric);
                is_text || self.misread()
            }
            "test_command" if !written.starts_with("[[") => self.misread(),
            kind => !node.is_named() || PLAIN.contains(&kind),
        };
        self.script.suspect(if is_plain {
            Doubt::None
        } else {
            Doubt::Effects
        });
        self.pending.extend(inner.into_iter().rev());
    }

    fn misread(&mut self) -> bool {
        self.script.suspect(Doubt::Commands);
        false
    }

    fn stretch(&mut self, node: Node<'_>) -> bool {
        if self.script.afford(node.byte_range().len()) {
            self.script
                .stretches
                .push(Vec::from_iter(text(node, self.source).split_whitespace()).join(" "));
        }
        true
    }

    fn command(&mut self, node: Node<'a>) {
        let mut redirections = self.lent.remove(&node.id()).unwrap_or_default();
        redirections.extend(fields(node, "redirect"));
        let (mut nodes, mut input) = (
            [fields(node, "name"), fields(node, "argument")].concat(),
            None,
        );
        // Bash ends a command at a line's end, whatever the grammar made of it.
        let inner = children(node);
        let between = |pair: &[Node<'_>]| self.source.get(pair[0].end_byte()..pair[1].start_byte());
        let is_split = |pair: &[Node<'_>], gap: &str| {
            gap.is_empty()
                && pair[0].kind() == "variable_assignment"
                && pair[1].kind() == "command_name"
        };
        let is_broken = inner
            .windows(2)
            .any(|pair| between(pair).is_none_or(|gap| gap.contains('\n') || is_split(pair, gap)));
        // The last to redirect its input wins.
        redirections.sort_by_key(Node::start_byte);
        for redirection in redirections {
            let inner = children(redirection);
            let targets = fields(redirection, "destination");
            let is_closing = inner.iter().any(|it| it.kind().ends_with("&-"));
            let runs = targets.chunk_by(|a, b| a.end_byte() == b.start_byte());
            nodes.extend(runs.skip(usize::from(!is_closing)).flatten());
            input = match redirection.kind() {
                "herestring_redirect" => {
                    Word::all(&inner[inner.len().saturating_sub(1)..], self.source).pop()
                }
                _ if inner.iter().any(|it| it.kind() == "<") => {
                    let number = targets.first().and_then(|it| {
                        text(*it, self.source)
                            .strip_prefix(STAND_IN)?
                            .parse::<usize>()
                            .ok()
                    });
                    let is_unseen = targets
                        .first()
                        .is_some_and(|it| it.kind() == "process_substitution");
                    let document =
                        number.and_then(|number| self.script.documents.get(number).cloned());
                    document.or_else(|| (!is_unseen).then(|| Word::literal("")))
                }
                _ => input,
            };
        }
        nodes.sort_by_key(Node::start_byte);
        let assignments = inner.iter().filter(|it| it.kind() == "variable_assignment");
        let assignment = |it: &Node<'_>| {
            let value = Word::all(&fields(*it, "value"), self.source)
                .pop()
                .unwrap_or(Word::literal(""));
            let name = text(*it, self.source)
                .split_inclusive('=')
                .next()
                .unwrap_or_default();
            Word {
                text: format!("{name}{}", value.text),
                ..value
            }
        };
        if self.script.afford(node.byte_range().len()) {
            let (variables, words) = (
                assignments.map(assignment).collect(),
                Word::all(&nodes, self.source),
            );
            wrappers::add(
                Command {
                    variables,
                    words,
                    input,
                },
                self.script,
            );
        }
        self.script.suspect(
            if is_broken
                || inner
                    .iter()
                    .any(|it| ["subshell", "regex"].contains(&it.kind()))
            {
                Doubt::Commands
            } else {
                Doubt::None
            },
        );
    }

    /// Hands a statement's redirections to its last command.
    fn lend(&mut self, node: Node<'a>) -> bool {
        let mut last = node.child_by_field_name("body");
        while let Some(outer) =
            last.filter(|it| ["list", "pipeline", "negated_command"].contains(&it.kind()))
        {
            last = children(outer).pop();
        }
        let redirections = children(node)
            .into_iter()
            .filter(|it| it.kind().ends_with("_redirect"));
        match last {
            Some(last) if last.kind() == "command" => {
                self.lent.entry(last.id()).or_default().extend(redirections)
            }
            // Words after a redirection would be a command that the grammar doesn't show.
            _ if redirections
                .into_iter()
                .any(|it| fields(it, "destination").len() > 1) =>
            {
                self.script.suspect(Doubt::Commands)
            }
            _ => {}
        }
        true
    }

    fn redirect(&mut self, node: Node<'_>) -> bool {
        let operator = children(node)
            .into_iter()
            .find(|it| !it.is_named())
            .map_or("", |it| it.kind());
        let targets = fields(node, "destination");
        let spans_lines = targets
            .windows(2)
            .any(|it| self.source[it[0].end_byte()..it[1].start_byte()].contains('\n'));
        self.script.suspect(if spans_lines {
            Doubt::Commands
        } else {
            Doubt::None
        });
        let is_file = |target: &Word| {
            let is_number = target
                .text
                .trim_end_matches('-')
                .bytes()
                .all(|byte| byte.is_ascii_digit());
            !(target.text.starts_with(STAND_IN)
                || operator.ends_with("&-")
                || (operator.ends_with('&') && is_number))
        };
        let is_process = targets
            .first()
            .is_some_and(|it| it.kind() == "process_substitution");
        if let Some(target) = Word::all(&targets, self.source)
            .first()
            .filter(|it| is_file(it) && !is_process)
        {
            // Bash expands the word after `>&` twice.
            if operator.ends_with('&') && target.text.contains(['$', '`', '(']) {
                self.misread();
            }
            self.script.redirect(operator.contains('>'), target);
        }
        true
    }

    /// Checks the text between the expansions that the grammar found in a string.
    fn quoted(&mut self, node: Node<'_>) -> bool {
        let found = children(node)
            .into_iter()
            .filter(|it| it.is_named() && !it.kind().ends_with("_content"));
        let (mut from, mut is_plain) = (node.start_byte(), true);
        for (start, end) in found
            .map(|it| (it.start_byte(), it.end_byte()))
            .chain([(node.end_byte(), 0)])
        {
            let between = self.source.get(from..start).unwrap_or_default();
            let next = |at: usize| between[at + 1..].trim_start_matches("\\\n").chars().next();
            let hides =
                |(at, c)| c == '`' || (c == '$' && next(at).is_some_and(|c| "([{".contains(c)));
            if unescaped(between).any(hides) {
                is_plain = self.misread();
            }
            from = end;
        }
        is_plain
    }

    /// Only `${name}` and `${name[0]}` do nothing but give a value.
    fn expansion(&mut self, written: &str, inner: &[Node<'_>]) -> bool {
        let shown = inner.iter().any(|it| it.kind() == "command_substitution")
            && written.matches("$(").count() == 1;
        if written.contains('`') || (written.contains('(') && !shown) {
            self.script.suspect(Doubt::Commands);
        }
        let inside = written.trim().trim_matches(['$', '{', '}']);
        let (name, index) = inside
            .strip_suffix(']')
            .and_then(|it| it.split_once('['))
            .unwrap_or((inside, "@"));
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && (index == "@" || index.parse::<u32>().is_ok())
    }

    /// Bash finds the closing backquote before it reads what is inside, and the grammar doesn't.
    fn backquoted(&mut self, written: &str) {
        let quotes = Vec::from_iter(
            unescaped(written)
                .filter(|&(_, c)| c == '`')
                .map(|(at, _)| at),
        );
        let spans = quotes.windows(2).map(|pair| &written[pair[0] + 1..pair[1]]);
        for (index, span) in spans.enumerate() {
            match index % 2 {
                0 => self
                    .script
                    .pending
                    .push(unescape(span, |c| "$`\\".contains(c))),
                _ if span.trim_matches(' ').is_empty() => {}
                _ => self.script.suspect(Doubt::Commands),
            }
        }
        self.script
            .suspect(if quotes.len() % 2 == 0 && !written.contains("\\\"") {
                Doubt::None
            } else {
                Doubt::Commands
            });
    }
}
