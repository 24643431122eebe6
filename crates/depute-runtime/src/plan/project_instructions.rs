//! A project's own instructions: `AGENTS.md` or `CLAUDE.md`, in its root and in its folders, and what they import.

use std::{io::Read, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Error, Location, Sandbox};

use crate::rules::{Judge, Secrets};

/// The first of these that has anything to say is taken.
const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_FILES: usize = 32;
/// Files in these folders are not the project's own.
const FOREIGN_FOLDERS: &[&str] = &[".git", "node_modules", ".venv", "site-packages"];

/// Collects instructions as sections for a model to read.
pub(crate) struct ProjectInstructions {
    follows_imports: bool,
    judge: Arc<Judge>,
    secrets: Secrets,
    files: Vec<Utf8PathBuf>,
    pub(crate) text: String,
    /// What the user should know of files that were left out.
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Root,
    Folder,
    Import,
}

impl Source {
    fn title(self) -> &'static str {
        match self {
            Self::Root => "Project instructions",
            Self::Folder => "Instructions for this folder",
            Self::Import => "Imported instructions",
        }
    }
}

impl ProjectInstructions {
    /// The most that a system prompt holds of them.
    pub(crate) const MAX_BYTES: usize = 32_000;

    /// Imports are followed only for an agent that `reads_freely`, since one could show a file that it may not read.
    pub(crate) fn new(reads_freely: bool, judge: Arc<Judge>, secrets: Secrets) -> Self {
        Self {
            follows_imports: reads_freely,
            judge,
            secrets,
            files: Vec::new(),
            text: String::new(),
            warnings: Vec::new(),
        }
    }

    pub(crate) fn exist_in(sandbox: &Sandbox, folder: &Utf8Path) -> bool {
        FILE_NAMES
            .iter()
            .any(|name| sandbox.base().join(folder).join(name).is_file())
    }

    /// Adds the instructions that lie in `folder` itself, and keeps to `max_bytes` in all.
    pub(crate) fn add(&mut self, sandbox: &Sandbox, folder: &Utf8Path, max_bytes: usize) {
        let source = if folder == "" {
            Source::Root
        } else {
            Source::Folder
        };
        for name in FILE_NAMES {
            if self.include(sandbox, &folder.join(name), source, max_bytes) {
                break;
            }
        }
    }

    /// Adds one file and its imports. It returns whether that file has anything to say.
    fn include(
        &mut self,
        sandbox: &Sandbox,
        path: &Utf8Path,
        source: Source,
        max_bytes: usize,
    ) -> bool {
        let Ok(location) = sandbox.locate(path) else {
            return false;
        };
        let Some(real) = location.in_base() else {
            return false;
        };
        if real.iter().any(|name| FOREIGN_FOLDERS.contains(&name)) {
            return false;
        }
        if self.files.iter().any(|file| file == real) || self.files.len() == MAX_FILES {
            return true;
        }
        let Some(text) = self.read(&location, path, source, max_bytes) else {
            return false;
        };

        let room = max_bytes.saturating_sub(self.text.len());
        let shown = &text[..text.floor_char_boundary(room)];
        self.text.push_str(&format!(
            "\n\n## {} ({real})\n\n{}",
            source.title(),
            shown.trim()
        ));
        if shown.len() < text.len() {
            self.text
                .push_str(&format!("\n[Read {real} for the rest.]"));
        }
        self.files.push(real.into());

        if self.follows_imports {
            let folder = real.with_file_name("");
            for import in imports(shown) {
                // The import may end a sentence.
                let without_punctuation =
                    import.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
                if !self.include(sandbox, &folder.join(import), Source::Import, max_bytes) {
                    self.include(
                        sandbox,
                        &folder.join(without_punctuation),
                        Source::Import,
                        max_bytes,
                    );
                }
            }
        }
        true
    }

    /// The start of a file's text, unless it is missing, blank, binary or withheld.
    fn read(
        &mut self,
        location: &Location,
        path: &Utf8Path,
        source: Source,
        max_bytes: usize,
    ) -> Option<String> {
        if location.path().is_file()
            && let Some(ruling) = self
                .judge
                .withholding_from_prompt(location.addressed(), false)
        {
            self.warnings.push(format!(
                "`{path}` is left out of the project's instructions: {}",
                ruling.reason
            ));
            return None;
        }
        // UTF-16 takes two bytes for a letter, and a few more show that the text is longer than its room.
        let bytes = match read_start(location, path, 2 * max_bytes as u64 + 4) {
            Ok(bytes) => bytes,
            Err(Error::Missing(_) | Error::NotAFile(_)) => return None,
            Err(error) => {
                self.warnings.push(format!(
                    "some of the project's instructions are left out: {error}"
                ));
                return None;
            }
        };
        let text = depute_frontmatter::decode_lossy(&bytes).0;
        if source == Source::Import && text.contains('\0') {
            return None;
        }
        let mut text = text.replace('\0', "").replace("\r\n", "\n");
        self.secrets
            .mask_instructions(location.addressed(), &mut text);
        Some(text).filter(|text| !text.trim().is_empty())
    }
}

fn read_start(location: &Location, path: &Utf8Path, max_bytes: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    location
        .open()?
        .take(max_bytes)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::Io(path.into(), error))?;
    Ok(bytes)
}

/// The path of each `@path` that starts a word outside any code.
fn imports(text: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    let mut is_in_fence = false;
    for line in text.lines() {
        if ["```", "~~~"]
            .iter()
            .any(|fence| line.trim_start().starts_with(fence))
        {
            is_in_fence = !is_in_fence;
        } else if !is_in_fence {
            // Every other part between backticks is code.
            let words = line.split('`').step_by(2).flat_map(str::split_whitespace);
            paths.extend(words.filter_map(|word| word.trim_start_matches('(').strip_prefix('@')));
        }
    }
    paths.retain(|path| !path.is_empty());
    paths
}
