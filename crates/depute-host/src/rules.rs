//! Gathers the rules that bind a project's sessions.

use camino::{Utf8Path, Utf8PathBuf};
use depute_runtime::SessionBuilder;
use depute_settings::{PermissionSettings, SettingsFile, claude_denials};
use depute_types::{CallPattern, Permission, Verdict};

use crate::{Host, Project};

const CLAUDE_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

fn each(rules: &PermissionSettings) -> impl Iterator<Item = (Verdict, CallPattern)> {
    let lists = [(Verdict::Deny, &rules.deny), (Verdict::Ask, &rules.ask), (Verdict::Allow, &rules.allow)];
    lists.into_iter().flat_map(|(verdict, list)| list.iter().map(move |calls| (verdict, calls.clone())))
}

impl Host {
    /// Claude Code's files of settings, each with the folder from which its `/path` counts.
    pub(crate) fn claude_settings(
        &self,
        project: &Utf8Path,
    ) -> impl Iterator<Item = (Utf8PathBuf, Utf8PathBuf)> {
        let home = self.environment.home();
        let places = [(project.to_owned(), project.to_owned()), (home.to_owned(), home.join(".claude"))];
        places
            .into_iter()
            .flat_map(|(folder, root)| CLAUDE_SETTINGS.map(|name| (folder.join(name), root.clone())))
    }

    /// Those from flags, each with whether it stays with a run, and then those of the settings.
    fn own_rules(&self) -> impl Iterator<Item = (Permission, bool)> {
        let file = self.environment.settings_file();
        let flagged = each(&self.settings.flagged_permissions).map(|(verdict, calls)| {
            (Permission::new(verdict, calls, format!("--{verdict}")), verdict == Verdict::Deny)
        });
        flagged.chain(
            each(&self.settings.permissions)
                .map(move |(verdict, calls)| (Permission::new(verdict, calls, file.as_str()), false)),
        )
    }

    fn imported_rules(&self, project: &Utf8Path) -> impl Iterator<Item = Result<Vec<Permission>, String>> {
        let remedy =
            |fault| format!("{fault}. Its denials bind agents here, so mend it, or set `import = false`");
        let files = self.claude_settings(project).filter(|_| self.settings.import);
        files.map(move |(path, root)| claude_denials(&path, &root).map_err(remedy))
    }

    pub(crate) fn with_rules(&self, builder: SessionBuilder, project: &Utf8Path) -> SessionBuilder {
        let builder = self.own_rules().fold(builder, |builder, (rule, stays)| match stays {
            true => builder.deny_for_good(rule.calls, &rule.source),
            false => builder.permission(rule),
        });
        let builder = self.imported_rules(project).fold(builder, SessionBuilder::imported_denials);
        let file = self.environment.settings_file();
        let variables = self.environment.variables.iter().filter(|_| self.settings.sandbox.mask_secrets);
        builder
            .mask_secrets(variables.filter_map(|(name, value)| name.to_str().zip(value.to_str())))
            .save_rules_with(move |rules| {
                SettingsFile::allow(&file, rules).map_err(|error| error.to_string())
            })
    }
}

impl Project {
    /// The user's rules that bind its sessions, or why some can't be read.
    pub fn rules(&self) -> Result<Vec<Permission>, String> {
        let imported = self.host().imported_rules(self.root()).collect::<Result<Vec<_>, _>>()?;
        Ok(self.host().own_rules().map(|(rule, _)| rule).chain(imported.concat()).collect())
    }
}
