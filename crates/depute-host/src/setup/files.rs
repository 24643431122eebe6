//! Reads the files that hold other tools' rules, and everybody's hooks.

use camino::Utf8PathBuf;
use depute_registry::{ClaudeSettingsFile, Folders, Personal, PluginHooks, SettingsLevel};
use depute_settings::{ClaudeSettings, HookFile, SettingsError};
use depute_types::{
    CallPattern, Hook, HookAction, HookEvent, HookSource, Owner, Permission, Verdict,
};

pub(super) const OF_SUBFOLDER: &str =
    "it is a subfolder's, and takes effect with `--project .` there";
const CODEX_FILES: [&str; 2] = [".codex/hooks.json", ".codex/config.toml"];

/// All of Claude Code's settings. There are none while importing is off.
pub(super) struct ClaudeFiles(pub(super) Vec<(ClaudeSettingsFile, ClaudeSettings)>);

/// The hooks of one file.
pub(super) struct HookGroup {
    pub(super) file: Utf8PathBuf,
    pub(super) hooks: Vec<Hook>,
    pub(super) unknown_events: Vec<String>,
    /// The hooks that a setting has switched off, and that setting.
    pub(super) switched_off: Vec<(Hook, &'static str)>,
    pub(super) fault: Option<SettingsError>,
}

impl HookGroup {
    fn new(file: Utf8PathBuf, HookFile { hooks, fault }: HookFile) -> Self {
        Self {
            file,
            hooks: hooks.hooks,
            unknown_events: hooks.unknown_events,
            switched_off: Vec::new(),
            fault,
        }
    }

    fn load(source: &HookSource) -> Self {
        Self::new(source.file.clone(), HookFile::load(source))
    }

    fn switch_off(&mut self, setting: &'static str, is_affected: impl Fn(&Hook) -> bool) {
        let affected = self.hooks.extract_if(.., |hook| is_affected(hook));
        self.switched_off
            .extend(affected.map(|hook| (hook, setting)));
    }
}

impl ClaudeFiles {
    /// It fails if a file that may hold a limit can't be read.
    pub(super) fn load(folders: &Folders) -> Result<Self, SettingsError> {
        let mut files = Vec::new();
        for file in folders
            .claude_settings()
            .into_iter()
            .filter(|_| folders.imports())
        {
            let source = source_of(file.path.clone(), file.level.owner());
            let mut settings = ClaudeSettings::load(&source, &file.root)?;
            if file.level == SettingsLevel::Repository {
                settings.hooks.hooks.clear();
            }
            if matches!(
                file.level,
                SettingsLevel::Subfolder | SettingsLevel::Repository
            ) {
                keep_only_limits(&mut settings);
            }
            files.push((file, settings));
        }
        Ok(Self(files))
    }

    fn any_managed(&self, has: fn(&ClaudeSettings) -> bool) -> bool {
        let mut files = self.0.iter();
        files.any(|(file, settings)| file.level == SettingsLevel::Managed && has(settings))
    }

    /// A clause that says why the `allow` rules of a file at this level never count, if they don't.
    pub(super) fn why_no_approvals(&self, level: SettingsLevel) -> Option<&'static str> {
        if level == SettingsLevel::Home {
            return Some("Claude Code means them only for the home folder");
        }
        if level == SettingsLevel::Subfolder {
            return Some(OF_SUBFOLDER);
        }
        if level == SettingsLevel::Repository {
            return Some("they are for the whole repository as the project");
        }
        let is_ruled_out = self.any_managed(|settings| settings.has_only_managed_approvals);
        (is_ruled_out && level != SettingsLevel::Managed)
            .then_some("managed settings have `allowManagedPermissionRulesOnly`")
    }

    /// The rules that apply whether or not the project is trusted.
    pub(super) fn standing_rules(&self) -> Vec<Permission> {
        self.rules(|rule, owner| rule.verdict != Verdict::Allow || owner == Owner::User)
    }

    /// The project's `allow` rules.
    pub(super) fn project_approvals(&self) -> Vec<Permission> {
        self.rules(|rule, owner| rule.verdict == Verdict::Allow && owner == Owner::Project)
    }

    fn rules(&self, is_wanted: impl Fn(&Permission, Owner) -> bool) -> Vec<Permission> {
        let mut rules = Vec::new();
        for (file, settings) in &self.0 {
            let may_approve = self.why_no_approvals(file.level).is_none();
            let wanted = settings.rules.iter().filter(|rule| {
                is_wanted(rule, file.level.owner())
                    && (may_approve || rule.verdict != Verdict::Allow)
            });
            rules.extend(wanted.cloned());
        }
        rules
    }

    /// The hooks of settings and plugins, by their files. They leave out those of agents and skills.
    pub(super) fn hook_groups(&self, folders: &Folders) -> Vec<HookGroup> {
        self.hook_groups_with(folders, folders.plugin_hooks())
    }

    /// The same, with all hooks of a plugin of which only the guards run here. A project has one answer about trust, which
    /// must hold in a subfolder that switches a plugin off too.
    pub(super) fn hook_groups_to_trust(&self, folders: &Folders) -> Vec<HookGroup> {
        let mut plugins = folders.plugin_hooks();
        for plugin in &mut plugins {
            plugin.only_guards = false;
        }
        self.hook_groups_with(folders, plugins)
    }

    fn hook_groups_with(&self, folders: &Folders, plugins: Vec<PluginHooks>) -> Vec<HookGroup> {
        let mut groups = Vec::new();
        for (file, settings) in &self.0 {
            let hooks = HookFile {
                hooks: settings.hooks.clone(),
                fault: settings.fault.clone(),
            };
            let mut group = HookGroup::new(file.path.clone(), hooks);
            self.apply_switches(&mut group, file.level == SettingsLevel::Managed);
            groups.push(group);
        }
        for plugin in plugins {
            let mut group = HookGroup::load(&plugin.source);
            group
                .hooks
                .retain(|hook| hook.is_guard() || !plugin.only_guards);
            self.apply_switches(&mut group, false);
            groups.push(group);
        }
        groups.extend(other_hook_files(folders).iter().map(HookGroup::load));
        groups
    }

    /// Applies `disableAllHooks` and `allowManagedHooksOnly`. Nobody can switch off the hooks of one who stands above them.
    fn apply_switches(&self, group: &mut HookGroup, is_managed: bool) {
        if !is_managed && self.any_managed(|settings| settings.has_only_managed_hooks) {
            group.switch_off("allowManagedHooksOnly", |_| true);
        }
        for (file, _) in self
            .0
            .iter()
            .filter(|(_, settings)| settings.disables_hooks)
        {
            group.switch_off("disableAllHooks", |hook| match file.level {
                SettingsLevel::Managed => true,
                SettingsLevel::User => !is_managed,
                SettingsLevel::Project => !hook.is_users(),
                SettingsLevel::Home | SettingsLevel::Subfolder | SettingsLevel::Repository => false,
            });
        }
    }
}

/// Adapts another folder's settings, which were written for that folder as the project. Their hooks would look for their
/// scripts in the wrong place, so none is run, and their guards fail closed.
fn keep_only_limits(settings: &mut ClaudeSettings) {
    for hook in &mut settings.hooks.hooks {
        hook.action = HookAction::Unsupported(OF_SUBFOLDER.into());
    }
    let anchored: Vec<_> = settings
        .rules
        .iter()
        .filter_map(anchored_at_its_root)
        .collect();
    settings.rules.extend(anchored);
}

/// For a rule whose path counts from the project, the same rule with a path that counts from its own root.
fn anchored_at_its_root(rule: &Permission) -> Option<Permission> {
    let tool = rule.calls.tool();
    let path = rule.calls.pattern()?;
    let is_about_files = tool == CallPattern::READ || tool == CallPattern::EDIT;
    if !is_about_files || path.starts_with(['/', '~']) || !path.contains('/') {
        return None;
    }
    let path = path.trim_start_matches("./");
    let mut anchored = rule.clone();
    anchored.calls = CallPattern::of_imported(&format!("{tool}(/{path})")).ok()?;
    Some(anchored)
}

/// Depute's own file of hooks, and Codex's.
fn other_hook_files(folders: &Folders) -> Vec<HookSource> {
    let own = folders.settings().map(|folder| folder.join("hooks.json"));
    let mut sources = Vec::from_iter(own.map(|file| source_of(file, Owner::User)));
    for name in CODEX_FILES.into_iter().filter(|_| folders.imports()) {
        let in_home = folders.in_home(name);
        // The project may be the home folder.
        let in_project = folders.project().map(|project| project.join(name));
        let in_project = in_project.filter(|file| *file != in_home);
        sources.push(source_of(in_home, Owner::User));
        sources.extend(in_project.map(|file| source_of(file, Owner::Project)));
    }
    sources
}

/// The hooks for every agent. If the settings can't be read, every call needs a person.
pub(super) fn load_hooks(folders: &Folders) -> Vec<Hook> {
    match ClaudeFiles::load(folders) {
        Ok(files) => {
            let groups = files.hook_groups(folders).into_iter();
            let hooks = groups.flat_map(|group| group.hooks);
            hooks
                .filter(|hook| folders.personal() == Personal::All || !is_personal(hook, folders))
                .collect()
        }
        Err(error) => {
            let why = format!("its file can't be read ({error})");
            vec![Hook::new(
                HookEvent::PreToolUse,
                HookAction::Unsupported(why),
            )]
        }
    }
}

/// Whether a hook is neither an administrator's, nor one that comes with the project.
fn is_personal(hook: &Hook, folders: &Folders) -> bool {
    let file = &hook.source.file;
    let is_managed = folders
        .managed()
        .is_some_and(|folder| file.starts_with(folder));
    (hook.is_users() && !is_managed) || file.ends_with("settings.local.json")
}

fn source_of(file: Utf8PathBuf, owner: Owner) -> HookSource {
    HookSource {
        file,
        owner,
        plugin: None,
    }
}
