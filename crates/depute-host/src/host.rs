use std::{ffi::OsStr, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_catalog::Catalog;
use depute_policy::Policy;
use depute_providers::Providers;
use depute_registry::{Folders, Registry};
use depute_settings::{PermissionSettings, Settings};
use depute_tools::Workspace;
use depute_types::{ModelRef, Tool, ToolSpec};

use crate::{Environment, HostError, bundled, credentials, endpoints};

/// One user's Depute: the settings, and the providers that all projects share. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Host {
    pub(crate) environment: Arc<Environment>,
    pub(crate) settings: Arc<Settings>,
    /// The rules that the settings file held when it began, against which later changes are found.
    pub(crate) rules_at_first: Arc<PermissionSettings>,
    pub(crate) policy: Policy,
    pub(crate) providers: Arc<Providers>,
    pub(crate) bundled_skills: Utf8PathBuf,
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

    /// The same, with a session model that outranks the environment's and the settings'. It may be an
    /// alias or a loose name.
    pub fn with_session_model(
        environment: Environment,
        settings: Settings,
        model: Option<&str>,
    ) -> Result<Self, HostError> {
        let bundled = Catalog::bundled();
        let catalog = endpoints::configure(bundled.clone(), &environment, &settings)?;
        let mut policy = Policy::new(catalog.clone());
        policy.model.clone_from(&settings.subagents.model);
        policy.thinking_level = settings.subagents.thinking_level;
        policy.aliases.clone_from(&settings.aliases);
        let mut host = Self {
            providers: Arc::new(credentials::providers(&environment, &settings, &catalog)?),
            key_variables: endpoints::key_variables([&bundled, &catalog]).into(),
            bundled_skills: match &settings.bundled_skills {
                Some(folder) => environment.expand("bundled_skills", folder)?,
                None => bundled::folder(&environment),
            },
            session_model: None,
            rules_at_first: Arc::new(
                Settings::load(&environment.settings_file())
                    .unwrap_or_default()
                    .permissions,
            ),
            environment: Arc::new(environment),
            settings: Arc::new(settings),
            policy,
        };
        host.check_default_model()?;
        host.session_model = host.choose_session_model(model)?;
        Ok(host)
    }

    /// A warning, if the settings take the bundled skills from a folder that isn't there.
    #[doc(hidden)]
    pub fn missing_skills(&self) -> Option<String> {
        let folder = &self.bundled_skills;
        (self.settings.bundled_skills.is_some() && !folder.is_dir()).then(|| {
            format!(
                "there are no bundled skills, since {folder} is no folder; mend `bundled_skills`, or unset it"
            )
        })
    }

    /// The providers' keys that its environment holds.
    #[doc(hidden)]
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.key_variables
            .iter()
            .filter_map(|name| self.environment.get(name))
    }

    /// The main agent's model, if anything names one or any provider has credentials.
    pub fn session_model(&self) -> Option<&ModelRef> {
        self.session_model.as_ref()
    }

    /// What decides its agents' models: the policy, and the session model.
    #[doc(hidden)]
    pub fn model_policy(&self) -> (&Policy, Option<&ModelRef>) {
        (&self.policy, self.session_model())
    }

    /// Its environment.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Its settings.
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

    /// Why this model can't be called, as without a key. Nothing is sent.
    #[doc(hidden)]
    pub fn fault_of(&self, model: &ModelRef) -> Option<String> {
        match self.catalog().spec(model) {
            Ok(spec) => depute_types::ModelSource::open(&*self.providers, &spec)
                .err()
                .map(|it| it.to_string()),
            Err(unknown) => Some(unknown.to_string()),
        }
    }

    /// The agents that serve every project.
    pub fn global_registry(&self) -> Registry {
        self.registry(Folders::global(self.environment.home()))
    }

    pub(crate) fn registry(&self, folders: Folders) -> Registry {
        Registry::new(
            folders
                .import(self.settings.import)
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
        let mut candidates = start
            .ancestors()
            .take_while(|folder| *folder != home && *folder != "/")
            .peekable();
        let current = *candidates
            .peek()
            .ok_or_else(|| HostError::NotAProject(start.clone()))?;
        let marked = candidates.find(|folder| {
            [".bricks", ".git"]
                .iter()
                .any(|mark| folder.join(mark).exists())
        });
        Ok(marked.unwrap_or(current).to_owned())
    }

    pub(crate) fn is_provider_key(&self, name: &OsStr, value: &OsStr) -> bool {
        // A local server's key may be a word such as `none`, which proves nothing.
        let holds_it = |variable: &str| {
            self.environment
                .get(variable)
                .is_some_and(|key| key.len() >= 12 && value.to_string_lossy().contains(key))
        };
        self.key_variables
            .iter()
            .any(|variable| name == variable.as_str() || holds_it(variable))
    }

    /// What the tools are that a project would have: the built-in ones, and one for each server. None is started.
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

    fn check_default_model(&self) -> Result<(), HostError> {
        let written = self
            .settings
            .subagents
            .model
            .as_deref()
            .map(|written| self.policy.unalias(written));
        match written
            .and_then(|written| written.parse::<ModelRef>().ok())
            .map(|model| self.catalog().spec(&model))
        {
            Some(Err(error)) => Err(self.environment.bad_setting("subagents.model", error)),
            _ => Ok(()),
        }
    }

    fn choose_session_model(&self, flag: Option<&str>) -> Result<Option<ModelRef>, HostError> {
        for (source, written) in [
            ("the session model", flag),
            ("DEPUTE_MODEL", self.environment.get("DEPUTE_MODEL")),
        ] {
            if let Some(written) = written {
                return self
                    .resolve(written)
                    .map(Some)
                    .map_err(|cause| HostError::BadValue(source.into(), cause));
            }
        }
        if let Some(written) = &self.settings.model {
            return self
                .resolve(written)
                .map(Some)
                .map_err(|cause| self.environment.bad_setting("model", cause));
        }
        let providers = self.catalog().providers().iter();
        Ok(providers
            .filter(|provider| self.has_credentials(&provider.id))
            .find_map(|provider| provider.session_model()))
    }

    /// A loose name is matched among the providers that have credentials, but never in a cloud.
    pub(crate) fn resolve(&self, written: &str) -> Result<ModelRef, String> {
        let written = self.policy.unalias(written);
        let model = written.parse::<ModelRef>().or_else(|error| {
            let providers = self.catalog().providers().iter();
            let usable =
                providers.filter(|provider| !provider.cloud && self.has_credentials(&provider.id));
            usable
                .filter_map(|provider| provider.find(written))
                .next()
                .ok_or_else(|| error.to_string())
        })?;
        self.catalog()
            .require(model.provider())
            .map_err(|error| error.to_string())?;
        Ok(model)
    }
}
