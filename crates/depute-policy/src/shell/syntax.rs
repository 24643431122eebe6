//! Parses a script with tree-sitter.
//!
//! That grammar serves editors and forgives much. Wherever its reading could differ from bash's,
//! the script is rewritten so that the two agree, or else its commands count as unknown.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::{
    heredocs::{self, Heredoc},
    script::{ScriptBuilder, Unknown},
    words::{has_unescaped, node_text},
};

/// The kinds of node whose text is checked as a whole, and not token by token.
pub(super) const QUOTING_KINDS: &[&str] = &["string", "expansion"];
/// One rewrite can show the need for another.
const MAX_REWRITES: usize = 4;
/// The parser reports after every hundred steps. Recovering from errors can take it very many.
const MAX_PROGRESS_REPORTS: usize = 5000;
/// A `#` directly after one of these starts a comment.
const COMMAND_SEPARATORS: &[&str] = &[";", "&", "&&", "||", "|", "("];
const BLANKS: [char; 3] = [' ', '\t', '\n'];

/// A syntax tree, and the text that its nodes point into.
pub(super) struct Parsed {
    pub(super) tree: Tree,
    pub(super) source: String,
}

/// Parses a script that does the same as `written`. Its here-documents go to `builder`.
pub(super) fn parse(written: &str, builder: &mut ScriptBuilder) -> Option<Parsed> {
    let first_number = builder.heredocs.len();
    // Only a parse shows whether a `<<` is an operator or, say, a part of a string. Each that turns
    // out to be none is left in place in the next round.
    let mut not_operators = Vec::new();
    loop {
        let (source, heredocs) = heredocs::extract(written, &not_operators, first_number);
        let parsed = parse_with_rewrites(source, builder)?;
        if let Some(mistaken) = first_mistaken_heredoc(&parsed, &heredocs) {
            not_operators.push(mistaken.offset_from_end);
            continue;
        }
        builder
            .heredocs
            .extend(heredocs.into_iter().map(|heredoc| heredoc.body));
        if !agrees_with_bash(&parsed) {
            builder.note_unknown(Unknown::Commands);
        }
        return Some(parsed);
    }
}

fn parse_with_rewrites(mut source: String, builder: &mut ScriptBuilder) -> Option<Parsed> {
    for _ in 0..MAX_REWRITES {
        if !builder.spend(source.len()) {
            return None;
        }
        let parsed = Parsed {
            tree: run_parser(&source)?,
            source,
        };
        source = rewrite_misread_tokens(&parsed);
        if source == parsed.source {
            return Some(parsed);
        }
    }
    None
}

fn run_parser(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let mut reports = 0;
    let mut on_progress = |_: &ParseState| {
        reports += 1;
        if reports < MAX_PROGRESS_REPORTS {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let mut read_from = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
    let options = ParseOptions::new().progress_callback(&mut on_progress);
    parser.parse_with_options(&mut read_from, None, Some(options))
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

pub(super) fn children_in_field<'t>(node: Node<'t>, field: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(field, &mut node.walk())
        .collect()
}

/// Whether a command substitution is written with backquotes, and not as `$(…)`.
pub(super) fn is_backquoted(substitution: &str) -> bool {
    substitution.trim_start().starts_with('`')
}

struct Token<'a> {
    /// The text that the grammar skipped before the token.
    gap: &'a str,
    node: Node<'a>,
}

/// Each token in order, and the text that the grammar skipped after the last.
fn tokens(parsed: &Parsed) -> (Vec<Token<'_>>, &str) {
    let mut tokens = Vec::new();
    let mut previous_end = 0;
    let mut stack = children(parsed.tree.root_node());
    stack.reverse();
    while let Some(node) = stack.pop() {
        if node.child_count() > 0 && !QUOTING_KINDS.contains(&node.kind()) {
            stack.extend(children(node).into_iter().rev());
        } else if node.end_byte() > previous_end {
            let gap = parsed
                .source
                .get(previous_end..node.start_byte())
                .unwrap_or_default();
            tokens.push(Token { gap, node });
            previous_end = node.end_byte();
        }
    }
    (
        tokens,
        parsed.source.get(previous_end..).unwrap_or_default(),
    )
}

/// A script that does the same, without the constructs that the grammar misreads.
fn rewrite_misread_tokens(parsed: &Parsed) -> String {
    let without_continuations = |gap: &str| gap.replace("\\\n", "");
    let (tokens, last_gap) = tokens(parsed);
    let mut rewritten = String::new();
    for Token { gap, node } in tokens {
        rewritten.push_str(&without_continuations(gap));
        let written = node_text(node, &parsed.source);
        let parent_is = |kind: &str| node.parent().is_some_and(|parent| parent.kind() == kind);
        let precedes_a_group = || {
            parsed.source[node.end_byte()..]
                .trim_start_matches(' ')
                .starts_with(['(', '{'])
        };
        match node.kind() {
            // The grammar takes a line that starts with a backslash for more of the line before.
            "word" if written.starts_with('\n') => {
                rewritten.push_str(&written.replacen('\\', "''\\", 1))
            }
            // The grammar doesn't know `time (…)`, and the group runs the same without `time`.
            "word" if written == "time" && parent_is("command_name") && precedes_a_group() => {}
            // To bash these are words like any other.
            "[" if parent_is("test_command") => rewritten.push_str("'['"),
            "==" | "=~" if parent_is("command") => rewritten.push_str(&format!("'{written}'")),
            _ => rewritten.push_str(written),
        }
    }
    rewritten + &without_continuations(last_gap)
}

/// Whether bash would split the script into the same tokens as the grammar did.
fn agrees_with_bash(parsed: &Parsed) -> bool {
    if parsed.tree.root_node().has_error() {
        return false;
    }
    let is_blank = |gap: &str| gap.chars().all(|c| BLANKS.contains(&c));
    let (tokens, last_gap) = tokens(parsed);
    let mut previous = None;
    for token in &tokens {
        if !is_blank(token.gap) || !is_one_token_to_bash(token, previous, &parsed.source) {
            return false;
        }
        previous = Some(token.node);
    }
    is_blank(last_gap)
}

fn is_one_token_to_bash(token: &Token<'_>, previous: Option<Node<'_>>, source: &str) -> bool {
    let written = node_text(token.node, source);
    match token.node.kind() {
        "word" => {
            let continues_a_word = token.gap.is_empty() && previous.is_some();
            let starts_a_comment = written.starts_with('#') && !continues_a_word;
            !has_unescaped(written, " \t\n;&|<>()`$'\"") && !starts_a_comment
        }
        "comment" => {
            source[..token.node.start_byte()].ends_with(BLANKS)
                || previous.is_none_or(|previous| COMMAND_SEPARATORS.contains(&previous.kind()))
        }
        "regex" | "extglob_pattern" => {
            !has_unescaped(written, ";&`#") && !written.contains("$(") && !written.contains('\n')
        }
        "``" => false,
        _ => true,
    }
}

/// The first of `heredocs` whose placeholder didn't end up as the target of a redirection.
fn first_mistaken_heredoc<'a>(parsed: &Parsed, heredocs: &'a [Heredoc]) -> Option<&'a Heredoc> {
    if heredocs.is_empty() {
        return None;
    }
    let mut redirected = Vec::new();
    let mut stack = vec![parsed.tree.root_node()];
    while let Some(node) = stack.pop() {
        if let Some(target) = node.child_by_field_name("destination")
            && let Some(number) = heredocs::placeholder_number(node_text(target, &parsed.source))
        {
            redirected.push(number);
        }
        // Bash reads backquotes and `${…}` by rules of their own.
        let has_own_rules = match node.kind() {
            "command_substitution" => is_backquoted(node_text(node, &parsed.source)),
            kind => kind == "expansion",
        };
        if !has_own_rules {
            stack.extend(children(node));
        }
    }
    heredocs
        .iter()
        .find(|heredoc| !redirected.contains(&heredoc.number))
}
