//! One user's settings, models and providers.

use std::{ffi::OsStr, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_catalog::Catalog;
use depute_policy::Policy;
use depute_providers::Providers;
use depute_registry::{Folders, Personal, Registry};
use depute_settings::{PermissionSettings, Settings};
use depute_tools::Workspace;
use depute_types::{ModelRef, ModelSource, Tool, ToolSpec};

use crate::{Environment, HostError, RunOptions, bundled, credentials, endpoints, migration};

/// One user's Depute: the settings, and the providers that all projects share. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Host {
    pub(crate) environment: Arc<Environment>,
    pub(crate) settings: Arc<Settings>,
    options: Arc<RunOptions>,
    /// The rules that the settings file held when the host was made, against which later changes are found.
    pub(crate) rules_at_first: Arc<PermissionSettings>,
    pub(crate) policy: Policy,
    pub(crate) providers: Arc<Providers>,
    pub(crate) bundled_skills: Utf8PathBuf,
    pub(crate) personal: Personal,
    /// A further project, whose secrets are masked in all that this host opens.
    pub(crate) secrets_from: Option<Utf8PathBuf>,
    session_model: Option<ModelRef>,
    key_variables: Arc<[String]>,
}

impl Host {
    /// The host of the user who runs this process.
    pub fn from_env() -> Result<Self, HostError> {
        Self::load(Environment::current()?)
    }

    /// A host with the settings that `environment` leads to.
    pub fn load(environment: Environment) -> Result<Self, HostError> {
        let settings = Settings::load(&environment.settings_file())?;
        Self::new(environment, settings)
    }

    /// A host with these settings.
    pub fn new(environment: Environment, settings: Settings) -> Result<Self, HostError> {
        Self::with_session_model(environment, settings, None)
    }

    /// A host with these settings, and a session model that outranks the environment's and the settings'. The model
    /// may be an alias or a loose name.
    pub fn with_session_model(
        environment: Environment,
        mut settings: Settings,
        model: Option<&str>,
    ) -> Result<Self, HostError> {
        let bundled_catalog = Catalog::bundled();
        migration::upgrade(&mut settings, &bundled_catalog, &environment);
        let catalog = endpoints::configure(bundled_catalog.clone(), &environment, &settings)?;
        let mut policy = Policy::new(catalog.clone());
        policy.model.clone_from(&settings.subagents.model);
        policy.thinking_level = settings.subagents.thinking_level;
        policy.aliases.clone_from(&settings.aliases);
        let providers = credentials::providers(&environment, &settings, &catalog)?;
        let bundled_skills = match &settings.bundled_skills {
            Some(folder) => environment.expand("bundled_skills", folder)?,
            None => bundled::folder(&environment),
        };
        let stored_settings = Settings::load(&environment.settings_file()).unwrap_or_default();
        let mut host = Self {
            environment: Arc::new(environment),
            settings: Arc::new(settings),
            options: Arc::default(),
            rules_at_first: Arc::new(stored_settings.permissions),
            policy,
            providers: Arc::new(providers),
            bundled_skills,
            personal: Personal::All,
            secrets_from: None,
            session_model: None,
            key_variables: endpoints::key_variables([&bundled_catalog, &catalog]).into(),
        };
        host.check_default_model()?;
        // Rules under a path that names no project would silently bind nothing.
        for written in host.settings.projects.keys() {
            host.environment.expand("projects", written)?;
        }
        host.session_model = host.choose_session_model(model)?;
        Ok(host)
    }

    /// Sets the options of every run in the projects that this host opens from now on.
    #[must_use]
    pub fn with_options(mut self, options: RunOptions) -> Self {
        self.options = Arc::new(options);
        self
    }

    /// The options of this host's runs.
    pub fn options(&self) -> &RunOptions {
        &self.options
    }

    pub(crate) fn allows_network(&self) -> bool {
        self.options.allow_network || self.settings.sandbox.network
    }

    /// Writes the bundled skills to the cache, where the registry finds them. Making a session does this too.
    pub fn unpack_skills(&self) {
        if self.settings.bundled_skills.is_none() {
            // Without a writable cache, there is just no bundled skill to offer.
            let _ = bundled::unpack(&self.bundled_skills);
        }
    }

    /// The folder that holds the bundled skills.
    pub fn bundled_skills(&self) -> &Utf8Path {
        &self.bundled_skills
    }

    /// A warning, if the settings take the bundled skills from a folder that isn't there.
    pub fn missing_skills(&self) -> Option<String> {
        let folder = &self.bundled_skills;
        if self.settings.bundled_skills.is_none() || folder.is_dir() {
            return None;
        }
        Some(format!(
            "there are no bundled skills, since {folder} is no folder; mend `bundled_skills`, or unset it"
        ))
    }

    /// The providers' keys that the environment holds, for masking them.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.key_variables
            .iter()
            .filter_map(|name| self.environment.get(name))
    }

    /// The main agent's model, if anything names one or any provider has credentials.
    pub fn session_model(&self) -> Option<&ModelRef> {
        self.session_model.as_ref()
    }

    /// What decides the agents' models: the policy, and the session model.
    pub fn model_policy(&self) -> (&Policy, Option<&ModelRef>) {
        (&self.policy, self.session_model())
    }

    /// The host's environment.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The user's settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The catalogue, with the settings' providers.
    pub fn catalog(&self) -> &Catalog {
        &self.policy.catalog
    }

    /// Whether a provider has credentials.
    pub fn has_credentials(&self, provider: &str) -> bool {
        self.providers.has_credential(provider)
    }

    /// Why this model can't be called, such as for a missing key, in words for the user. Nothing is sent.
    pub fn why_unusable(&self, model: &ModelRef) -> Option<String> {
        match self.catalog().spec(model) {
            Ok(spec) => self
                .providers
                .open(&spec)
                .err()
                .map(|error| error.to_string()),
            Err(unknown) => Some(unknown.to_string()),
        }
    }

    /// The agents that serve every project.
    pub fn global_registry(&self) -> Registry {
        self.registry(Folders::global(self.environment.home()))
    }

    pub(crate) fn registry(&self, mut folders: Folders) -> Registry {
        for (variable, folder) in [("CLAUDE_CONFIG_DIR", ".claude"), ("CODEX_HOME", ".codex")] {
            if let Some(place) = self.environment.moved_folder(variable) {
                folders = folders.moved(folder, place);
            }
        }
        if let Some(start) = &self.environment.start {
            folders = folders.started_in(start);
        }
        Registry::new(
            folders
                .import(self.settings.import)
                .with_personal(self.personal)
                .settings_in(self.environment.config())
                .managed_in(&self.environment.managed)
                .bundled_skills(&self.bundled_skills),
        )
    }

    /// The nearest folder from `start` upward that has `.bricks` or `.git`, else `start`. The home folder
    /// and `/` are never found this way.
    pub fn find_project(&self, start: &Utf8Path) -> Result<Utf8PathBuf, HostError> {
        let start = start
            .canonicalize_utf8()
            .map_err(|error| HostError::Project(start.into(), error))?;
        let home = depute_sandbox::real_path(self.environment.home());
        let is_too_wide = |folder: &Utf8Path| folder == home || folder == "/";
        if is_too_wide(&start) {
            return Err(HostError::NotAProject(start));
        }
        let marked = start
            .ancestors()
            .take_while(|folder| !is_too_wide(folder))
            .find(|folder| folder.join(".bricks").exists() || folder.join(".git").exists());
        Ok(marked.unwrap_or(&start).to_owned())
    }

    /// Whether an environment variable is named like a provider's key, or holds one under another name.
    pub(crate) fn is_provider_key(&self, name: &OsStr, value: &OsStr) -> bool {
        // A local server's key may be a word such as `none`, which proves nothing.
        let holds_key_of = |variable: &str| {
            self.environment
                .get(variable)
                .is_some_and(|key| key.len() >= 12 && value.to_string_lossy().contains(key))
        };
        self.key_variables
            .iter()
            .any(|variable| name == variable.as_str() || holds_key_of(variable))
    }

    /// The specs of a project's tools: the built-in ones, and one for each MCP server. No server is started.
    pub fn tool_specs(&self) -> Vec<ToolSpec> {
        let remote = self.remote_tools(self.environment.home());
        Workspace::specs()
            .into_iter()
            .chain(remote.iter().map(|tool| tool.spec()))
            .collect()
    }

    /// The tools that work beyond this machine's files.
    #[cfg_attr(not(feature = "mcp"), expect(unused_variables))]
    pub(crate) fn remote_tools(&self, project: &Utf8Path) -> Vec<Arc<dyn Tool>> {
        let tools = std::iter::empty();
        #[cfg(feature = "web")]
        let tools = tools.chain([
            Arc::new(depute_web::WebFetch::new()),
            depute_runtime::web_search(),
        ]);
        #[cfg(feature = "mcp")]
        let tools = tools.chain(
            self.servers(project)
                .into_iter()
                .map(|(_, server)| Arc::new(server) as _),
        );
        tools.collect()
    }

    /// Checks `subagents.model` if it is a full name. A loose one is matched when an agent is planned.
    fn check_default_model(&self) -> Result<(), HostError> {
        if let Some(written) = &self.settings.subagents.model
            && let Ok(model) = self.policy.unalias(written).parse::<ModelRef>()
            && let Err(error) = self.catalog().spec(&model)
        {
            return Err(self.environment.bad_setting("subagents.model", error));
        }
        Ok(())
    }

    fn choose_session_model(&self, chosen: Option<&str>) -> Result<Option<ModelRef>, HostError> {
        let resolve = |source: &str, written| {
            self.resolve(written)
                .map_err(|cause| HostError::BadValue(source.into(), cause))
        };
        if let Some(written) = chosen {
            return resolve("the session model", written).map(Some);
        }
        if let Some(written) = self.environment.get("DEPUTE_MODEL") {
            return resolve("DEPUTE_MODEL", written).map(Some);
        }
        if let Some(written) = &self.settings.model {
            // After a logout, the name must not keep the user from signing in again, or from an undo.
            let without_key = |cause| {
                self.find_loosely(self.policy.unalias(written), |_| true)
                    .ok_or(cause)
            };
            return self
                .resolve(written)
                .or_else(without_key)
                .map(Some)
                .map_err(|cause| self.environment.bad_setting("model", cause));
        }
        let providers = self.catalog().providers().iter();
        Ok(providers
            .filter(|provider| self.has_credentials(&provider.id))
            .find_map(|provider| provider.session_model()))
    }

    /// The model that a full name, an alias or a loose name means.
    pub(crate) fn resolve(&self, written: &str) -> Result<ModelRef, String> {
        let written = self.policy.unalias(written);
        let model = written.parse::<ModelRef>().or_else(|error| {
            self.find_loosely(written, |provider| self.has_credentials(provider))
                .ok_or_else(|| error.to_string())
        })?;
        self.catalog()
            .require(model.provider())
            .map_err(|error| error.to_string())?;
        Ok(model)
    }

    /// Matches a loose name among the providers whose ids `is_candidate` takes, but never in a cloud.
    fn find_loosely(&self, name: &str, is_candidate: impl Fn(&str) -> bool) -> Option<ModelRef> {
        let providers = self.catalog().providers().iter();
        providers
            .filter(|provider| !provider.cloud && is_candidate(&provider.id))
            .find_map(|provider| provider.find(name))
    }
}
