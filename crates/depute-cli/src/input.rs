//! Reads prompts and schemas from files and from standard input.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
};

use anstream::adapter::strip_str;
use anyhow::{Context, Result, anyhow, ensure};
use depute::{
    Project,
    frontmatter::{decode, decode_lossy},
};
use rustix::termios::{QueueSelector, tcflush};
use serde_json::Value;

use crate::{
    args::{InputArg, SchemaArg},
    output::{self, Stream},
    terminal,
};

/// The path that stands for standard input.
pub(crate) const STDIN: &str = "-";
const ESCAPE: char = '\u{1b}';
const MAX_PROMPT_MEBIBYTES: u64 = 8;
const MAX_SCHEMA_MEBIBYTES: u64 = 1;

/// Reads a text file, or standard input for `-`.
pub(crate) fn text(path: &str, max_mebibytes: u64) -> Result<String> {
    let bytes = read_bytes(path, max_mebibytes)?;
    let text = decode(&bytes).map_err(|error| {
        let line = error.line().unwrap_or(1);
        anyhow!("{}:{line}: {error}", display_name(path))
    })?;
    Ok(text.into_owned())
}

/// The prompt that the command line gives: the argument, standard input, or the one followed by the other.
pub(crate) fn prompt(argument: &str, input: &InputArg, project: &Project) -> Result<String> {
    if argument == STDIN {
        return masked_stdin(MAX_PROMPT_MEBIBYTES, project);
    }
    if input.added.is_none() {
        return Ok(argument.to_owned());
    }
    // A diff or a log may hold any bytes, and is worth reading all the same.
    let bytes = read_bytes(STDIN, MAX_PROMPT_MEBIBYTES)?;
    let (piped, _) = decode_lossy(&bytes);
    let piped = masked(&piped.replace('\0', "\u{fffd}"), project);
    ensure!(
        !piped.trim().is_empty(),
        "standard input is empty, so `-` has nothing to add to the prompt"
    );
    Ok(format!("{argument}\n\n{piped}"))
}

/// Reads standard input for a model. It is usually some program's output, so the secrets of `project` are masked in it.
pub(crate) fn masked_stdin(max_mebibytes: u64, project: &Project) -> Result<String> {
    Ok(masked(&text(STDIN, max_mebibytes)?, project))
}

/// A program's `output`, without its colours and without the secrets of `project`.
pub(crate) fn masked(output: &str, project: &Project) -> String {
    project
        .secrets()
        .mask_output(&without_colours(output), project.root())
}

/// Colours would keep a diff, and so its secrets, from being recognised.
///
/// Each line is stripped by itself, or a code that lacks its end would swallow all that follows.
fn without_colours(text: &str) -> String {
    let plain_line = |line: &str| {
        if line.contains(ESCAPE) {
            strip_str(line).to_string()
        } else {
            line.to_owned()
        }
    };
    text.split('\n')
        .map(plain_line)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Warns if data is waiting on standard input, and returns whether it did.
///
/// It reads nothing, since the data may be meant for a later command of a script.
pub(crate) fn warn_if_unused() -> bool {
    let has_data = !io::stdin().is_terminal()
        && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0);
    if has_data {
        terminal::warning(
            "standard input is not used; to add it to the prompt, put `-` after the prompt",
        );
    }
    has_data
}

/// Reads the file that `--output-schema` names, if the flag is given.
pub(crate) fn schema(flag: &SchemaArg) -> Result<Option<Value>> {
    let Some(path) = &flag.output_schema else {
        return Ok(None);
    };
    let json = text(path.as_str(), MAX_SCHEMA_MEBIBYTES)?;
    let schema = serde_json::from_str(&json)
        .with_context(|| format!("the output schema {path} is not JSON"))?;
    Ok(Some(schema))
}

fn read_bytes(path: &str, max_mebibytes: u64) -> Result<Vec<u8>> {
    let name = display_name(path);
    let max_bytes = max_mebibytes << 20;
    let mut bytes = Vec::new();
    open(path)
        .and_then(|source| source.take(max_bytes + 1).read_to_end(&mut bytes))
        .with_context(|| format!("{name} can't be read"))?;
    ensure!(
        bytes.len() as u64 <= max_bytes,
        "{name} is larger than the limit of {max_mebibytes} MiB"
    );
    Ok(bytes)
}

fn open(path: &str) -> io::Result<Box<dyn Read>> {
    if path == STDIN {
        Ok(Box::new(io::stdin()))
    } else {
        Ok(Box::new(File::open(path)?))
    }
}

fn display_name(path: &str) -> &str {
    if path == STDIN {
        "standard input"
    } else {
        path
    }
}

/// Shows `question`, and reads one line from the terminal. It is `None` once the input has ended.
pub(crate) fn ask_line(question: &str) -> Option<String> {
    output::flush();
    // What was typed before the question was shown is no answer to it.
    let _ = tcflush(std::io::stdin(), QueueSelector::IFlush);
    Stream::Err.send(question.into());
    output::flush();
    let line = std::io::stdin().lines().next()?.ok()?;
    Some(line.trim().to_owned())
}
