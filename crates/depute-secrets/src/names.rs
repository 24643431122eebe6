//! What a name says about its value.

/// A name with one of these as a word marks its value as secret.
const MARKS: &[&str] = &[
    "KEY",
    "KEYS",
    "PAT",
    "AUTHORIZATION",
    "COOKIE",
    "CREDENTIAL",
    "CREDENTIALS",
    "CREDS",
    "DSN",
    "JWT",
    "SALT",
];
/// So does a word that ends in one of these, as `PGPASSWORD` does.
const ENDINGS: &[&str] = &[
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASS",
    "PASSWD",
    "PASSPHRASE",
    "APIKEY",
    "ACCESSKEY",
    "ACCOUNTKEY",
    "PRIVATEKEY",
    "MNEMONIC",
    "HMAC",
    "SECRETKEY",
];
/// And so does a name that ends in one of these.
const LAST: &[&str] = &["_PWD", "_PW", "_AUTH", "_WEBHOOK", "_WEBHOOK_URL"];
/// And one that starts with one of these, which unlocks a password manager.
const VAULT_SESSIONS: &[&str] = &["BW_SESSION", "OP_SESSION"];
/// A name whose last word is one of these holds where a secret is, or something about it.
const ABOUT_ONE: &[&str] = &[
    "FILE",
    "PATH",
    "DIR",
    "SOCK",
    "URL",
    "URI",
    "ENDPOINT",
    "HOST",
    "DOMAIN",
    "NAME",
    "TYPE",
    "USER",
    "USERNAME",
    "ENABLED",
    "METHOD",
    "MODE",
    "PROVIDER",
    "ISSUER",
    "ALGORITHM",
    "LIMIT",
    "LENGTH",
    "TTL",
    "EXPIRY",
    "PREFIX",
    "HELPER",
    "HEADER",
    "AUDIENCE",
    "FIELD",
    "SCOPE",
];
/// A name whose last word is one of these holds something that looks random and is no secret.
const IDENTIFIERS: &[&str] = &[
    "ID", "SHA", "HASH", "COMMIT", "DIGEST", "CHECKSUM", "VERSION", "IMAGE", "TAG", "BUCKET",
];

/// In upper case. A capital after a small letter starts a word too.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (letter, previous) in name.chars().zip(" ".chars().chain(name.chars())) {
        spaced
            .extend((letter.is_ascii_uppercase() && previous.is_ascii_lowercase()).then_some('_'));
        spaced.push(letter.to_ascii_uppercase());
    }
    spaced.split(['_', '-', '.']).map(str::to_owned).collect()
}

fn is_strong_mark(word: &str) -> bool {
    ENDINGS.iter().any(|ending| word.ends_with(ending))
        && !["BYPASS", "COMPASS", "ASKPASS"].contains(&word)
}

/// Whether it says so only by a word that other things have too, as `SORT_KEY` does.
pub(crate) fn marks_weakly(name: &str) -> bool {
    !words(name)
        .iter()
        .any(|word| is_strong_mark(word) || word == "PWD")
}

fn ends_in(words: &[String], endings: &[&str]) -> bool {
    words
        .last()
        .is_some_and(|last| endings.contains(&last.as_str()))
}

pub(crate) fn marks_a_secret(name: &str) -> bool {
    let words = words(name);
    let is_mark = |word: &String| MARKS.contains(&word.as_str()) || is_strong_mark(word);
    // `GIT_CONFIG_KEY_0` holds the name of a setting.
    let is_about_one =
        ends_in(&words, ABOUT_ONE) || is_public(&words) || name.starts_with("GIT_CONFIG_KEY_");
    (words.iter().any(is_mark) && !is_about_one)
        || VAULT_SESSIONS.iter().any(|start| name.starts_with(start))
        || LAST.iter().any(|last| words.join("_").ends_with(last))
}

/// Whether its value is harmless even if it looks random.
pub(crate) fn marks_no_secret(name: &str) -> bool {
    let words = words(name);
    ends_in(&words, IDENTIFIERS) || is_public(&words)
}

fn is_public(words: &[String]) -> bool {
    words.iter().any(|word| word == "PUBLIC")
}

/// The name as it stands in a mask: upper case, digits and underscores, starting with a letter.
pub(crate) fn label(name: &str) -> String {
    let name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() {
            c.to_ascii_uppercase()
        } else {
            '_'
        }
    };
    if name.is_empty() {
        "SECRET".into()
    } else {
        name.chars().take(64).map(plain).collect()
    }
}
