//! Gathers the rules that bind a project's sessions.

use camino::{Utf8Path, Utf8PathBuf};
use depute_runtime::SessionBuilder;
use depute_settings::{PermissionSettings, Settings, SettingsFile, claude_denials};
use depute_types::{CallPattern, Permission, Verdict};

use crate::{Host, Project};

const CLAUDE_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

fn each(rules: &PermissionSettings) -> impl Iterator<Item = (Verdict, CallPattern)> {
    let lists = [
        (Verdict::Deny, &rules.deny),
        (Verdict::Ask, &rules.ask),
        (Verdict::Allow, &rules.allow),
    ];
    lists
        .into_iter()
        .flat_map(|(verdict, list)| list.iter().map(move |calls| (verdict, calls.clone())))
}

impl Host {
    /// Claude Code's files of settings, each with the folder from which its `/path` counts.
    pub(crate) fn claude_settings(
        &self,
        project: &Utf8Path,
    ) -> impl Iterator<Item = (Utf8PathBuf, Utf8PathBuf)> {
        let home = self.environment.home();
        let places = [
            (project.to_owned(), project.to_owned()),
            (home.to_owned(), home.join(".claude")),
        ];
        places.into_iter().flat_map(|(folder, root)| {
            CLAUDE_SETTINGS.map(|name| (folder.join(name), root.clone()))
        })
    }

    fn flagged_rules(&self) -> impl Iterator<Item = Permission> {
        let flagged = each(&self.settings.flagged_permissions);
        flagged.map(|(verdict, calls)| Permission::new(verdict, calls, format!("--{verdict}")))
    }

    fn of_the_settings(
        &self,
        rules: impl Iterator<Item = (Verdict, CallPattern)>,
    ) -> Vec<Permission> {
        let file = self.environment.settings_file();
        rules
            .map(|(verdict, calls)| Permission::new(verdict, calls, file.as_str()))
            .collect()
    }

    /// The rules of its settings, with whatever has changed in their file since, and then the imported ones. A program
    /// may have given it other settings than the file's.
    fn rules_now(&self, project: &Utf8Path) -> Result<Vec<Permission>, String> {
        let now =
            Settings::load(&self.environment.settings_file()).map_err(|error| error.to_string())?;
        let [first, now] =
            [&*self.rules_at_first, &now.permissions].map(|rules| Vec::from_iter(each(rules)));
        let kept = each(&self.settings.permissions)
            .filter(|rule| now.contains(rule) || !first.contains(rule));
        let added = now.iter().filter(|rule| !first.contains(rule)).cloned();
        self.with_imported(self.of_the_settings(kept.chain(added)), project)
    }

    fn with_imported(
        &self,
        mut rules: Vec<Permission>,
        project: &Utf8Path,
    ) -> Result<Vec<Permission>, String> {
        for imported in self.imported_rules(project) {
            rules.extend(imported?);
        }
        Ok(rules)
    }

    fn imported_rules(
        &self,
        project: &Utf8Path,
    ) -> impl Iterator<Item = Result<Vec<Permission>, String>> {
        let remedy = |fault| {
            format!("{fault}. Its denials bind agents here, so mend it, or set `import = false`")
        };
        let files = self
            .claude_settings(project)
            .filter(|_| self.settings.import);
        files.map(move |(path, root)| claude_denials(&path, &root).map_err(remedy))
    }

    pub(crate) fn with_rules(&self, builder: SessionBuilder, project: &Utf8Path) -> SessionBuilder {
        // A denial from a flag stays with a run when that is resumed.
        let builder = self
            .flagged_rules()
            .fold(builder, |builder, rule| match rule.verdict {
                Verdict::Deny => builder.deny_for_good(rule.calls, &rule.source),
                _ => builder.permission(rule),
            });
        let (host, project, file) = (
            self.clone(),
            project.to_owned(),
            self.environment.settings_file(),
        );
        builder
            .rules_from(
                self.of_the_settings(each(&self.settings.permissions)),
                move || host.rules_now(&project),
            )
            .save_rules_with(move |rules| {
                SettingsFile::allow(&file, rules).map_err(|error| error.to_string())
            })
    }
}

impl Project {
    /// A [session](Self::session) under the settings as they were loaded, even if their file can't be read now. It is for
    /// showing plans.
    #[doc(hidden)]
    pub fn session_as_loaded(&self) -> SessionBuilder {
        let (host, root) = (self.host().clone(), self.root().to_owned());
        let rules = host.of_the_settings(each(&host.settings.permissions));
        self.session()
            .rules_from([], move || host.with_imported(rules.clone(), &root))
    }

    /// The user's rules that bind its sessions, or why some can't be read.
    pub fn rules(&self) -> Result<Vec<Permission>, String> {
        Ok(self
            .host()
            .flagged_rules()
            .chain(self.host().rules_now(self.root())?)
            .collect())
    }
}
