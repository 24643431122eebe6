//! What a project would run or allow, and the digest by which the user's answer to that is remembered.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::File,
    io::{self, Read},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_settings::TrustAnswer;
use depute_text::hex;
use depute_tools::HookFiles;
use depute_types::{Hook, Permission};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

/// A hook's program may be a large binary. Beyond this much of it, only its size counts.
const MAX_HASHED_BYTES: u64 = 256 << 20;

/// Whether the user trusts a project's hooks and `allow` rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TrustState {
    /// The project has neither.
    NotNeeded,
    /// The user has never been asked.
    Unasked,
    /// The user has answered, and something has changed since.
    Changed,
    /// The user has said no to them as they are.
    Declined,
    /// The user has said yes to them as they are.
    Trusted,
}

/// All that a project may do only with the user's trust. Its JSON is what `depute trust --json` prints.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ProjectGrants {
    /// The user's answer.
    pub state: TrustState,
    /// The project's hooks, with those of its agents and skills, and of the plugins that it enables.
    pub hooks: Vec<Hook>,
    /// The files that those hooks are made of.
    pub scripts: BTreeSet<Utf8PathBuf>,
    /// The project's `allow` rules.
    pub rules: Vec<Permission>,
    /// Covers all of these, with the content of each script.
    #[serde(skip)]
    pub(super) digest: String,
}

impl ProjectGrants {
    pub(super) fn new(
        hooks: Vec<Hook>,
        rules: Vec<Permission>,
        answer: Option<TrustAnswer>,
        project: &Utf8Path,
        environment: &[(OsString, OsString)],
    ) -> Self {
        let files = hooks
            .iter()
            .map(|hook| HookFiles::of(hook, project, environment));
        let mut scripts: BTreeSet<_> = files.flat_map(|files| files.all()).collect();
        let contents: Vec<_> = scripts
            .iter()
            .map(|script| digest_of_file(script).ok())
            .collect();
        let digest = hex(&Sha256::digest(
            json!([hooks, rules, scripts, contents]).to_string(),
        ));

        // A file that is missing counts in the digest, since its arrival is a change. It is nothing to show.
        scripts.retain(|script| script.exists());

        let state = match answer {
            _ if rules.is_empty() && !hooks.iter().any(Hook::is_supported) => TrustState::NotNeeded,
            None => TrustState::Unasked,
            Some(answer) if answer.digest != digest => TrustState::Changed,
            Some(answer) if answer.trusted => TrustState::Trusted,
            Some(_) => TrustState::Declined,
        };
        Self {
            state,
            hooks,
            scripts,
            rules,
            digest,
        }
    }

    /// Names exactly these hooks, scripts and rules. A front end can tell by it that they are still what it has shown.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Whether there is something that the user has yet to answer.
    pub fn awaits_answer(&self) -> bool {
        matches!(self.state, TrustState::Unasked | TrustState::Changed)
    }
}

fn digest_of_file(path: &Utf8Path) -> io::Result<(u64, String)> {
    let metadata = path.metadata()?;
    // Opening a pipe would wait for ever.
    if !metadata.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_HASHED_BYTES)
        .read_to_end(&mut bytes)?;
    Ok((metadata.len(), hex(&Sha256::digest(bytes))))
}
