//! The contents of `settings.toml`.

use std::{collections::BTreeMap, num::NonZeroU32};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{CallPattern, Limits, Price, ThinkingLevel, Wire};
use serde::Deserialize;

use crate::{Secret, ServerSettings, SettingsError, file};

/// The user's settings. Paths are as written, so one may start with `~/`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The session model, as `provider/id`.
    pub model: Option<String>,
    /// Whether commands run without asking.
    pub auto_approve: bool,
    /// Whether what was written for other tools is loaded: agents, skills, commands, instructions, hooks and rules.
    pub import: bool,
    /// A folder of bundled skills, in place of Depute's own.
    pub bundled_skills: Option<Utf8PathBuf>,
    /// Defaults for sub-agents.
    pub subagents: SubagentSettings,
    /// Bounds on every run.
    pub limits: Limits,
    /// Maps a model's name, as an agent or a flag writes it, to the model to use.
    pub aliases: BTreeMap<String, String>,
    /// Which calls run, are asked for or are refused.
    pub permissions: PermissionSettings,
    /// Further rules for single projects, by each project's real path.
    pub projects: BTreeMap<Utf8PathBuf, PermissionSettings>,
    /// What commands may reach.
    pub sandbox: SandboxSettings,
    /// How hooks are run.
    pub hooks: HookSettings,
    /// MCP servers, by their names.
    pub mcp: BTreeMap<String, ServerSettings>,
    /// New endpoints, and overrides for built-in providers.
    pub providers: BTreeMap<String, ProviderSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: None,
            auto_approve: false,
            import: true,
            bundled_skills: None,
            subagents: SubagentSettings::default(),
            limits: Limits::default(),
            aliases: BTreeMap::new(),
            permissions: PermissionSettings::default(),
            projects: BTreeMap::new(),
            sandbox: SandboxSettings::default(),
            hooks: HookSettings::default(),
            mcp: BTreeMap::new(),
            providers: BTreeMap::new(),
        }
    }
}

/// `[subagents]`: what an agent gets where its file is silent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubagentSettings {
    /// The default model.
    pub model: Option<String>,
    /// The default thinking level: `off`, `minimal`, `low`, `medium`, `high` or `xhigh`.
    pub thinking_level: Option<ThinkingLevel>,
}

/// `[permissions]`: `deny` beats `ask`, which beats `allow`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PermissionSettings {
    /// The calls that need no approval.
    pub allow: Vec<CallPattern>,
    /// The calls that only a person can approve.
    pub ask: Vec<CallPattern>,
    /// The calls that are refused.
    pub deny: Vec<CallPattern>,
}

/// `[hooks]`: how hooks are run.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookSettings {
    /// Whether the user's own hooks are confined. A project's always are.
    pub confine: bool,
}

impl Default for HookSettings {
    fn default() -> Self {
        Self { confine: true }
    }
}

/// A means of confining commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxBackend {
    /// The program `bwrap`.
    Bubblewrap,
    /// Linux's own rules.
    Landlock,
    /// The rules of macOS.
    Seatbelt,
}

/// `[sandbox]`: what a command may reach.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Further paths to read.
    pub read: Vec<Utf8PathBuf>,
    /// Further paths to write, and Unix sockets to use.
    pub write: Vec<Utf8PathBuf>,
    /// Whether commands may use the machine's network, and the web tools need no approval.
    pub network: bool,
    /// Whether commands may open pseudo-terminals where that opens the user's other terminals too.
    pub terminals: bool,
    /// The only back end to use: `bubblewrap`, `landlock` or `seatbelt`.
    pub backend: Option<SandboxBackend>,
    /// Whether commands are kept from changing control files, such as hooks and agents.
    pub protect: bool,
    /// The variables that commands don't get, where `*` is any text.
    pub hide_env: Vec<String>,
    /// The variables that commands get although they hold secrets, where `*` is any text.
    pub pass_env: Vec<String>,
    /// Whether secrets are masked in what leaves for a model or the record.
    pub mask_secrets: bool,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            read: Vec::new(),
            write: Vec::new(),
            network: false,
            terminals: false,
            backend: None,
            protect: true,
            hide_env: Vec::new(),
            pass_env: Vec::new(),
            mask_secrets: true,
        }
    }
}

/// `[providers.NAME]`: a new endpoint, or overrides for a built-in provider.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    /// Its address, in the form that the wire's official SDK takes. A new provider needs one.
    pub base_url: Option<String>,
    /// Under a cloud's name: `false` replaces that cloud with an endpoint of the user's own, and `true` keeps it.
    pub cloud: Option<bool>,
    /// Its protocol: `messages`, `responses`, `chat` or `gemini`. A new provider's default is `chat`.
    pub wire: Option<Wire>,
    /// The variable that holds its key. A new provider without one, and without a `depute login`, gets no key.
    pub api_key_env: Option<String>,
    /// A shell command that prints its key. It outranks the environment and `depute login`.
    pub api_key_command: Option<Secret>,
    /// Further headers for its requests. They replace Depute's own of the same name.
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    /// The address of its sign-in service.
    pub sign_in_url: Option<String>,
    /// The loopback port to which a browser comes back after signing in. The default is 1455, and 0 takes a free one.
    pub callback_port: Option<u16>,
    /// Its models' window in tokens, unless a local server has less. An unknown model's is taken as 128,000.
    pub context_window: Option<NonZeroU32>,
    /// Its models' price in US dollars for a million tokens, such as `{ input = 1, output = 5, cache_read = 0.1 }`.
    pub price: Option<Price>,
}

impl Settings {
    /// Reads a settings file. A missing one gives the defaults.
    pub fn load(path: &Utf8Path) -> Result<Self, SettingsError> {
        Self::parse(&file::read(path)?, path)
    }

    /// Reads a settings file's text; `path` is for messages.
    pub fn parse(text: &str, path: &Utf8Path) -> Result<Self, SettingsError> {
        toml_edit::de::from_str(text).map_err(|error| SettingsError::from_toml(path, text, &error))
    }
}
