//! Gathers the rules that bind a project's sessions.

use std::sync::Arc;

use depute_registry::Personal;
use depute_runtime::SessionBuilder;
use depute_settings::{PermissionSettings, Settings, SettingsError, SettingsFile};
use depute_types::{CallPattern, Permission, Verdict};

use crate::{Host, setup::Setup};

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
    /// All the user's rules for a project: those of the run's options, the settings' and the imported ones.
    pub(crate) fn all_rules(&self, setup: &Setup) -> Result<Vec<Permission>, RulesError> {
        let mut rules = self.option_rules();
        rules.extend(self.current_rules(setup)?);
        Ok(rules)
    }

    /// Gives a session the user's rules, and lets it read them again and save new ones.
    pub(crate) fn add_rules(
        &self,
        mut builder: SessionBuilder,
        setup: &Arc<Setup>,
    ) -> SessionBuilder {
        for rule in self.option_rules() {
            builder = if rule.verdict == Verdict::Deny {
                builder.deny_for_good(rule.calls, rule.source.as_str())
            } else {
                builder.permission(rule)
            };
        }
        let project = setup.project.clone();
        let host = self.clone();
        let setup = setup.clone();
        let read = move || Ok(host.current_rules(&setup)?);
        let file = self.environment.settings_file();
        let save_for_project = {
            let file = file.clone();
            move |rules: &[CallPattern]| Ok(SettingsFile::allow_in_project(&file, &project, rules)?)
        };
        builder
            .rules_from(self.loaded_rules(), read)
            .save_project_rules_with(save_for_project)
            .save_rules_with(move |rules| Ok(SettingsFile::allow(&file, rules)?))
    }

    /// Keeps a session to the settings as they were loaded, so that it never reads their file again.
    pub(crate) fn pin_rules(&self, builder: SessionBuilder, setup: &Arc<Setup>) -> SessionBuilder {
        let host = self.clone();
        let setup = setup.clone();
        builder.rules_from([], move || {
            let imported = setup.rules().map_err(RulesError::Imported);
            let mut rules = host.loaded_rules();
            rules.extend(host.project_rules(&host.settings, &setup));
            rules.extend(imported?);
            Ok(host.in_effect(rules))
        })
    }

    fn option_rules(&self) -> Vec<Permission> {
        rules_of(&self.options().rules, |verdict| format!("--{verdict}"))
    }

    fn loaded_rules(&self) -> Vec<Permission> {
        let file = self.environment.settings_file();
        self.in_effect(rules_of(&self.settings.permissions, |_| file.to_string()))
    }

    /// An [impersonal](Self::impersonal) host takes approvals only from its options.
    fn in_effect(&self, mut rules: Vec<Permission>) -> Vec<Permission> {
        rules.retain(|rule| self.personal == Personal::All || rule.verdict != Verdict::Allow);
        rules
    }

    /// The loaded settings' rules with every change that their file has had since, and then the imported rules.
    ///
    /// The file isn't simply taken as it is, since a program may have given the host other settings than the file's.
    fn current_rules(&self, setup: &Setup) -> Result<Vec<Permission>, RulesError> {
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
        rules.extend(self.project_rules(&settings_now, setup));
        rules.extend(setup.rules().map_err(RulesError::Imported)?);
        Ok(self.in_effect(rules))
    }

    /// The rules that `settings` have for this one project, by whichever path they name it.
    fn project_rules(&self, settings: &Settings, setup: &Setup) -> Vec<Permission> {
        let source = format!("{}, for this project", self.environment.settings_file());
        let mut rules = Vec::new();
        for (written, lists) in &settings.projects {
            let path = self.environment.expand("projects", written);
            if path.is_ok_and(|path| depute_sandbox::real_path(&path) == setup.project) {
                rules.extend(rules_of(lists, |_| source.clone()));
            }
        }
        rules
    }
}
