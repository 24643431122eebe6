//! Gathers the rules that bind a project's sessions.

use camino::{Utf8Path, Utf8PathBuf};
use depute_runtime::SessionBuilder;
use depute_settings::{PermissionSettings, Settings, SettingsError, SettingsFile, claude_denials};
use depute_types::{CallPattern, Permission, Verdict};

use crate::Host;

const CLAUDE_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// Why some of the user's rules can't be read. Nothing runs without them.
#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    /// The settings file can't be read.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// One of Claude Code's settings files can't be read.
    #[error("{0}. Its denials bind agents here, so mend it, or set `import = false`")]
    Imported(SettingsError),
}

/// One of Claude Code's settings files, which may not exist.
pub(crate) struct ClaudeSettings {
    pub(crate) file: Utf8PathBuf,
    /// The folder that a leading `/` means in the file's patterns.
    root: Utf8PathBuf,
}

/// Turns the three lists of a `[permissions]` table into rules. `source` names where a rule was written.
fn rules_of(lists: &PermissionSettings, source: impl Fn(Verdict) -> String) -> Vec<Permission> {
    listed(lists)
        .into_iter()
        .map(|(verdict, calls)| Permission::new(verdict, calls.clone(), source(verdict)))
        .collect()
}

fn listed(lists: &PermissionSettings) -> Vec<(Verdict, &CallPattern)> {
    let denied = lists.deny.iter().map(|calls| (Verdict::Deny, calls));
    let asked = lists.ask.iter().map(|calls| (Verdict::Ask, calls));
    let allowed = lists.allow.iter().map(|calls| (Verdict::Allow, calls));
    denied.chain(asked).chain(allowed).collect()
}

impl Host {
    /// Claude Code's settings files: the project's, and then the user's.
    pub(crate) fn claude_settings(&self, project: &Utf8Path) -> Vec<ClaudeSettings> {
        let home = self.environment.home();
        let of_project = CLAUDE_SETTINGS.map(|name| ClaudeSettings {
            file: project.join(name),
            root: project.to_owned(),
        });
        let of_user = CLAUDE_SETTINGS.map(|name| ClaudeSettings {
            file: home.join(name),
            root: home.join(".claude"),
        });
        of_project.into_iter().chain(of_user).collect()
    }

    /// All the user's rules for a project: those of the run's options, the settings' and the imported ones.
    pub(crate) fn all_rules(&self, project: &Utf8Path) -> Result<Vec<Permission>, RulesError> {
        let mut rules = self.option_rules();
        rules.extend(self.current_rules(project)?);
        Ok(rules)
    }

    /// Gives a session the user's rules, and lets it read them again and save new ones.
    pub(crate) fn add_rules(
        &self,
        mut builder: SessionBuilder,
        project: &Utf8Path,
    ) -> SessionBuilder {
        for rule in self.option_rules() {
            builder = if rule.verdict == Verdict::Deny {
                builder.deny_for_good(rule.calls, rule.source.as_str())
            } else {
                builder.permission(rule)
            };
        }
        let host = self.clone();
        let project = project.to_owned();
        let read = move || Ok(host.current_rules(&project)?);
        let file = self.environment.settings_file();
        builder
            .rules_from(self.loaded_rules(), read)
            .save_rules_with(move |rules| Ok(SettingsFile::allow(&file, rules)?))
    }

    /// Keeps a session to the settings as they were loaded, so that it never reads their file again.
    pub(crate) fn pin_rules(&self, builder: SessionBuilder, project: &Utf8Path) -> SessionBuilder {
        let host = self.clone();
        let project = project.to_owned();
        builder.rules_from([], move || {
            let imported = host.imported_rules(&project);
            let mut rules = host.loaded_rules();
            rules.extend(imported?);
            Ok(rules)
        })
    }

    fn option_rules(&self) -> Vec<Permission> {
        rules_of(&self.options().rules, |verdict| format!("--{verdict}"))
    }

    fn loaded_rules(&self) -> Vec<Permission> {
        let file = self.environment.settings_file();
        rules_of(&self.settings.permissions, |_| file.to_string())
    }

    /// The loaded settings' rules with every change that their file has had since, and then the imported rules.
    ///
    /// The file isn't simply taken as it is, since a program may have given the host other settings than the file's.
    fn current_rules(&self, project: &Utf8Path) -> Result<Vec<Permission>, RulesError> {
        let file = self.environment.settings_file();
        let settings_now = Settings::load(&file)?;
        let in_file_now = listed(&settings_now.permissions);
        let in_file_at_first = listed(&self.rules_at_first);

        let kept = listed(&self.settings.permissions)
            .into_iter()
            .filter(|rule| in_file_now.contains(rule) || !in_file_at_first.contains(rule));
        let added = in_file_now
            .iter()
            .copied()
            .filter(|rule| !in_file_at_first.contains(rule));
        let mut rules: Vec<_> = kept
            .chain(added)
            .map(|(verdict, calls)| Permission::new(verdict, calls.clone(), file.as_str()))
            .collect();
        rules.extend(self.imported_rules(project)?);
        Ok(rules)
    }

    fn imported_rules(&self, project: &Utf8Path) -> Result<Vec<Permission>, RulesError> {
        let mut rules = Vec::new();
        if self.settings.import {
            for ClaudeSettings { file, root } in self.claude_settings(project) {
                rules.extend(claude_denials(&file, &root).map_err(RulesError::Imported)?);
            }
        }
        Ok(rules)
    }
}
