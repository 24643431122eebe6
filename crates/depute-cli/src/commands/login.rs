//! `login` and `logout`.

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

struct Prompt {
    no_open: bool,
}

impl SignInPrompt for Prompt {
    fn secret(&self, what: &str) -> io::Result<String> {
        match io::stdin().is_terminal() {
            true => rpassword::prompt_password(format!("{what} (it won't be shown): ")),
            false => io::read_to_string(io::stdin().take(64 * 1024)),
        }
    }

    fn visit(&self, url: &str) {
        visit(url, self.no_open);
    }
}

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
    running::block_on(host.log_in(provider, &Prompt { no_open }))??;
    let text = format!(
        "Stored the credential for {provider} in {}.",
        host.environment().credentials().path()
    );
    announce(cli, &host, provider, &text, true)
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
        _ => format!("Removed the credential for {provider}."),
    };
    announce(cli, &host, provider, &text, false)
}

fn announce(cli: &Cli, host: &Host, provider: &str, text: &str, stored: bool) -> Result<Exit> {
    let mut variables = host
        .catalog()
        .provider(provider)
        .into_iter()
        .flat_map(|it| it.key_env.iter().chain(&it.bearer_env));
    let command = host
        .settings()
        .providers
        .get(provider)
        .and_then(|it| it.api_key_command.as_ref());
    let variable = variables.find(|variable| host.environment().get(variable).is_some());
    if let Some(variable) = command
        .map(|_| "`api_key_command`")
        .or(variable.map(String::as_str))
    {
        terminal::warning(&format!(
            "{variable} is set, and is used whatever is stored"
        ));
    }
    terminal::answer(
        cli,
        &json!({"provider": provider, "stored": stored}),
        &inline(text),
    );
    Ok(Exit::Done)
}
