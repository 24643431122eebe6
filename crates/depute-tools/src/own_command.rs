//! Runs a command that the user typed themselves.

use std::{ffi::OsString, process::Command, time::Duration};

use camino::Utf8Path;
use depute_types::{Cancel, ResultBounds};

use crate::{
    output::HeadAndTail,
    plain_output::PlainStream,
    shell::{Ending, Shell, Streams, describe_failure},
    unattended,
};

/// Runs a `script` of the user's own in `folder`, with these variables and without confinement, until it ends or `cancel`
/// fires. `show` gets its output as that comes. This returns the output's head and tail, and how the script failed if it did.
pub async fn run_own_command(
    script: &str,
    folder: &Utf8Path,
    variables: impl IntoIterator<Item = (OsString, OsString)>,
    cancel: &Cancel,
    mut show: impl FnMut(&str),
) -> (String, Option<String>) {
    let mut command = Command::new("bash");
    command
        .args(["-c", script])
        .current_dir(folder)
        .env_clear()
        .envs(variables);
    unattended::prepare(&mut command);

    let mut output = HeadAndTail::new(ResultBounds::MAX_BYTES / 2);
    let mut write = |bytes: &[u8]| {
        output.push(bytes);
        show(&String::from_utf8_lossy(bytes));
    };
    let mut stream = PlainStream::default();
    let ending = match Shell::start(command, Streams::Merged) {
        Ok(shell) => {
            let on_output = |bytes: &[u8]| stream.push(bytes, &mut write);
            shell.finish(Duration::MAX, cancel, on_output).await
        }
        Err(error) => Err(error),
    };
    stream.finish(write);
    let failure = match ending {
        Ok(Ending::Cancelled) => Some("stopped".into()),
        ending => describe_failure(ending, u64::MAX),
    };
    (output.into_text(), failure)
}
