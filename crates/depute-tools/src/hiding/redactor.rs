//! Learns secret lines before commands, and removes them from tool results. Both may block.

use std::{cell::LazyCell, collections::HashSet, io::Read};

use camino::Utf8Path;
use depute_types::{AccessFilter, Subject, ToolContext};
use serde_json::Value;

use super::{
    content::{self, Exposure, Repository},
    lines::{Fingerprint, significant_lines},
    memory::{LineTable, Start, Timestamp},
    redaction::Redaction,
    sources,
    state::State,
    version::Version,
};
use crate::workspace::Workspace;

/// The memory that secret lines may take. Build output may fill only half, so that it never crowds out the rest.
const MAX_SECRET_BYTES: usize = 64 << 20;
/// Roughly what the tables take for each line, beside its text.
const BYTES_PER_LINE: usize = 64;

/// The rules of a call, if any of them withholds a file.
pub(crate) fn read_rules(context: &ToolContext) -> Option<&dyn AccessFilter> {
    context
        .access_filter
        .as_deref()
        .filter(|rules| rules.withholds_any())
}

/// Learns the secret lines of what a command can read. Call it before the command, and again for what it has made.
pub(crate) fn learn(exposure: &Exposure, workspace: &Workspace, context: &ToolContext) {
    let Some(rules) = read_rules(context) else {
        return;
    };
    let state = &mut *workspace.secrets.lock_for(context);
    let mut versions = content::files_in(&exposure.places, workspace);
    if exposure.reads_history
        && let Some(Repository { folder, top }) = Repository::of(workspace)
    {
        versions.extend(state.history.withheld(&folder, &top, rules));
    }
    versions.retain(|version| {
        state
            .known_versions
            .insert((version.path.clone(), version.id))
    });
    if !versions.is_empty() {
        state.learn(versions, workspace, rules, context);
    }
    if let Some(store) = &mut state.store
        && let Err(error) = store.save(&context.run, &state.memory)
    {
        context.warn(format!(
            "if this run is resumed, copies of withheld files won't be recognised: {error}"
        ));
    }
}

/// Learns the secret lines of every withheld file on the disk, whether or not a sandbox hides it.
pub(crate) fn learn_all(workspace: &Workspace, context: &ToolContext) {
    if let Some(rules) = read_rules(context) {
        learn(&Exposure::new("", rules.withheld()), workspace, context);
    }
}

/// Returns the `result` of a call without the lines that are secret to the caller.
pub(crate) fn redact(
    result: String,
    arguments: &Value,
    subjects: &[Subject],
    workspace: &Workspace,
    context: &ToolContext,
) -> String {
    let Some(rules) = read_rules(context) else {
        return result;
    };
    let has_had_background_command = workspace
        .secrets
        .lock_for(context)
        .has_had_background_command;
    if has_had_background_command {
        learn_all(workspace, context);
    }
    let mut state = workspace.secrets.lock_for(context);
    if state.memory.start.is_none() {
        return result;
    }
    if state.written.len() < sources::MAX_LINES {
        state.written.extend(sources::lines_of_arguments(arguments));
    }

    let mut redaction = Redaction::new(&result);
    state.mark_secrets(&mut redaction, workspace, rules);
    if matches!(subjects, [Subject::Command(_)]) {
        state.mark_overflow(&mut redaction, workspace, rules, context);
    }
    state.unmark_public(&mut redaction, subjects, workspace, rules);
    redaction.into_text()
}

impl State {
    /// Learns new versions of withheld files.
    fn learn(
        &mut self,
        versions: Vec<Version>,
        workspace: &Workspace,
        rules: &dyn AccessFilter,
        context: &ToolContext,
    ) {
        let now = self.memory.updated.next();
        self.memory.updated = now;
        self.memory.start.get_or_insert_with(|| Start {
            time: now,
            tips: Repository::of(workspace)
                .map_or_else(Vec::new, |repository| repository.folder.tips()),
        });
        // No command has read these versions yet, so no source is a copy of one.
        sources::scan(
            &mut self.scanned_sources,
            &mut self.memory.sources,
            now,
            workspace,
            rules,
            context,
        );
        let public = self.public_lines(rules);

        for version in &versions {
            self.memory.withheld_versions.insert(version.id);
        }
        let (build_output, mut unlearned): (Vec<_>, Vec<_>) = versions
            .into_iter()
            .partition(|version| version.is_build_output);
        let mut learned = HashSet::new();
        content::read_each(&unlearned, workspace, |version, content| {
            if self.add_secrets(&version.path, content, &public, MAX_SECRET_BYTES) {
                learned.insert(version.id);
            }
        });
        unlearned.retain(|version| !learned.contains(&version.id));
        self.add_overflow(unlearned);

        content::read_each(&build_output, workspace, |version, content| {
            self.add_secrets(&version.path, content, &public, MAX_SECRET_BYTES / 2);
        });
    }

    /// The lines of the sources that `rules` leave readable.
    fn public_lines(&self, rules: &dyn AccessFilter) -> HashSet<Fingerprint> {
        let sources = self.memory.sources.files().iter();
        let readable = sources.filter(|(path, _)| !rules.withholds_name(path));
        readable
            .flat_map(|(_, lines)| lines.keys().copied())
            .collect()
    }

    /// Remembers the lines of `content` that aren't `public`. Returns whether all of them fitted within `max_bytes`.
    fn add_secrets(
        &mut self,
        path: &Utf8Path,
        content: &mut dyn Read,
        public: &HashSet<Fingerprint>,
        max_bytes: usize,
    ) -> bool {
        let known = self.memory.secrets.files().get(path);
        let mut new_lines = HashSet::new();
        let mut fits = true;
        for letters in significant_lines(content) {
            let line = Fingerprint::of(&letters);
            let is_known = known.is_some_and(|known| known.contains_key(&line));
            let has_text = self.secret_texts.contains_key(&line);
            let needs_nothing = if is_known {
                has_text
            } else {
                public.contains(&line)
            };
            if needs_nothing || !new_lines.insert(line) {
                continue;
            }
            let bytes = BYTES_PER_LINE + if has_text { 0 } else { letters.len() };
            if self.secret_bytes + bytes > max_bytes {
                fits = false;
                break;
            }
            self.secret_bytes += bytes;
            self.secret_texts.insert(line, letters.into());
        }
        self.memory
            .secrets
            .add(path, new_lines, self.memory.updated);
        fits
    }

    fn add_overflow(&mut self, versions: Vec<Version>) {
        // The disk holds only the latest version of a file.
        let on_disk = versions.iter().filter(|version| version.is_on_disk());
        let replaced: HashSet<_> = on_disk.map(|version| &version.path).collect();
        self.overflow
            .retain(|old| !(old.is_on_disk() && replaced.contains(&old.path)));
        self.overflow.extend(versions);
    }

    /// Marks the remembered lines of the files that `rules` withhold.
    fn mark_secrets(
        &self,
        redaction: &mut Redaction<'_>,
        workspace: &Workspace,
        rules: &dyn AccessFilter,
    ) {
        let files = self.memory.secrets.files();
        redaction.mark_grep_hits(|relative| {
            let path = workspace.project().join(relative);
            files.contains_key(&path) && rules.withholds(&path).is_some()
        });
        for (path, lines) in files {
            // Asking the rules touches the disk, and most files have no match.
            let is_withheld = LazyCell::new(|| rules.withholds(path).is_some());
            for (line, &secret_since) in lines {
                let mut positions = redaction.find_whole(*line).to_vec();
                if let Some(letters) = self.secret_texts.get(line) {
                    positions.extend(redaction.find_partial(letters));
                }
                if !positions.is_empty() && *is_withheld {
                    for position in positions {
                        redaction.mark(position, secret_since);
                    }
                }
            }
        }
    }

    /// Marks the lines of the withheld content that didn't fit into memory.
    fn mark_overflow(
        &self,
        redaction: &mut Redaction<'_>,
        workspace: &Workspace,
        rules: &dyn AccessFilter,
        context: &ToolContext,
    ) {
        let Some(start) = &self.memory.start else {
            return;
        };
        let is_cut_short = content::read_each(&self.overflow, workspace, |version, content| {
            if rules.withholds(&version.path).is_none() {
                return;
            }
            for letters in significant_lines(content) {
                let mut positions = redaction.find_partial(&letters);
                positions.extend(redaction.find_whole(Fingerprint::of(&letters)));
                for position in positions {
                    redaction.mark(position, start.time);
                }
            }
        });
        if is_cut_short {
            context.warn(
                "a command could read more withheld content than its output can be compared with, so some may show",
            );
        }
    }

    /// Drops the marks on lines that the caller may read anyway. The cheaper checks come first.
    fn unmark_public(
        &mut self,
        redaction: &mut Redaction<'_>,
        subjects: &[Subject],
        workspace: &Workspace,
        rules: &dyn AccessFilter,
    ) {
        if redaction.has_marks() {
            for &line in &self.written {
                redaction.unmark(line, Timestamp::ALWAYS);
            }
            unmark_readable(redaction, &self.memory.sources, rules);
        }
        if redaction.has_marks() {
            for line in sources::lines_of_named_files(subjects, &self.memory, workspace, rules) {
                redaction.unmark(line, Timestamp::ALWAYS);
            }
        }
        if redaction.has_marks() {
            let read = || sources::past_lines(&self.memory, workspace).unwrap_or_default();
            unmark_readable(redaction, self.past_sources.get_or_insert_with(read), rules);
        }
    }
}

/// Drops the marks on the lines of those `sources` that `rules` leave readable.
fn unmark_readable(redaction: &mut Redaction<'_>, sources: &LineTable, rules: &dyn AccessFilter) {
    for (path, lines) in sources.files() {
        let is_readable = LazyCell::new(|| rules.withholds(path).is_none());
        for (&line, &public_since) in lines {
            if !redaction.find_whole(line).is_empty() && *is_readable {
                redaction.unmark(line, public_since);
            }
        }
    }
}
