//! Gets a key from a program. Its command line and all that it prints may be secret, so no error holds them.

use std::{process::Stdio, sync::Arc, time::Duration};

use depute_providers::Credential;
use tokio::{
    io::AsyncReadExt,
    process::Command,
    time::{sleep, timeout},
};

use crate::Environment;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const LINGER: Duration = Duration::from_millis(200);
const MAX_KEY_BYTES: u64 = 64 * 1024;
/// What a shell exits with when it doesn't find the program.
const NOT_FOUND: i32 = 127;

/// `shown` is for a command that is Depute's own, and so no secret.
pub(crate) fn credential(environment: &Environment, line: &str, shown: Option<&str>) -> Credential {
    let name = shown.map_or_else(
        || "its `api_key_command`".to_owned(),
        |line| format!("`{line}`"),
    );
    let parts = Arc::new((environment.clone(), line.to_owned(), name));
    Credential::fetched(move || {
        let parts = parts.clone();
        async move {
            let (environment, line, name) = &*parts;
            let late = format!("took more than {} s", TIME_LIMIT.as_secs());
            let key = timeout(TIME_LIMIT, run(environment, line))
                .await
                .unwrap_or(Err(late));
            key.map_err(|cause| format!("{name} {cause}; run it in a terminal to see why"))
        }
    })
}

/// It runs in the home folder, so that nothing in a project can stand in for its program or its settings.
async fn run(environment: &Environment, line: &str) -> Result<String, String> {
    let cannot = |error: std::io::Error| format!("can't be run ({error})");
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", line])
        .current_dir(environment.home())
        .env_clear()
        .envs(&environment.variables);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let (mut child, mut printed) = (command.spawn().map_err(cannot)?, Vec::new());
    let mut stdout = child
        .stdout
        .take()
        .ok_or("can't be read")?
        .take(MAX_KEY_BYTES + 1);
    // A helper that it leaves running, such as an agent for passwords, may keep the pipe open.
    let has_exited = async {
        let _ = child.wait().await;
        sleep(LINGER).await;
    };
    tokio::select! {
        biased;
        read = stdout.read_to_end(&mut printed) => drop(read.map_err(cannot)?),
        () = has_exited => {}
    }
    if printed.len() as u64 > MAX_KEY_BYTES {
        return Err("printed more than 64 KiB".into());
    }
    let status = child.wait().await.map_err(cannot)?;
    match String::from_utf8_lossy(&printed)
        .trim_start_matches('\u{feff}')
        .trim()
    {
        _ if status.code() == Some(NOT_FOUND) => {
            Err("names a program that isn't on the PATH".into())
        }
        _ if !status.success() => Err(format!("failed ({status})")),
        "" => Err("printed nothing".into()),
        key if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(key.to_owned()),
        _ => Err("printed more than a key, which is one word of ASCII".into()),
    }
}
