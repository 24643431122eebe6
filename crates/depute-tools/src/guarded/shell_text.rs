//! Reads shell text for the files that it runs.
//!
//! It follows what scripts commonly do to find each other: variables, `cd`, and substitutions such
//! as `$(dirname "$0")`. Every branch counts as taken.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;
use tree_sitter::{Node, Parser};

use super::programs::{self, Code, Origin};

/// Stands for a value that the text doesn't show. [`Origin::path_of`] takes it for a variable.
const UNKNOWN: &str = "${unknown}";
/// A longer value is no path, and values that are built from each other could grow without end.
const MAX_VALUE_BYTES: usize = 4096;
const MAX_SYNTAX_DEPTH: usize = 100;
/// How many times `sh -c` may be within itself.
const MAX_INNER_SHELLS: usize = 3;

/// The files that `text` runs. `own_path` is the file that holds the text, which is its `$0`.
pub(super) fn files_run_by_text(
    text: &str,
    own_path: Option<&Utf8Path>,
    origin: &Origin<'_>,
) -> Vec<Utf8PathBuf> {
    let mut reader = Reader::new(origin);
    if let Some(path) = own_path {
        for name in ["0", "BASH_SOURCE"] {
            reader.variables.insert(name.into(), path.to_string());
        }
    }
    reader.read(text);
    reader.files
}

/// The files that `text` runs, if it starts with these variables.
pub(super) fn files_run_with_variables(
    text: &str,
    variables: &[(&str, &str)],
    origin: &Origin<'_>,
) -> Vec<Utf8PathBuf> {
    let mut reader = Reader::new(origin);
    for &(name, value) in variables {
        reader.variables.insert(name.into(), value.into());
    }
    reader.read(text);
    reader.files
}

/// The files that a program runs when it is started with these words, without a shell.
pub(super) fn files_run_by_words(words: &[String], origin: &Origin<'_>) -> Vec<Utf8PathBuf> {
    let mut reader = Reader::new(origin);
    reader.note_what_runs(words);
    reader.files
}

struct Reader<'a> {
    origin: Origin<'a>,
    variables: HashMap<String, String>,
    files: Vec<Utf8PathBuf>,
    syntax_depth: usize,
    inner_shells: usize,
}

impl<'a> Reader<'a> {
    fn new(origin: &Origin<'a>) -> Self {
        Self {
            origin: origin.clone(),
            variables: HashMap::new(),
            files: Vec::new(),
            syntax_depth: 0,
            inner_shells: 0,
        }
    }

    fn read(&mut self, text: &str) {
        let mut parser = Parser::new();
        let language = tree_sitter_bash::LANGUAGE.into();
        if parser.set_language(&language).is_ok()
            && let Some(tree) = parser.parse(text, None)
        {
            self.evaluate(tree.root_node(), text);
        }
    }

    /// Notes the files that a node runs, and gives its value as a word or its output as a command.
    fn evaluate(&mut self, node: Node<'_>, source: &str) -> Option<String> {
        if self.syntax_depth == MAX_SYNTAX_DEPTH {
            return None;
        }
        self.syntax_depth += 1;
        let text = source.get(node.byte_range()).unwrap_or_default();
        let value = match node.kind() {
            "word" | "number" | "string_content" => Some(text.replace('\\', "")),
            "raw_string" => Some(text.trim_matches('\'').to_owned()),
            "string" | "concatenation" => Some(self.concatenate(node, source)),
            "simple_expansion" | "expansion" => self.expand(node, source),
            "command" => self.run_command(node, source),
            "variable_assignment" => {
                self.assign(node, source);
                None
            }
            "subshell" | "command_substitution" => {
                let outer_folder = self.origin.working_folder.clone();
                let output = self.evaluate_children(node, source);
                self.origin.working_folder = outer_folder;
                output
            }
            "file_redirect" => None,
            _ => self.evaluate_children(node, source),
        };
        self.syntax_depth -= 1;
        value.filter(|value| value.len() <= MAX_VALUE_BYTES)
    }

    fn word(&mut self, node: Node<'_>, source: &str) -> String {
        self.evaluate(node, source)
            .unwrap_or_else(|| UNKNOWN.into())
    }

    /// Gives the last value that any child has.
    fn evaluate_children(&mut self, node: Node<'_>, source: &str) -> Option<String> {
        let mut last = None;
        for child in node.named_children(&mut node.walk()) {
            last = self.evaluate(child, source).or(last);
        }
        last
    }

    fn concatenate(&mut self, node: Node<'_>, source: &str) -> String {
        let mut value = String::new();
        let mut position = node.start_byte();
        for child in node.named_children(&mut node.walk()) {
            // The grammar gives the space between two parts to neither of them, or to an expansion.
            let gap = source.get(position..child.start_byte()).unwrap_or_default();
            value.push_str(gap.trim_matches('"'));
            let text = source.get(child.byte_range()).unwrap_or_default();
            if child.kind() != "string_content" && text.starts_with(char::is_whitespace) {
                value.push(' ');
            }
            value.push_str(&self.word(child, source));
            position = child.end_byte();
        }
        value
    }

    /// The value of `$NAME`, `${NAME}`, `${NAME%/*}` or `${NAME:-default}`.
    fn expand(&mut self, node: Node<'_>, source: &str) -> Option<String> {
        let text = source.get(node.byte_range())?.trim_start();
        let inside = text.trim_start_matches(['$', '{']);
        let name_length = inside
            .find(|char: char| !char.is_ascii_alphanumeric() && char != '_')
            .unwrap_or(inside.len());
        let (name, operation) = inside.split_at(name_length);
        let operation = operation.trim_start_matches("[0]");
        let operand = self.evaluate_children(node, source);
        let value = match (self.variables.get(name), name) {
            (Some(value), _) => Some(value.clone()),
            (None, "HOME") => self.origin.home.map(ToString::to_string),
            (None, "PWD") => Some(self.origin.working_folder.to_string()),
            (None, _) => None,
        };
        match operation {
            "" | "}" => value,
            "%/*}" => Some(folder_of(&value?)),
            _ if operation.starts_with([':', '-']) => value.or(operand),
            _ => None,
        }
    }

    fn assign(&mut self, node: Node<'_>, source: &str) {
        let name = node
            .child_by_field_name("name")
            .and_then(|name| source.get(name.byte_range()));
        if let (Some(name), Some(value)) = (name, node.child_by_field_name("value")) {
            let value = self.word(value, source);
            self.variables.insert(name.into(), value);
        }
    }

    fn run_command(&mut self, node: Node<'_>, source: &str) -> Option<String> {
        let mut words = vec![self.word(node.child_by_field_name("name")?, source)];
        for argument in node.children_by_field_name("argument", &mut node.walk()) {
            words.push(self.word(argument, source));
        }
        self.note_what_runs(&words);

        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            ["cd" | "pushd", .., folder] => {
                self.origin.change_folder(folder);
                None
            }
            ["pwd", ..] => Some(self.origin.working_folder.to_string()),
            ["dirname", .., path] => Some(folder_of(path)),
            ["realpath" | "readlink", .., path] => {
                Some(real_path(&self.origin.path_of(path)?).into())
            }
            ["git", .., "--show-toplevel"] => {
                let mut folders = self.origin.root.ancestors();
                let top = folders.find(|folder| folder.join(".git").exists())?;
                Some(top.to_string())
            }
            _ => None,
        }
    }

    fn note_what_runs(&mut self, words: &[String]) {
        for code in programs::run_by(words, &self.origin) {
            match code {
                Code::File(path) => self.files.push(path),
                Code::Shell(text) if self.inner_shells < MAX_INNER_SHELLS => {
                    let mut inner = Self::new(&self.origin);
                    inner.inner_shells = self.inner_shells + 1;
                    inner.read(&text);
                    self.files.append(&mut inner.files);
                }
                Code::Shell(_) => {}
            }
        }
    }
}

/// What `dirname` prints.
fn folder_of(path: &str) -> String {
    match path.rsplit_once('/') {
        Some((folder, _)) => folder.into(),
        None if path.starts_with('$') => UNKNOWN.into(),
        None => ".".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks what the hook `/p/hooks/pre-commit` runs if it has this text.
    #[track_caller]
    fn check(text: &str, expected: &[&str]) {
        let origin = Origin::new("/p".as_ref(), Some("/h".as_ref()));
        let files = files_run_by_text(text, Some("/p/hooks/pre-commit".as_ref()), &origin);
        assert_eq!(files, expected, "{text}");
    }

    #[test]
    fn a_program_that_is_named_by_its_path_is_run() {
        check(
            r#""$CLAUDE_PROJECT_DIR"/tools/check --all src/a.txt"#,
            &["/p/tools/check"],
        );
        check("if ! tools/a; then exit 1; fi", &["/p/tools/a"]);
        check("out=$(tools/a 2>&1)", &["/p/tools/a"]);
    }

    #[test]
    fn an_interpreter_runs_its_first_operand() {
        check(
            "sh -c './a.sh x'; /usr/bin/python3 ~/c.py",
            &["/p/a.sh", "/h/c.py"],
        );
        check(
            "bash -euo pipefail a.sh; node --import tsx b.ts",
            &["/p/a.sh", "/p/b.ts"],
        );
        check("python3 -u a.py src/b.py", &["/p/a.py"]);
        check("node -r ./a.js b.js", &["/p/a.js", "/p/b.js"]);
        check(
            ".venv/bin/python3.12 -m tools.b",
            &["/p/tools/b.py", "/p/tools/b/__main__.py"],
        );
    }

    #[test]
    fn a_wrapper_runs_the_command_after_it() {
        check(
            "CI=1 uv run 'my tools/lint.py' && bash ${X}/b",
            &["/p/my tools/lint.py", "/p/b"],
        );
        check("/usr/bin/env python3 a.py", &["/p/a.py"]);
        check(
            "cd tools && timeout 30 ./a && bash -lc './b --all'",
            &["/p/tools/a", "/p/tools/b"],
        );
        check("uv --directory api run --with httpx a.py", &["/p/api/a.py"]);
        check(
            "conda run -n web python a.py; npx -y tsx@4 b.ts",
            &["/p/a.py", "/p/b.ts"],
        );
        check("$PYTHON a.py", &["/p/a.py"]);
    }

    #[test]
    fn a_script_is_found_from_the_hooks_own_folder() {
        check(r#"sh "$(dirname "$0")/../b.sh""#, &["/p/hooks/../b.sh"]);
        check(r#". "$(dirname -- "$0")/c.sh""#, &["/p/hooks/c.sh"]);
        check(r#". "${0%/*}/c.sh""#, &["/p/hooks/c.sh"]);
        check(
            "HERE=$(cd \"$(dirname \"${BASH_SOURCE[0]}\")\" >/dev/null && pwd)\n$HERE/a; ./b",
            &["/p/hooks/a", "/p/b"],
        );
    }

    #[test]
    fn a_script_is_found_through_a_variable() {
        check(
            "DIR=$(git rev-parse --show-toplevel)/tools\nsh $DIR/e.sh",
            &["/p/tools/e.sh"],
        );
        check(
            r#"export A=tools; B="$A/e.sh"; bash -c "sh $B""#,
            &["/p/tools/e.sh"],
        );
        check(r#"sh "${DIR:-tools}/e.sh""#, &["/p/tools/e.sh"]);
    }

    #[test]
    fn other_arguments_are_not_run() {
        for text in [
            "jq -r .file | xargs npx prettier --write",
            "git add src/version.py",
            "npx eslint src/index.ts",
            "npx --no-install @biomejs/biome check ./src/index.ts",
            "node -e 'a/b' src/index.js",
            "case $1 in src/a.py) true;; esac",
            "cat <<END\nsrc/a.py is wrong\nEND",
            "# tools/a.sh",
        ] {
            check(text, &[]);
        }
    }

    #[test]
    fn text_that_nests_or_grows_without_end_is_read_within_bounds() {
        check(&format!("{}a{}", "$(".repeat(5000), ")".repeat(5000)), &[]);
        check(&format!("A=a\n{}", "A=$A$A\n".repeat(100)), &[]);
    }
}
