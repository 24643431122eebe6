//! Text that comes from files and from standard input.

use std::{
    fs::File,
    io::{self, Read},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::args::SchemaArg;

/// A file, or standard input for `-`, of at most so many MiB.
pub(crate) fn text(path: &str, mebibytes: u64) -> Result<String> {
    let (name, limit, mut bytes) =
        (if path == "-" { "standard input" } else { path }, mebibytes << 20, Vec::new());
    let source: io::Result<Box<dyn Read>> = if path == "-" {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    source
        .and_then(|source| source.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("{name} can't be read"))?;
    ensure!(bytes.len() as u64 <= limit, "{name} is larger than the limit of {mebibytes} MiB");
    let text = depute::frontmatter::decode(&bytes)
        .map_err(|fault| anyhow!("{name}:{}: {fault}", fault.line().unwrap_or(1)))?;
    Ok(text.into_owned())
}

pub(crate) fn prompt(argument: &str) -> Result<String> {
    if argument == "-" { text("-", 8) } else { Ok(argument.to_owned()) }
}

pub(crate) fn schema(flag: &SchemaArg) -> Result<Option<Value>> {
    let read = |path: &str| {
        serde_json::from_str(&text(path, 1)?).with_context(|| format!("the output schema {path} is not JSON"))
    };
    flag.output_schema.as_ref().map(|path| read(path.as_str())).transpose()
}
