//! Gathers the rules that bind a project's sessions.

use camino::{Utf8Path, Utf8PathBuf};
use depute_runtime::SessionBuilder;
use depute_settings::{PermissionSettings, SettingsFile, claude_denials};
use depute_types::{CallPattern, Permission, Verdict};

use crate::Host;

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

    pub(crate) fn with_rules(&self, mut builder: SessionBuilder, project: &Utf8Path) -> SessionBuilder {
        let file = self.environment.settings_file();
        for (verdict, calls) in each(&self.settings.flagged_permissions) {
            builder = match verdict {
                Verdict::Deny => builder.deny_for_good(calls, "--deny"),
                _ => builder.permission(Permission::new(verdict, calls, format!("--{verdict}"))),
            };
        }
        for (verdict, calls) in each(&self.settings.permissions) {
            builder = builder.permission(Permission::new(verdict, calls, file.as_str()));
        }
        for (path, root) in self.claude_settings(project).filter(|_| self.settings.import) {
            let remedy =
                |fault| format!("{fault}. Its denials bind agents here, so mend it, or set `import = false`");
            builder = builder.imported_denials(claude_denials(&path, &root).map_err(remedy));
        }
        let variables = self.environment.variables.iter().filter(|_| self.settings.sandbox.mask_secrets);
        builder
            .mask_secrets(variables.filter_map(|(name, value)| name.to_str().zip(value.to_str())))
            .save_rules_with(move |rules| {
                SettingsFile::allow(&file, rules).map_err(|error| error.to_string())
            })
    }
}
