//! Reads files of instructions, and what they import, into sections of a prompt.

use std::{fs::File, io::Read, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_registry::Folders;
use depute_sandbox::{Error, Sandbox, real_path};
use depute_types::Owner;
use sha2::{Digest, Sha256};

use super::{
    listed::{InstructionsFile, InstructionsState},
    path_rule::PathRule,
    places,
};
use crate::rules::{Judge, Secrets};

const MAX_FILES: usize = 200;
/// The most that a system prompt holds of the user's instructions, and as much of the project's.
const MAX_BYTES: usize = 32_000;
/// UTF-16 takes two bytes for a letter, and a few more show that the text is longer than its room.
const MAX_READ_BYTES: u64 = 2 * MAX_BYTES as u64 + 4;
/// Files in these folders are not the project's own.
const FOREIGN_FOLDERS: &[&str] = &[".git", "node_modules", ".venv", "site-packages"];

/// Collects instructions for one agent. Its methods block.
pub(crate) struct Instructions<'a> {
    sandbox: &'a Sandbox,
    folders: &'a Folders,
    judge: Arc<Judge>,
    secrets: &'a Secrets,
    follows_imports: bool,
    /// The real path of each file that has been read.
    visited: Vec<Utf8PathBuf>,
    /// The text of each, since one file may be a copy of another.
    texts: Vec<String>,
    /// How many bytes the next sections may still take.
    room: usize,
    pub(crate) sections: Vec<Section>,
    pub(crate) path_rules: Vec<Arc<PathRule>>,
    /// What became of each file.
    pub(crate) files: Vec<InstructionsFile>,
    /// What the user must be told in every run.
    pub(crate) warnings: Vec<String>,
}

/// One file, as a model reads it.
pub(crate) struct Section {
    pub(crate) file: Utf8PathBuf,
    pub(crate) text: String,
}

impl Section {
    pub(crate) fn digest(&self) -> String {
        depute_text::hex(&Sha256::digest(&self.text))
    }
}

/// Why a file is read.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Root,
    Folder,
    /// A rule file, which may have frontmatter.
    Rule,
    /// A rule file whose `paths` have matched.
    MatchedRule,
    Import,
}

impl Kind {
    fn title(self, owner: Owner) -> &'static str {
        match (self, owner) {
            (Self::Root | Self::Rule, Owner::User) => "The user's instructions",
            (Self::Root | Self::Rule, Owner::Project) => "Project instructions",
            (Self::Folder, _) => "Instructions for this folder",
            (Self::MatchedRule, _) => "Instructions for this kind of file",
            (Self::Import, _) => "Imported instructions",
        }
    }
}

/// A file that has been found, and may be read.
struct Found {
    /// The path by which people and models know it.
    name: Utf8PathBuf,
    real: Utf8PathBuf,
    /// Its absolute path before links are followed.
    addressed: Utf8PathBuf,
    file: Result<File, Error>,
}

impl<'a> Instructions<'a> {
    /// Imports are followed only for an agent that `reads_freely`, since one could show a file that it may not read.
    pub(crate) fn new(
        sandbox: &'a Sandbox,
        folders: &'a Folders,
        judge: Arc<Judge>,
        secrets: &'a Secrets,
        reads_freely: bool,
    ) -> Self {
        Self {
            sandbox,
            folders,
            judge,
            secrets,
            follows_imports: reads_freely,
            visited: Vec::new(),
            texts: Vec::new(),
            room: 0,
            sections: Vec::new(),
            path_rules: Vec::new(),
            files: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Adds what belongs in a system prompt: the user's instructions, and then the project's from its top down to
    /// where the user started.
    pub(crate) fn add_standing(&mut self) {
        let (folders, project) = (self.folders, self.sandbox.base());
        self.room = MAX_BYTES;
        self.include_all(places::personal(folders), Owner::User, Kind::Root);
        self.include_all(places::personal_rules(folders), Owner::User, Kind::Rule);
        self.room = MAX_BYTES;
        let at_top = places::of_folder(folders, project, "".into());
        self.include_all(at_top, Owner::Project, Kind::Root);
        self.include_all(
            places::project_rules(folders, project),
            Owner::Project,
            Kind::Rule,
        );
        for folder in folders.way_to_start() {
            self.add_folder(folder);
        }
    }

    /// Adds the instructions that lie in one `folder` of the project.
    pub(crate) fn add_folder(&mut self, folder: &Utf8Path) {
        let files = places::of_folder(self.folders, self.sandbox.base(), folder);
        self.include_all(files, Owner::Project, Kind::Folder);
    }

    /// Adds a rule whose paths have matched.
    pub(crate) fn add_rule(&mut self, rule: &PathRule) {
        self.include(&rule.file, rule.owner, Kind::MatchedRule);
    }

    /// Drops the sections so far, which the agent has already, and gives the next ones `room` bytes. No file is added twice.
    pub(crate) fn start_over(&mut self, room: usize) {
        self.sections.clear();
        self.warnings.clear();
        self.room = room;
    }

    pub(crate) fn text(&self) -> String {
        self.sections.iter().map(|section| &*section.text).collect()
    }

    fn include_all(&mut self, paths: Vec<Utf8PathBuf>, owner: Owner, kind: Kind) {
        for path in paths {
            self.include(&path, owner, kind);
        }
    }

    /// Adds one file and its imports. It returns whether there is such a file.
    fn include(&mut self, path: &Utf8Path, owner: Owner, kind: Kind) -> bool {
        let Some(found) = self.find(path, owner) else {
            return false;
        };
        if self.visited.contains(&found.real) {
            return true;
        }
        let (name, real) = (found.name.clone(), found.real.clone());
        let Some(mut text) = self.read(found, kind) else {
            return false;
        };
        if kind == Kind::Rule
            && let Some(rule) = PathRule::of(path, owner, &text)
        {
            let paths = rule.patterns.clone();
            self.list(&name, InstructionsState::OnMatch { paths });
            self.path_rules.push(Arc::new(rule));
            return true;
        }
        if self.visited.len() == MAX_FILES {
            self.leave_out(
                &name,
                &format!("there are more than {MAX_FILES} such files"),
            );
            return true;
        }
        self.visited.push(real.clone());

        if matches!(kind, Kind::Rule | Kind::MatchedRule)
            && let Ok(body) = depute_frontmatter::body(&text)
        {
            text = body.into();
        }
        let shown = self.add_section(&name, &text, owner, kind);
        if self.follows_imports {
            // A project's paths stay relative, so that the sandbox judges them.
            let importer = if owner == Owner::User { &real } else { &name };
            self.include_imports(shown, importer, owner);
        }
        true
    }

    /// Adds as much of `text` as there is room for, and returns that part.
    fn add_section<'t>(
        &mut self,
        file: &Utf8Path,
        text: &'t str,
        owner: Owner,
        kind: Kind,
    ) -> &'t str {
        if self.texts.iter().any(|known| known == text.trim()) {
            self.list(file, InstructionsState::Loaded);
            return text;
        }
        self.texts.push(text.trim().into());

        let shown = &text[..text.floor_char_boundary(self.room)];
        let mut section = format!("\n\n## {} ({file})\n\n{}", kind.title(owner), shown.trim());
        self.room = self.room.saturating_sub(section.len());
        if shown.len() < text.len() {
            section.push_str(&match owner {
                Owner::Project => format!("\n[Read {file} for the rest.]"),
                Owner::User => "\n[The rest is left out.]".into(),
            });
            self.warnings.push(format!(
                "`{file}` is cut after {} bytes, since there is no room for more instructions; shorten them, or move some into \
                 rule files with `paths`",
                shown.len()
            ));
            self.list(file, InstructionsState::Cut);
        } else {
            self.list(file, InstructionsState::Loaded);
        }
        self.sections.push(Section {
            file: file.into(),
            text: section,
        });
        shown
    }

    fn include_imports(&mut self, text: &str, importer: &Utf8Path, owner: Owner) {
        for import in imports(text) {
            // The import may end a sentence.
            let without_punctuation = import.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
            for written in [import, without_punctuation] {
                let path = match written.strip_prefix("~/") {
                    Some(in_home) => self.folders.home().join(in_home),
                    None => importer.with_file_name("").join(written),
                };
                if self.include(&path, owner, Kind::Import) {
                    break;
                }
            }
        }
    }

    /// Opens a file. The user's may lie anywhere, and a project's only in that project.
    fn find(&mut self, path: &Utf8Path, owner: Owner) -> Option<Found> {
        let addressed = self.sandbox.base().join(path);
        if !addressed.is_file() {
            return None;
        }
        let real = real_path(&addressed);
        if owner == Owner::User {
            return Some(Found {
                name: path.into(),
                file: File::open(&real).map_err(|error| Error::Io(path.into(), error)),
                real,
                addressed,
            });
        }
        let location = self.sandbox.locate(path).ok();
        let inside = location
            .as_ref()
            .and_then(|location| Some((location, location.in_base()?)));
        let Some((location, name)) = inside else {
            let reason = "a project's instructions must lie inside it".into();
            self.list(path, InstructionsState::LeftOut { reason });
            return None;
        };
        let is_foreign = name.iter().any(|part| FOREIGN_FOLDERS.contains(&part));
        (!is_foreign).then(|| Found {
            name: name.into(),
            file: location.open(),
            real,
            addressed: location.addressed().into(),
        })
    }

    /// The start of a file's text, unless it is blank, binary or withheld.
    fn read(&mut self, found: Found, kind: Kind) -> Option<String> {
        if let Some(ruling) = self.judge.withholding_from_prompt(&found.addressed, false) {
            self.leave_out(&found.name, &ruling.reason);
            return None;
        }
        let mut bytes = Vec::new();
        let read = found.file.and_then(|file| {
            let read = file.take(MAX_READ_BYTES).read_to_end(&mut bytes);
            read.map_err(|error| Error::Io(found.name.clone(), error))
        });
        if let Err(error) = read {
            self.leave_out(&found.name, &error.to_string());
            return None;
        }
        let text = depute_frontmatter::decode_lossy(&bytes).0;
        if kind == Kind::Import && text.contains('\0') {
            return None;
        }
        let mut text = text.replace('\0', "").replace("\r\n", "\n");
        if kind == Kind::Import {
            self.secrets.mask_file(&found.addressed, &mut text);
        } else {
            self.secrets.mask_instructions(&found.addressed, &mut text);
        }
        Some(text).filter(|text| !text.trim().is_empty())
    }

    fn leave_out(&mut self, file: &Utf8Path, reason: &str) {
        let warning = format!("`{file}` is left out of the project's instructions: {reason}");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        let reason = reason.into();
        self.list(file, InstructionsState::LeftOut { reason });
    }

    fn list(&mut self, path: &Utf8Path, state: InstructionsState) {
        self.files.retain(|file| file.path != path);
        let path = path.into();
        self.files.push(InstructionsFile { path, state });
    }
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
