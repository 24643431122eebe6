//! `depute login` and `depute logout`.

use std::io::{self, IsTerminal, Read};

use anyhow::Result;
use depute::{
    Host,
    host::{SignInPrompt, SignedOut},
};
use serde_json::json;

use crate::{
    Exit,
    args::Cli,
    browser, running,
    terminal::{self, inline},
};

const MAX_SECRET_BYTES: u64 = 64 * 1024;

struct TerminalPrompt {
    no_open: bool,
}

impl SignInPrompt for TerminalPrompt {
    fn secret(&self, what: &str) -> io::Result<String> {
        if io::stdin().is_terminal() {
            rpassword::prompt_password(format!("{what} (it won't be shown): "))
        } else {
            io::read_to_string(io::stdin().take(MAX_SECRET_BYTES))
        }
    }

    fn visit(&self, url: &str) {
        visit(url, self.no_open);
    }
}

/// Prints the address of a sign-in page, and opens it unless `no_open` is set.
pub(super) fn visit(url: &str, no_open: bool) {
    terminal::status(&format!(
        "To sign in, open this in a browser on this machine:\n{}\n",
        inline(url)
    ));
    if !no_open {
        browser::open(url);
    }
}

pub(crate) fn login(cli: &Cli, provider: &str, no_open: bool) -> Result<Exit> {
    let host = Host::from_env()?;
    running::block_on(host.sign_in(provider, &TerminalPrompt { no_open }))??;
    let text = format!(
        "Stored the credential for {provider} in {}.",
        host.environment().credentials().path()
    );
    warn_if_overridden(&host, provider);
    let json = json!({"provider": provider, "stored": true});
    terminal::answer(cli, &json, &inline(text));
    Ok(Exit::Done)
}

pub(crate) fn logout(cli: &Cli, provider: &str) -> Result<Exit> {
    let host = Host::from_env()?;
    let outcome = running::block_on(host.sign_out(provider))??;
    if let SignedOut::NotRevoked(cause) = &outcome {
        terminal::warning(&format!(
            "the sign-in could not be revoked ({cause}); to end it, remove Depute in the account's settings"
        ));
    }
    let text = match outcome {
        SignedOut::NothingStored => format!("No credential for {provider} was stored."),
        SignedOut::Removed | SignedOut::NotRevoked(_) => {
            format!("Removed the credential for {provider}.")
        }
    };
    warn_if_overridden(&host, provider);
    let json = json!({"provider": provider, "stored": false});
    terminal::answer(cli, &json, &inline(text));
    Ok(Exit::Done)
}

fn warn_if_overridden(host: &Host, provider: &str) {
    if let Some(source) = overriding_key_source(host, provider) {
        terminal::warning(&format!("{source} is set, and is used whatever is stored"));
    }
}

/// The setting or variable that outranks a provider's stored credential, if one is set.
fn overriding_key_source<'a>(host: &'a Host, provider: &str) -> Option<&'a str> {
    let overrides = host.settings().providers.get(provider);
    if overrides.is_some_and(|overrides| overrides.api_key_command.is_some()) {
        return Some("`api_key_command`");
    }
    let provider = host.catalog().provider(provider)?;
    let variables = provider.key_env.iter().chain(&provider.bearer_env);
    variables
        .map(String::as_str)
        .find(|variable| host.environment().get(variable).is_some())
}
