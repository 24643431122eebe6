//! Gives a project's sessions their hooks and their imported rules, as far as the user trusts them.

use std::{ffi::OsString, time::Instant};

use camino::{Utf8Path, Utf8PathBuf};
use depute_registry::Registry;
use depute_runtime::HookSupply;
use depute_settings::{SettingsError, TrustAnswer, TrustFile};
use depute_types::{Hook, Permission};
use parking_lot::Mutex;

use super::{
    files::{self, ClaudeFiles},
    trust::{ProjectGrants, TrustState},
};

/// One project's hooks and imported rules. Each method reads the files as they are then, and so may block.
pub(crate) struct Setup {
    pub(super) registry: Registry,
    pub(crate) project: Utf8PathBuf,
    trust_file: TrustFile,
    /// The variables that hooks start with.
    environment: Vec<(OsString, OsString)>,
    opened_at: Instant,
    /// The hooks that the latest run was given.
    latest_hooks: Mutex<Vec<Hook>>,
}

impl Setup {
    pub(crate) fn new(
        registry: Registry,
        project: &Utf8Path,
        trust_file: TrustFile,
        environment: Vec<(OsString, OsString)>,
    ) -> Self {
        Self {
            registry,
            project: project.into(),
            trust_file,
            environment,
            opened_at: Instant::now(),
            latest_hooks: Mutex::default(),
        }
    }

    /// The folders and files that give the project its agents, skills, hooks and rules, whether or not they exist.
    pub(crate) fn control_paths(&self) -> Vec<Utf8PathBuf> {
        let folders = self.registry.folders();
        let mut paths = folders.all();
        paths.extend(folders.claude_settings().into_iter().map(|file| file.path));
        paths
    }

    /// Other tools' rules. The project's `allow` rules are among them only while it is trusted.
    pub(crate) fn rules(&self) -> Result<Vec<Permission>, SettingsError> {
        let files = ClaudeFiles::load(self.registry.folders())?;
        let mut rules = files.standing_rules();
        if !files.project_approvals().is_empty()
            && let Some(grants) = self.trusted_grants()
        {
            rules.extend(grants.rules);
        }
        Ok(rules)
    }

    /// What the project would run and allow, and what the user has said to that.
    pub(crate) fn grants(&self) -> Result<ProjectGrants, SettingsError> {
        self.grants_with(self.trust_file.answer(&self.project)?)
    }

    fn grants_with(&self, answer: Option<TrustAnswer>) -> Result<ProjectGrants, SettingsError> {
        let folders = self.registry.folders();
        let files = ClaudeFiles::load(folders)?;
        let groups = files.hook_groups_to_trust(folders).into_iter();
        let mut hooks: Vec<_> = groups.flat_map(|group| group.hooks).collect();
        hooks.retain(|hook| !hook.is_users());
        hooks.extend(self.registry.hooks_of_project());
        let rules = files.project_approvals();
        Ok(ProjectGrants::new(
            hooks,
            rules,
            answer,
            &self.project,
            &self.environment,
        ))
    }

    /// Whatever can't be read counts as not trusted. `depute trust` and `depute check` say why.
    fn trusted_grants(&self) -> Option<ProjectGrants> {
        let answer = self.trust_file.answer(&self.project).ok()?;
        let grants = self.grants_with(Some(answer.filter(|answer| answer.trusted)?));
        grants
            .ok()
            .filter(|grants| grants.state == TrustState::Trusted)
    }

    /// Remembers the user's answer to the `grants` that they were shown.
    pub(crate) fn answer(
        &self,
        grants: &ProjectGrants,
        trusted: bool,
    ) -> Result<(), SettingsError> {
        let digest = grants.digest.clone();
        self.trust_file
            .set(&self.project, Some(TrustAnswer { digest, trusted }))
    }

    pub(crate) fn forget_answer(&self) -> Result<(), SettingsError> {
        self.trust_file.set(&self.project, None)
    }

    /// The hooks that runs may be using. This is asked before each write, so it reads no file again.
    pub(crate) fn hooks_in_use(&self) -> Vec<Hook> {
        let mut hooks = self.latest_hooks.lock().clone();
        let agents = self.registry.agents_since(self.opened_at);
        let definitions = agents.entries().iter().flat_map(|file| &file.definition);
        hooks.extend(definitions.flat_map(|agent| &agent.hooks).cloned());
        hooks
    }
}

impl HookSupply for Setup {
    fn hooks(&self) -> Vec<Hook> {
        let hooks = files::load_hooks(self.registry.folders());
        self.latest_hooks.lock().clone_from(&hooks);
        hooks
    }

    fn trusted(&self) -> Vec<Hook> {
        self.trusted_grants()
            .map(|grants| grants.hooks)
            .unwrap_or_default()
    }
}
