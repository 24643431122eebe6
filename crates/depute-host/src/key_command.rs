//! Gets a key from a program. Its command line and all that it prints may be secret, so no error holds them.

use std::{
    io,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use depute_providers::Credential;
use depute_settings::Secret;
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
    time::{sleep, timeout},
};

use crate::Environment;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long output is still read after the command has exited.
const GRACE_PERIOD: Duration = Duration::from_millis(200);
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;
/// What a shell exits with when it doesn't find the program.
const EXIT_NOT_FOUND: i32 = 127;

/// Why a command gave no key. Each message follows the command's name in a sentence.
#[derive(Debug, thiserror::Error)]
enum KeyCommandError {
    #[error("can't be run ({0})")]
    Io(#[from] io::Error),
    #[error("can't be read")]
    NoOutputPipe,
    #[error("took more than {} s", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("names a program that isn't on the PATH")]
    ProgramNotFound,
    #[error("failed ({0})")]
    Failed(ExitStatus),
    #[error("printed more than {} KiB", MAX_OUTPUT_BYTES / 1024)]
    TooMuchOutput,
    #[error("printed nothing")]
    NoOutput,
    #[error("printed more than a key, which is one word of ASCII")]
    NotAKey,
}

/// A shell command that prints a provider's key.
pub(crate) struct KeyCommand {
    environment: Environment,
    script: String,
    /// What errors call the command.
    name: String,
}

impl KeyCommand {
    /// The user's `api_key_command`, which errors never quote.
    pub(crate) fn from_settings(environment: &Environment, script: &Secret) -> Self {
        Self {
            environment: environment.clone(),
            script: script.expose().to_owned(),
            name: "its `api_key_command`".to_owned(),
        }
    }

    /// A command from the catalogue, which is no secret.
    pub(crate) fn built_in(environment: &Environment, script: &str) -> Self {
        Self {
            environment: environment.clone(),
            script: script.to_owned(),
            name: format!("`{script}`"),
        }
    }

    /// A credential that runs the command when a key is needed.
    pub(crate) fn into_credential(self) -> Credential {
        let command = Arc::new(self);
        Credential::fetched(move || {
            let command = command.clone();
            async move {
                let key = timeout(TIME_LIMIT, command.run()).await;
                key.unwrap_or(Err(KeyCommandError::TimedOut))
                    .map_err(|error| {
                        format!("{} {error}; run it in a terminal to see why", command.name)
                    })
            }
        })
    }

    async fn run(&self) -> Result<String, KeyCommandError> {
        let mut child = Command::new("/bin/sh")
            .args(["-c", &self.script])
            // In the home folder, nothing of a project can stand in for the program or its settings.
            .current_dir(self.environment.home())
            .env_clear()
            .envs(&self.environment.variables)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let output = read_output(&mut child).await?;
        let status = child.wait().await?;
        if status.code() == Some(EXIT_NOT_FOUND) {
            return Err(KeyCommandError::ProgramNotFound);
        }
        if !status.success() {
            return Err(KeyCommandError::Failed(status));
        }
        parse_key(&String::from_utf8_lossy(&output))
    }
}

/// Reads a child's output until that ends, or until shortly after the child exits.
async fn read_output(child: &mut Child) -> Result<Vec<u8>, KeyCommandError> {
    let stdout = child.stdout.take().ok_or(KeyCommandError::NoOutputPipe)?;
    let mut stdout = stdout.take(MAX_OUTPUT_BYTES + 1);
    let mut output = Vec::new();
    // A process that the command leaves running, such as a password agent, may keep the pipe open.
    let exited = async {
        let _ = child.wait().await;
        sleep(GRACE_PERIOD).await;
    };
    tokio::select! {
        biased;
        result = stdout.read_to_end(&mut output) => {
            result?;
        }
        () = exited => {}
    }
    if output.len() as u64 > MAX_OUTPUT_BYTES {
        return Err(KeyCommandError::TooMuchOutput);
    }
    Ok(output)
}

fn parse_key(output: &str) -> Result<String, KeyCommandError> {
    let key = output.trim_start_matches('\u{feff}').trim();
    if key.is_empty() {
        return Err(KeyCommandError::NoOutput);
    }
    if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(KeyCommandError::NotAKey);
    }
    Ok(key.to_owned())
}
