//! Says of each part of a setup whether it is honoured, needs trust, or is lost.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_hooks::Matcher;
use depute_registry::{FileStatus, Scope, Skill};
use depute_runtime::{InstructionsFile, InstructionsState};
use depute_settings::SettingsError;
use depute_text::{count, quoted};
use depute_types::{Hook, HookAction, HookEvent, Owner, Verdict};
use serde::Serialize;

use super::{
    files::{ClaudeFiles, HookGroup},
    supply::Setup,
    trust::TrustState,
    unread,
};
use crate::chat_commands::find_command;

const TRUST_ADVICE: &str = "run `depute trust`";
const GUARD_NOTE: &str = "the calls that it matches need a person";

/// What becomes of one part of a setup. The worst compares as greatest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It takes effect.
    Honoured,
    /// It takes effect once the user trusts the project.
    NeedsTrust,
    /// It has no effect, or less than it asks for.
    Lost,
    /// Its file can't be read, and nothing runs until that is mended.
    Broken,
}

/// One row of the table that `depute check` prints.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SetupPart {
    /// What becomes of it.
    pub fate: Fate,
    /// What it is, such as "3 commands".
    pub what: String,
    /// The file or folder that holds it.
    pub path: Utf8PathBuf,
    /// The cause or the fix. It may be empty.
    pub note: String,
}

impl Setup {
    /// Every part of the setup, by its fate. `instructions` are those of the main agent.
    pub(crate) fn report(&self, instructions: &[InstructionsFile]) -> Vec<SetupPart> {
        let folders = self.registry.folders();
        let grants = self.grants();
        let mut report = Report {
            parts: Vec::new(),
            is_trusted: grants
                .as_ref()
                .is_ok_and(|grants| grants.state == TrustState::Trusted),
        };
        let project = folders.project().unwrap_or(folders.home());
        for file in instructions {
            report.add_instructions(&project.join(&file.path), &file.state);
        }
        let skills = self.registry.skills().files;
        let active = skills
            .iter()
            .filter(|file| file.status == FileStatus::Active);
        report.add_skills(active.map(|file| &file.skill));
        for file in self.registry.agents().active() {
            if let (Some(path), Some(agent)) = (&file.path, &file.definition) {
                report.add_hooks(path, &agent.hooks);
            }
        }
        if let Ok(files) = ClaudeFiles::load(folders) {
            report.add_rules(&files);
            for group in files.hook_groups(folders) {
                report.add_group(&group);
            }
        }
        if let Err(error) = &grants {
            report.add_fault(Fate::Broken, error);
        }
        for file in unread::find(folders) {
            // Instructions may be imported, or be a link to ones that are read.
            let real = depute_sandbox::real_path(&file.path);
            let is_loaded = |known: &InstructionsFile| {
                depute_sandbox::real_path(&project.join(&known.path)) == real
            };
            if !instructions.iter().any(is_loaded) {
                report.add(Fate::Lost, file.holds, &file.path, file.advice);
            }
        }
        report.parts.sort_by_key(|part| part.fate);
        report.parts
    }
}

struct Report {
    parts: Vec<SetupPart>,
    is_trusted: bool,
}

impl Report {
    fn add(
        &mut self,
        fate: Fate,
        what: impl Into<String>,
        path: &Utf8Path,
        note: impl Into<String>,
    ) {
        let part = SetupPart {
            fate,
            what: what.into(),
            path: path.into(),
            note: note.into(),
        };
        if !self.parts.contains(&part) {
            self.parts.push(part);
        }
    }

    /// Adds something that runs or allows, and so needs trust if it is the project's.
    fn add_grant(&mut self, what: String, path: &Utf8Path, owner: Owner, note: &str) {
        if owner == Owner::Project && !self.is_trusted {
            self.add(Fate::NeedsTrust, what, path, TRUST_ADVICE);
        } else {
            self.add(Fate::Honoured, what, path, note);
        }
    }

    fn add_fault(&mut self, fate: Fate, error: &SettingsError) {
        self.add(
            fate,
            "the whole file",
            error.path(),
            error.describe_without_path(),
        );
    }

    fn add_instructions(&mut self, path: &Utf8Path, state: &InstructionsState) {
        match state {
            InstructionsState::Loaded => self.add(Fate::Honoured, "instructions", path, ""),
            InstructionsState::OnMatch { paths } => self.add(
                Fate::Honoured,
                "instructions",
                path,
                format!("with {}", quoted(paths)),
            ),
            InstructionsState::Cut => self.add(
                Fate::Lost,
                "the end of instructions",
                path,
                "they are cut; shorten them",
            ),
            InstructionsState::LeftOut { reason } => {
                self.add(Fate::Lost, "instructions", path, reason)
            }
        }
    }

    /// Adds one row for each folder of commands or skills, and one for each thing that several of them go without.
    fn add_skills<'a>(&mut self, skills: impl Iterator<Item = &'a Skill>) {
        let mut by_folder = BTreeMap::<(&Utf8Path, &str), usize>::new();
        let mut unmet = BTreeMap::<(&Utf8Path, &str, &str), Vec<&Skill>>::new();
        for skill in skills.filter(|skill| skill.scope != Scope::Builtin) {
            let is_top = |folder: &&Utf8Path| {
                matches!(folder.file_name(), Some("skills" | "commands" | "command"))
            };
            let folder = skill
                .path
                .ancestors()
                .find(is_top)
                .unwrap_or(skill.folder());
            let noun = match (skill.is_command, skill.offered) {
                (true, _) => "command",
                (false, true) => "skill",
                (false, false) => "person-only skill",
            };
            *by_folder.entry((folder, noun)).or_default() += 1;
            for lost in skill.unmet() {
                unmet
                    .entry((folder, &lost.what, &lost.fix))
                    .or_default()
                    .push(skill);
            }
            if find_command(&skill.name).is_some() {
                let note = format!(
                    "a chat has its own; `depute run \"/{}\"` starts this one",
                    skill.name
                );
                self.add(
                    Fate::Lost,
                    format!("`/{}` in a chat", skill.name),
                    &skill.path,
                    note,
                );
            }
            let supported: Vec<_> = skill
                .hooks()
                .iter()
                .filter(|hook| hook.is_supported())
                .cloned()
                .collect();
            self.add_hooks(&skill.path, &supported);
        }
        for ((folder, noun), number) in by_folder {
            self.add(Fate::Honoured, count(number, noun), folder, "");
        }
        for ((folder, what, fix), skills) in unmet {
            match skills[..] {
                [skill] => self.add(Fate::Lost, what, &skill.path, fix),
                _ => self.add(
                    Fate::Lost,
                    format!("{what}, in {} files", skills.len()),
                    folder,
                    fix,
                ),
            }
        }
    }

    fn add_rules(&mut self, files: &ClaudeFiles) {
        for (file, settings) in &files.0 {
            let path = &file.path;
            for verdict in [Verdict::Deny, Verdict::Ask, Verdict::Allow] {
                let number = settings
                    .rules
                    .iter()
                    .filter(|rule| rule.verdict == verdict)
                    .count();
                let what = count(number, &format!("`{verdict}` rule"));
                match (verdict, files.why_no_approvals(file.level)) {
                    _ if number == 0 => {}
                    (Verdict::Allow, Some(why)) => self.add(Fate::Lost, what, path, why),
                    (Verdict::Allow, None) => self.add_grant(what, path, file.level.owner(), ""),
                    _ => self.add(Fate::Honoured, what, path, ""),
                }
            }
            if !settings.skipped_rules.is_empty() {
                let what = count(settings.skipped_rules.len(), "rule");
                let note = format!(
                    "about no call that is made here: {}",
                    quoted(&settings.skipped_rules)
                );
                self.add(Fate::Lost, what, path, note);
            }
            if !settings.unused_keys.is_empty() {
                let what = count(settings.unused_keys.len(), "key");
                self.add(Fate::Lost, what, path, quoted(&settings.unused_keys));
            }
        }
    }

    fn add_group(&mut self, group: &HookGroup) {
        let path = &group.file;
        self.add_hooks(path, &group.hooks);
        if !group.unknown_events.is_empty() {
            let note = format!(
                "Depute has no such event: {}",
                quoted(&group.unknown_events)
            );
            self.add(Fate::Lost, "hooks", path, note);
        }
        for (hook, setting) in &group.switched_off {
            let note = format!("`{setting}` switches it off");
            self.add(Fate::Lost, format!("a {} hook", hook.event), path, note);
        }
        if let Some(error) = &group.fault {
            self.add_fault(Fate::Lost, error);
        }
    }

    fn add_hooks(&mut self, path: &Utf8Path, hooks: &[Hook]) {
        let mut events = Vec::new();
        for hook in hooks {
            match &hook.action {
                HookAction::Unsupported(why) if hook.is_guard() => self.add(
                    Fate::Lost,
                    format!("a {} hook", hook.event),
                    path,
                    format!("{why}; {GUARD_NOTE}"),
                ),
                HookAction::Unsupported(why) => {
                    self.add(Fate::Lost, format!("a {} hook", hook.event), path, why)
                }
                _ if is_for_no_tool(hook) => {
                    let note = format!("its matcher `{}` names no tool that is here", hook.matcher);
                    self.add(Fate::Lost, format!("a {} hook", hook.event), path, note)
                }
                _ if hook.only_informs => events.push(format!("{} (only informs)", hook.event)),
                _ => events.push(hook.event.to_string()),
            }
        }
        if let Some(hook) = hooks.first().filter(|_| !events.is_empty()) {
            let what = count(events.len(), "hook");
            events.dedup();
            self.add_grant(what, path, hook.source.owner, &events.join(", "));
        }
    }
}

/// Whether a hook is about calls, and its matcher fits no built-in tool and names no server's.
fn is_for_no_tool(hook: &Hook) -> bool {
    use HookEvent::{PermissionRequest, PostToolUse, PostToolUseFailure, PreToolUse};
    matches!(
        hook.event,
        PreToolUse | PermissionRequest | PostToolUse | PostToolUseFailure
    ) && !hook.matcher.contains("mcp")
        && !Matcher::new(&hook.matcher).matches_a_built_in_tool()
}
