//! A project's own instructions: `AGENTS.md` or `CLAUDE.md`, in its root and in its folders, and what they import.

use std::{io::Read, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Error, Sandbox};

use crate::rules::{Judge, Secrets};

const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
pub(crate) const MAX_BYTES: usize = 32_000;
const IMPORTED: &str = "Imported instructions";
const MAX_FILES: usize = 32;
/// What lies in these is not the project's own word.
const FOREIGN: &[&str] = &[".git", "node_modules", ".venv", "site-packages"];

/// Sections for a model to read, and what the user should know of them.
pub(crate) struct Conventions {
    /// An import could show what a limit on reading hides.
    follows_imports: bool,
    judge: Arc<Judge>,
    secrets: Secrets,
    pub(crate) text: String,
    pub(crate) warnings: Vec<String>,
    /// The files that it holds.
    pub(crate) files: Vec<Utf8PathBuf>,
}

impl Conventions {
    /// For an agent that `reads` any file unasked, or one that doesn't.
    pub(crate) fn new(reads: bool, judge: Arc<Judge>, secrets: Secrets) -> Self {
        Self {
            follows_imports: reads,
            judge,
            secrets,
            text: String::new(),
            warnings: Vec::new(),
            files: Vec::new(),
        }
    }

    pub(crate) fn lie_in(sandbox: &Sandbox, folder: &Utf8Path) -> bool {
        NAMES
            .iter()
            .any(|name| sandbox.base().join(folder).join(name).is_file())
    }

    /// Adds the instructions that lie in `folder` itself, keeping to `max_bytes` in all.
    pub(crate) fn add(&mut self, sandbox: &Sandbox, folder: &Utf8Path, max_bytes: usize) {
        let title = if folder == "" {
            "Project instructions"
        } else {
            "Instructions for this folder"
        };
        NAMES
            .iter()
            .any(|name| self.include(sandbox, &folder.join(name), title, max_bytes));
    }

    /// Whether the file has anything to say.
    fn include(
        &mut self,
        sandbox: &Sandbox,
        path: &Utf8Path,
        title: &str,
        max_bytes: usize,
    ) -> bool {
        let Ok(location) = sandbox.locate(path) else {
            return false;
        };
        let is_own = |path: &&Utf8Path| !path.iter().any(|name| FOREIGN.contains(&name));
        let Some(real) = location.in_base().filter(is_own).map(Utf8Path::to_owned) else {
            return false;
        };
        if self.files.contains(&real) || self.files.len() == MAX_FILES {
            return true;
        }
        let withholding = || {
            self.judge
                .withholding_from_prompt(location.addressed(), false)
        };
        if let Some(ruling) = location.path().is_file().then(withholding).flatten() {
            self.warnings.push(format!(
                "`{path}` is left out of the project's instructions: {}",
                ruling.reason
            ));
            return false;
        }
        let mut bytes = Vec::new();
        // Twice the room, since UTF-16 takes two bytes for a letter.
        let read = |file: std::fs::File| {
            file.take(2 * max_bytes as u64 + 4)
                .read_to_end(&mut bytes)
                .map_err(|it| Error::Io(path.into(), it))
        };
        match location.open().and_then(read) {
            Ok(_) => {}
            Err(Error::Missing(_) | Error::NotAFile(_)) => return false,
            Err(error) => {
                self.warnings.push(format!(
                    "some of the project's instructions are left out: {error}"
                ));
                return false;
            }
        }
        let text = depute_frontmatter::decode_lossy(&bytes).0;
        let is_binary = title == IMPORTED && text.contains('\0');
        let mut text = text.replace('\0', "").replace("\r\n", "\n");
        self.secrets
            .mask_instructions(location.addressed(), &mut text);
        if is_binary || text.trim().is_empty() {
            return false;
        }
        let (start, rest) =
            text.split_at(text.floor_char_boundary(max_bytes.saturating_sub(self.text.len())));
        self.text
            .push_str(&format!("\n\n## {title} ({real})\n\n{}", start.trim()));
        self.text
            .extend((!rest.is_empty()).then(|| format!("\n[Read {real} for the rest.]")));
        self.files.push(real.clone());
        for import in imports(if self.follows_imports { start } else { "" }) {
            let beside = |import| real.with_file_name("").join(import);
            // It may end a sentence.
            let forms = [
                import,
                import.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']),
            ];
            forms
                .into_iter()
                .any(|form| self.include(sandbox, &beside(form), IMPORTED, max_bytes));
        }
        true
    }
}

/// Each `@path` that starts a word outside any code.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let mut in_fence = false;
    let prose = text.lines().filter(move |line| {
        let is_fence = ["```", "~~~"]
            .iter()
            .any(|fence| line.trim_start().starts_with(fence));
        in_fence ^= is_fence;
        !in_fence && !is_fence
    });
    let words = prose
        .flat_map(|line| line.split('`').step_by(2))
        .flat_map(str::split_whitespace);
    words
        .filter_map(|word| word.trim_start_matches('(').strip_prefix('@'))
        .filter(|path| !path.is_empty())
}
