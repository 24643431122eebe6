use camino::Utf8PathBuf;

/// Why a host or a project could not be set up.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    /// The home folder isn't known.
    #[error("the home folder isn't known; set HOME to an absolute path in UTF-8")]
    NoHome,
    /// The settings can't be read.
    #[error(transparent)]
    Settings(#[from] depute_settings::SettingsError),
    /// A setting, a variable or a flag has a value that can't be used. This holds its name, then the cause and the fix.
    #[error("{0}: {1}")]
    BadValue(String, String),
    /// The provider isn't known.
    #[error(transparent)]
    Provider(#[from] depute_catalog::UnknownProvider),
    /// A sign-in failed.
    #[error(transparent)]
    SignIn(#[from] depute_providers::SignInError),
    /// The project's folder can't be used.
    #[error("the project `{0}` can't be opened: {1}")]
    Project(Utf8PathBuf, std::io::Error),
    /// No project was named, and this folder is too wide to be one by chance.
    #[error("{0} is a project only when named; change to a project's folder")]
    NotAProject(Utf8PathBuf),
}
