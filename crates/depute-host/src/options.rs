//! The options that belong to a run, and not to the user's settings.

use camino::Utf8PathBuf;
use depute_settings::PermissionSettings;
use depute_types::Isolate;

/// What a person has chosen for the runs that they are about to start, usually with flags.
///
/// No settings file holds these. Give them to [`Host::with_options`](crate::Host::with_options), and they bind
/// every run in that host's projects, whether it is new or resumed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunOptions {
    /// Takes every tool that writes or executes from every agent. It stays with a run when that is resumed.
    pub read_only: bool,
    /// Runs commands without asking, even if the settings don't say so.
    pub auto_approve: bool,
    /// Lets commands and the web tools use the network, even if the settings don't say so.
    pub allow_network: bool,
    /// Runs commands without confinement.
    pub full_access: bool,
    /// Folders beside the project that the file tools and commands may work in, with the same rules, record and undo.
    pub added_folders: Vec<Utf8PathBuf>,
    /// How far each sub-agent that can write is isolated, at least.
    pub isolate: Isolate,
    /// A command that must pass before an answer counts. It stays with a run when that is resumed.
    pub verify: Option<String>,
    /// Rules in addition to those of the settings. The denials stay with a run when that is resumed.
    pub rules: PermissionSettings,
}
