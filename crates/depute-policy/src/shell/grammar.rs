//! Walks tree-sitter's tree of a script. That grammar serves editors and forgives much, so wherever its reading could
//! differ from bash's, the script is mended or doubted.

use std::{collections::HashMap, ops::ControlFlow};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::{
    Doubt, Script,
    words::{Word, text, unescape, unescaped},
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
    "heredoc_start",
    "heredoc_body",
    "heredoc_content",
    "heredoc_end",
    "variable_assignments",
];
/// The nodes whose text is checked as a whole, and not token by token.
const QUOTING: &[&str] = &["string", "heredoc_body", "expansion"];
/// The parser asks after every hundred steps. Recovering from errors can take it very many.
const MAX_PROGRESS_REPORTS: usize = 5000;

fn parse(source: &str) -> Option<Tree> {
    let (mut parser, mut reports) = (Parser::new(), 0);
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut progress = |_: &ParseState| {
        reports += 1;
        if reports < MAX_PROGRESS_REPORTS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let mut rest = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
    parser.parse_with_options(&mut rest, None, Some(ParseOptions::new().progress_callback(&mut progress)))
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// Each token, after the text that the grammar passed over before it.
fn tokens<'t, 's>(tree: &'t Tree, source: &'s str) -> Vec<(&'s str, Option<Node<'t>>)> {
    let (mut tokens, mut pending, mut end) = (Vec::new(), children(tree.root_node()), 0);
    pending.reverse();
    while let Some(node) = pending.pop() {
        if node.child_count() > 0 && !QUOTING.contains(&node.kind()) {
            pending.extend(children(node).into_iter().rev());
        } else if node.end_byte() > end {
            tokens.push((source.get(end..node.start_byte()).unwrap_or_default(), Some(node)));
            end = node.end_byte();
        }
    }
    tokens.push((source.get(end..).unwrap_or_default(), None));
    tokens
}

/// The same script without what the grammar misreads: a continued line, a line that starts with a backslash, and the
/// `-` in `cat - <<END`.
fn mended(tree: &Tree, source: &str) -> String {
    let mut mended = String::new();
    for (gap, token) in tokens(tree, source) {
        mended.push_str(&gap.replace("\\\n", "").replace(" - ", " '-' "));
        let written = token.map_or("", |token| text(token, source));
        match token.is_some_and(|token| token.kind() == "word") && written.starts_with('\n') {
            true => mended.push_str(&written.replacen('\\', "''\\", 1)),
            false => mended.push_str(written),
        }
    }
    mended
}

/// Whether bash would split the script into these same tokens.
fn is_faithful(tree: &Tree, source: &str) -> bool {
    let tokens = tokens(tree, source);
    let holds = |(index, (gap, token)): (usize, &(&str, Option<Node<'_>>))| {
        let (kind, written) = token.map_or(("", ""), |token| (token.kind(), text(token, source)));
        let has = |specials: &str| unescaped(written).any(|(_, c)| specials.contains(c));
        let after =
            |kinds: &[&str]| index == 0 || tokens[index - 1].1.is_some_and(|it| kinds.contains(&it.kind()));
        let is_apart = || token.is_some_and(|it| source[..it.start_byte()].ends_with([' ', '\t', '\n']));
        gap.chars().all(|c| " \t\n".contains(c))
            && match kind {
                "word" => {
                    !has(" \t\n;&|<>()`$'\"")
                        && (!written.starts_with('#') || (gap.is_empty() && !after(&[])))
                }
                "comment" => is_apart() || after(&[";", "&", "&&", "||", "|", "("]),
                "regex" | "extglob_pattern" => {
                    !has(";&`#") && !written.contains("$(") && !written.contains('\n')
                }
                "``" => false,
                _ => true,
            }
    };
    !tree.root_node().has_error() && tokens.iter().enumerate().all(holds)
}

pub(super) fn read(mut source: String, script: &mut Script) {
    let mut tree = parse(&source);
    if let Some(mended) = tree.as_ref().map(|tree| mended(tree, &source)).filter(|mended| *mended != source) {
        (tree, source) = (parse(&mended), mended);
    }
    let Some(tree) = tree else { return script.suspect(Doubt::Commands) };
    if !is_faithful(&tree, &source) || source.contains('\0') {
        script.suspect(Doubt::Commands);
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
                let value_of =
                    |it: Node<'a>| if it.kind() == "variable_assignment" { children(it) } else { vec![it] };
                inner = inner.into_iter().flat_map(value_of).collect();
                true
            }
            "declaration_command" | "unset_command" => {
                wrappers::add(
                    Command { words: Word::all(&inner, self.source), ..Command::default() },
                    self.script,
                );
                false
            }
            "redirected_statement" => self.lend(node),
            "file_redirect" => self.redirect(node),
            "heredoc_redirect" => self.heredoc(&inner),
            "pipeline" => self.stretch(node),
            "command_substitution" if written.trim_start().starts_with('`') => {
                return self.backquoted(written);
            }
            "command_substitution" if node.start_byte() < self.quoted_until => {
                let inside = written.trim_start().strip_prefix("$(").and_then(|rest| rest.strip_suffix(')'));
                return self.script.include(&inside.map(Word::literal).unwrap_or_default());
            }
            "command_substitution" | "comment" => true,
            "compound_statement" => written.starts_with('{'),
            "expansion" => self.expansion(written, &inner),
            "variable_assignment" | "for_statement" => {
                let name = fields(node, "name").pop().or_else(|| fields(node, "variable").pop());
                // No program or shell is steered by so simple a name.
                name.is_some_and(|name| text(name, self.source).bytes().all(|byte| byte.is_ascii_lowercase()))
            }
            "string" => self.quoted(node),
            // To bash, `[` is a command like any other, and `$` alone is a word.
            "test_command" if !written.starts_with("[[") && written.contains(['\n', ';', '&', '|']) => {
                self.misread()
            }
            "simple_expansion" if written.trim_start().contains(char::is_whitespace) => self.misread(),
            kind => !node.is_named() || PLAIN.contains(&kind),
        };
        self.script.suspect(if is_plain { Doubt::None } else { Doubt::Effects });
        self.pending.extend(inner.into_iter().rev());
    }

    fn misread(&mut self) -> bool {
        self.script.suspect(Doubt::Commands);
        false
    }

    fn stretch(&mut self, node: Node<'_>) -> bool {
        if self.script.afford(node.byte_range().len()) {
            self.script.stretches.push(Vec::from_iter(text(node, self.source).split_whitespace()).join(" "));
        }
        true
    }

    fn command(&mut self, node: Node<'a>) {
        let mut redirections = self.lent.remove(&node.id()).unwrap_or_default();
        redirections.extend(fields(node, "redirect"));
        let (mut nodes, mut input) = ([fields(node, "name"), fields(node, "argument")].concat(), None);
        // Bash ends a command at a line's end, whatever the grammar made of it.
        let inner = children(node);
        let between = |pair: &[Node<'_>]| self.source.get(pair[0].end_byte()..pair[1].start_byte());
        let is_split = |pair: &[Node<'_>], gap: &str| {
            gap.is_empty() && pair[0].kind() == "variable_assignment" && pair[1].kind() == "command_name"
        };
        let is_broken = inner
            .windows(2)
            .any(|pair| between(pair).is_none_or(|gap| gap.contains('\n') || is_split(pair, gap)));
        while let Some(redirection) = redirections.pop() {
            let inner = children(redirection);
            redirections.extend(fields(redirection, "redirect"));
            nodes.extend(fields(redirection, "argument"));
            let targets = fields(redirection, "destination");
            let is_closing = inner.iter().any(|it| it.kind().ends_with("&-"));
            let runs = targets.chunk_by(|a, b| a.end_byte() == b.start_byte());
            nodes.extend(runs.skip(usize::from(!is_closing)).flatten());
            input = match redirection.kind() {
                "herestring_redirect" => {
                    Word::all(&inner[inner.len().saturating_sub(1)..], self.source).pop()
                }
                "heredoc_redirect" => self.heredoc_text(&inner),
                _ if inner.iter().any(|it| it.kind() == "<") => Some(Word::literal("")),
                _ => input,
            };
        }
        nodes.sort_by_key(Node::start_byte);
        let assignments = inner.iter().filter(|it| it.kind() == "variable_assignment");
        let assignment = |it: &Node<'_>| {
            let value = Word::all(&fields(*it, "value"), self.source).pop().unwrap_or(Word::literal(""));
            let name = text(*it, self.source).split_inclusive('=').next().unwrap_or_default();
            Word { text: format!("{name}{}", value.text), ..value }
        };
        if self.script.afford(node.byte_range().len()) {
            let (variables, words) = (assignments.map(assignment).collect(), Word::all(&nodes, self.source));
            wrappers::add(Command { variables, words, input }, self.script);
        }
        self.script.suspect(
            if is_broken || inner.iter().any(|it| ["subshell", "regex"].contains(&it.kind())) {
                Doubt::Commands
            } else {
                Doubt::None
            },
        );
    }

    /// Hands a statement's redirections to its last command.
    fn lend(&mut self, node: Node<'a>) -> bool {
        let mut last = node.child_by_field_name("body");
        while let Some(outer) = last.filter(|it| ["list", "pipeline", "negated_command"].contains(&it.kind()))
        {
            last = children(outer).pop();
        }
        let redirections = children(node).into_iter().filter(|it| it.kind().ends_with("_redirect"));
        match last {
            Some(last) if last.kind() == "command" => {
                self.lent.entry(last.id()).or_default().extend(redirections)
            }
            // Words after a redirection would be a command that the grammar doesn't show.
            _ if redirections
                .into_iter()
                .any(|it| fields(it, "destination").len() + fields(it, "argument").len() > 1) =>
            {
                self.script.suspect(Doubt::Commands)
            }
            _ => {}
        }
        true
    }

    fn redirect(&mut self, node: Node<'_>) -> bool {
        let operator = children(node).into_iter().find(|it| !it.is_named()).map_or("", |it| it.kind());
        let targets = fields(node, "destination");
        let spans_lines =
            targets.windows(2).any(|it| self.source[it[0].end_byte()..it[1].start_byte()].contains('\n'));
        self.script.suspect(if spans_lines { Doubt::Commands } else { Doubt::None });
        let is_file = |target: &Word| {
            let is_number = target.text.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit());
            !(operator.ends_with("&-") || (operator.ends_with('&') && is_number))
        };
        let is_process = targets.first().is_some_and(|it| it.kind() == "process_substitution");
        if let Some(target) = Word::all(&targets, self.source).first().filter(|it| is_file(it) && !is_process)
        {
            // Bash expands the word after `>&` twice.
            if operator.ends_with('&') && target.text.contains(['$', '`', '(']) {
                self.misread();
            }
            self.script.redirect(operator.contains('>'), target);
        }
        true
    }

    /// `inner` are a here-document's children.
    fn heredoc_text(&self, inner: &[Node<'_>]) -> Option<Word> {
        let part = |kind| inner.iter().find(|it| it.kind() == kind).map_or("", |it| text(*it, self.source));
        let (is_quoted, body) = (part("heredoc_start").contains(['\'', '"', '\\']), part("heredoc_body"));
        Some(Word { text: body.into(), is_literal: is_quoted || !body.contains(['$', '`', '\\']) })
    }

    /// The grammar ends a here-document at any line that begins like its delimiter, and overlooks some substitutions.
    fn heredoc(&mut self, inner: &[Node<'a>]) -> bool {
        let part = |kind| inner.iter().copied().find(|it| it.kind() == kind);
        let ends_as_in_bash = || {
            let (start, body, end) =
                (text(part("heredoc_start")?, self.source), part("heredoc_body")?, part("heredoc_end")?);
            let delimiter = start.trim_matches(['\'', '"', '\\']);
            let is_simple = delimiter.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
            let from = self.source[..body.start_byte()].rfind('\n')? + 1;
            let indent: &[char] = if part("<<-").is_some() { &['\t'] } else { &[] };
            let mut lines = self.source[from..].split('\n').scan(from, |at, line| {
                *at += line.len() + 1;
                Some((*at - 1, line))
            });
            let first = lines.find(|(_, line)| line.trim_start_matches(indent) == delimiter)?;
            let joins_lines =
                delimiter == start && self.source[from..first.0].ends_with(&format!("\\\n{}", first.1));
            // What the grammar took for the rest of the first line must not reach into the next.
            let head = self.source.get(part("heredoc_start")?.end_byte()..from - 1)?;
            Some(is_simple && !joins_lines && !head.contains('\n') && first.0 == end.end_byte())
        };
        self.script.suspect(if ends_as_in_bash() == Some(true) { Doubt::None } else { Doubt::Commands });
        let expands = self.heredoc_text(inner).is_some_and(|it| !it.is_literal);
        part("heredoc_body").filter(|_| expands).is_none_or(|body| self.quoted(body))
    }

    /// Checks the text between the expansions that the grammar found in a string or a here-document.
    fn quoted(&mut self, node: Node<'_>) -> bool {
        let found = children(node).into_iter().filter(|it| it.is_named() && !it.kind().ends_with("_content"));
        let (mut from, mut is_plain) = (node.start_byte(), true);
        for (start, end) in found.map(|it| (it.start_byte(), it.end_byte())).chain([(node.end_byte(), 0)]) {
            let between = self.source.get(from..start).unwrap_or_default();
            let next = |at: usize| between[at + 1..].trim_start_matches("\\\n").chars().next();
            let hides = |(at, c)| c == '`' || (c == '$' && next(at).is_some_and(|c| "([{".contains(c)));
            if unescaped(between).any(hides) {
                is_plain = self.misread();
            }
            from = end;
        }
        is_plain
    }

    /// Only `${name}` does nothing but give a value.
    fn expansion(&mut self, written: &str, inner: &[Node<'_>]) -> bool {
        let shown =
            inner.iter().any(|it| it.kind() == "command_substitution") && written.matches("$(").count() == 1;
        if written.contains('`') || (written.contains('(') && !shown) {
            self.script.suspect(Doubt::Commands);
        }
        written.trim().trim_matches(['$', '{', '}']).chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    /// Bash finds the closing backquote before it reads what is inside, and the grammar doesn't.
    fn backquoted(&mut self, written: &str) {
        let quotes = Vec::from_iter(unescaped(written).filter(|&(_, c)| c == '`').map(|(at, _)| at));
        let spans = quotes.windows(2).map(|pair| &written[pair[0] + 1..pair[1]]);
        for (index, span) in spans.enumerate() {
            match index % 2 {
                0 => self.script.pending.push(unescape(span, |c| "$`\\".contains(c))),
                _ if span.trim_matches(' ').is_empty() => {}
                _ => self.script.suspect(Doubt::Commands),
            }
        }
        self.script.suspect(if quotes.len() % 2 == 0 && !written.contains("\\\"") {
            Doubt::None
        } else {
            Doubt::Commands
        });
    }
}
