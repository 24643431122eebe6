//! What a name says about its value.

/// A name with one of these as a word marks its value as secret.
const MARKS: &[&str] = &[
    "KEY",
    "KEYS",
    "PASS",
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
    "PASSWD",
    "PASSPHRASE",
    "APIKEY",
    "ACCESSKEY",
    "ACCOUNTKEY",
    "PRIVATEKEY",
    "SECRETKEY",
];
/// And so does a name that ends in one of these.
const LAST: &[&str] = &["_PWD", "_PW", "_AUTH", "_WEBHOOK", "_WEBHOOK_URL"];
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
];
/// A name whose last word is one of these holds something that looks random and is no secret.
const IDENTIFIERS: &[&str] =
    &["ID", "SHA", "HASH", "COMMIT", "DIGEST", "CHECKSUM", "VERSION", "IMAGE", "TAG", "BUCKET"];

fn words(name: &str) -> Vec<String> {
    name.split(['_', '-', '.']).map(str::to_ascii_uppercase).collect()
}

fn ends_in(words: &[String], endings: &[&str]) -> bool {
    words.last().is_some_and(|last| endings.contains(&last.as_str()))
}

pub(crate) fn marks_a_secret(name: &str) -> bool {
    let words = words(name);
    let is_mark =
        |word: &String| MARKS.contains(&word.as_str()) || ENDINGS.iter().any(|it| word.ends_with(it));
    // `GIT_CONFIG_KEY_0` holds the name of a setting.
    let is_about_one = ends_in(&words, ABOUT_ONE) || is_public(&words) || name.starts_with("GIT_CONFIG_KEY_");
    (words.iter().any(is_mark) && !is_about_one) || LAST.iter().any(|last| words.join("_").ends_with(last))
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
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    if name.is_empty() { "SECRET".into() } else { name.chars().take(64).map(plain).collect() }
}
