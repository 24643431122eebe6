//! Parses a script with tree-sitter. That grammar serves editors and forgives much, so wherever its reading could differ
//! from bash's, the script is mended or doubted.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::{
    Doubt, Script,
    heredocs::{self, STAND_IN},
    words::{text, unescaped},
};

/// The nodes whose text is checked as a whole, and not token by token.
pub(super) const QUOTING: &[&str] = &["string", "expansion"];
/// One mending can bring another to light.
const MAX_MENDINGS: usize = 4;
/// The parser asks after every hundred steps. Recovering from errors can take it very many.
const MAX_PROGRESS_REPORTS: usize = 5000;

fn parse(source: &str) -> Option<Tree> {
    let (mut parser, mut reports) = (Parser::new(), 0);
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let mut progress = |_: &ParseState| {
        reports += 1;
        if reports < MAX_PROGRESS_REPORTS {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let mut rest = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
    parser.parse_with_options(
        &mut rest,
        None,
        Some(ParseOptions::new().progress_callback(&mut progress)),
    )
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

pub(super) fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk())
        .collect()
}

/// Each token, after the text that the grammar passed over before it.
fn tokens<'t, 's>(tree: &'t Tree, source: &'s str) -> Vec<(&'s str, Option<Node<'t>>)> {
    let (mut tokens, mut pending, mut end) = (Vec::new(), children(tree.root_node()), 0);
    pending.reverse();
    while let Some(node) = pending.pop() {
        if node.child_count() > 0 && !QUOTING.contains(&node.kind()) {
            pending.extend(children(node).into_iter().rev());
        } else if node.end_byte() > end {
            tokens.push((
                source.get(end..node.start_byte()).unwrap_or_default(),
                Some(node),
            ));
            end = node.end_byte();
        }
    }
    tokens.push((source.get(end..).unwrap_or_default(), None));
    tokens
}

/// The same script without what the grammar misreads.
fn mended(tree: &Tree, source: &str) -> String {
    let mut mended = String::new();
    for (gap, token) in tokens(tree, source) {
        mended.push_str(&gap.replace("\\\n", ""));
        let Some(token) = token else { break };
        let written = text(token, source);
        let is_in = |kinds: &[&str]| {
            token
                .parent()
                .is_some_and(|parent| kinds.contains(&parent.kind()))
        };
        let times_a_group = || {
            source[token.end_byte()..]
                .trim_start_matches(' ')
                .starts_with(['(', '{'])
        };
        match token.kind() {
            // It takes a line that starts with a backslash for more of the line before.
            "word" if written.starts_with('\n') => {
                mended.push_str(&written.replacen('\\', "''\\", 1))
            }
            "word" if written == "time" && is_in(&["command_name"]) && times_a_group() => {}
            // To bash these are words like any other.
            "[" if is_in(&["test_command"]) => mended.push_str("'['"),
            "==" | "=~" if is_in(&["command"]) => mended.push_str(&format!("'{written}'")),
            _ => mended.push_str(written),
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
        let after = |kinds: &[&str]| {
            index == 0
                || tokens[index - 1]
                    .1
                    .is_some_and(|it| kinds.contains(&it.kind()))
        };
        let is_apart =
            || token.is_some_and(|it| source[..it.start_byte()].ends_with([' ', '\t', '\n']));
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

/// The numbers of the stand-ins that are redirections. Bash reads backquotes and `${…}` by rules of their own.
fn redirected(tree: &Tree, source: &str) -> Vec<usize> {
    let (mut numbers, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        let target = node
            .child_by_field_name("destination")
            .and_then(|it| text(it, source).strip_prefix(STAND_IN));
        numbers.extend(target.and_then(|number| number.parse::<usize>().ok()));
        let is_backquoted = node.kind() == "command_substitution"
            && text(node, source).trim_start().starts_with('`');
        if !is_backquoted && node.kind() != "expansion" {
            pending.extend(children(node));
        }
    }
    numbers
}

fn parse_mended(mut source: String, script: &mut Script) -> Option<(Tree, String)> {
    for _ in 0..MAX_MENDINGS {
        let tree = script.afford(source.len()).then(|| parse(&source))??;
        match mended(&tree, &source) {
            same if same == source => return Some((tree, source)),
            other => source = other,
        }
    }
    None
}

/// A tree of a script that does the same as `written`, and its text. Its here-documents go to `script`.
pub(super) fn tree(written: &str, script: &mut Script) -> Option<(Tree, String)> {
    let (mut passed_over, first) = (Vec::new(), script.documents.len());
    loop {
        let (source, documents) = heredocs::take_out(written, &passed_over, first);
        let (tree, source) = parse_mended(source, script)?;
        let numbers = if documents.is_empty() {
            Vec::new()
        } else {
            redirected(&tree, &source)
        };
        match (first..)
            .zip(&documents)
            .find(|(number, _)| !numbers.contains(number))
        {
            Some((_, quoted)) => passed_over.push(quoted.place),
            None => {
                script
                    .documents
                    .extend(documents.into_iter().map(|it| it.body));
                script.suspect(if is_faithful(&tree, &source) {
                    Doubt::None
                } else {
                    Doubt::Commands
                });
                return Some((tree, source));
            }
        }
    }
}
