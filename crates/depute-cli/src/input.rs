//! Text that comes from files and from standard input.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::{
    args::{InputArg, SchemaArg},
    terminal,
};

const MAX_PROMPT_MEBIBYTES: u64 = 8;

fn name(path: &str) -> &str {
    if path == "-" { "standard input" } else { path }
}

fn bytes(path: &str, mebibytes: u64) -> Result<Vec<u8>> {
    let (name, limit, mut bytes) = (name(path), mebibytes << 20, Vec::new());
    let source: io::Result<Box<dyn Read>> = if path == "-" {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    source
        .and_then(|source| source.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("{name} can't be read"))?;
    ensure!(
        bytes.len() as u64 <= limit,
        "{name} is larger than the limit of {mebibytes} MiB"
    );
    Ok(bytes)
}

/// A file, or standard input for `-`, of at most so many MiB.
pub(crate) fn text(path: &str, mebibytes: u64) -> Result<String> {
    let bytes = bytes(path, mebibytes)?;
    let text = depute::frontmatter::decode(&bytes)
        .map_err(|fault| anyhow!("{}:{}: {fault}", name(path), fault.line().unwrap_or(1)))?;
    Ok(text.into_owned())
}

pub(crate) fn prompt(argument: &str, input: &InputArg) -> Result<String> {
    match (argument, input.added) {
        ("-", _) => text("-", MAX_PROMPT_MEBIBYTES),
        (_, None) => Ok(argument.to_owned()),
        _ => {
            // A diff or a log may hold any bytes, and is worth reading all the same.
            let bytes = bytes("-", MAX_PROMPT_MEBIBYTES)?;
            let added = depute::frontmatter::decode_lossy(&bytes)
                .0
                .replace('\0', "\u{fffd}");
            ensure!(
                !added.trim().is_empty(),
                "standard input is empty, so `-` has nothing to add to the prompt"
            );
            Ok(format!("{argument}\n\n{added}"))
        }
    }
}

/// Says whether it warned. It takes nothing from the input, which may be meant for a later command of a script.
pub(crate) fn warn_if_unused() -> bool {
    let is_waiting = !io::stdin().is_terminal()
        && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0);
    if is_waiting {
        terminal::warning(
            "standard input is not used; to add it to the prompt, put `-` after the prompt",
        );
    }
    is_waiting
}

pub(crate) fn schema(flag: &SchemaArg) -> Result<Option<Value>> {
    let read = |path: &str| {
        serde_json::from_str(&text(path, 1)?)
            .with_context(|| format!("the output schema {path} is not JSON"))
    };
    flag.output_schema
        .as_ref()
        .map(|path| read(path.as_str()))
        .transpose()
}
