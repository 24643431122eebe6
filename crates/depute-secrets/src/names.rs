//! What a name says about its value.

/// A name that has one of these words is that of a secret, or of something like `SORT_KEY`.
const AMBIGUOUS_SECRET_WORDS: &[&str] = &[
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
/// A name that has a word ending in one of these, as `PGPASSWORD` does, is that of a secret.
const SECRET_WORD_ENDINGS: &[&str] = &[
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
/// These words have such an ending by chance.
const HARMLESS_WORDS: &[&str] = &["BYPASS", "COMPASS", "ASKPASS"];
/// A name that ends in one of these is that of a secret.
const SECRET_NAME_ENDINGS: &[&str] = &["_PWD", "_PW", "_AUTH", "_WEBHOOK", "_WEBHOOK_URL"];
/// A variable whose name starts with one of these unlocks a password manager.
const VAULT_SESSION_PREFIXES: &[&str] = &["BW_SESSION", "OP_SESSION"];
/// A name whose last word is one of these holds where a secret is, or something about it.
const METADATA_WORDS: &[&str] = &[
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
const IDENTIFIER_WORDS: &[&str] = &[
    "ID", "SHA", "HASH", "COMMIT", "DIGEST", "CHECKSUM", "VERSION", "IMAGE", "TAG", "BUCKET",
];

/// Whether a variable or a setting with this name holds a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    let unnumbered = without_numbers(&words);
    let has_secret_word = unnumbered
        .iter()
        .any(|word| AMBIGUOUS_SECRET_WORDS.contains(word) || has_secret_ending(word));
    // `GIT_CONFIG_KEY_0` holds the name of a setting.
    let is_only_about_a_secret = last_word_is_in(&words, METADATA_WORDS)
        || is_public(&words)
        || name.starts_with("GIT_CONFIG_KEY_");
    if has_secret_word && !is_only_about_a_secret {
        return true;
    }
    let normalised = unnumbered.join("_");
    VAULT_SESSION_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
        || SECRET_NAME_ENDINGS
            .iter()
            .any(|ending| normalised.ends_with(ending))
}

/// Whether `name` has a word that only secrets have. `DB_PASSWORD` does, and `SORT_KEY` doesn't.
pub(crate) fn is_unambiguous_secret_name(name: &str) -> bool {
    without_numbers(&words(name))
        .iter()
        .any(|word| has_secret_ending(word) || *word == "PWD")
}

/// Whether `name` is that of a password or a token itself, and not of something about one.
pub(crate) fn is_password_name(name: &str) -> bool {
    let words = words(name);
    let Some(last_word) = without_numbers(&words).pop() else {
        return false;
    };
    matches!(last_word, "PASS" | "PWD" | "TOKEN")
        || ["PASSWORD", "PASSWD", "PASSPHRASE"]
            .iter()
            .any(|ending| last_word.ends_with(ending))
}

/// Whether a value with this name is harmless even if it looks random.
pub(crate) fn is_harmless_name(name: &str) -> bool {
    let words = words(name);
    last_word_is_in(&words, IDENTIFIER_WORDS) || is_public(&words)
}

/// The words of a name, in upper case. `smtpPass` and `SMTP_PASS` have the same two.
fn words(name: &str) -> Vec<String> {
    let mut separated = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if follows_lower_case && c.is_ascii_uppercase() {
            separated.push('_');
        }
        separated.push(c.to_ascii_uppercase());
        follows_lower_case = c.is_ascii_lowercase();
    }
    separated
        .split(['_', '-', '.'])
        .map(str::to_owned)
        .collect()
}

/// The words without the numbers that tell several secrets apart, as in `API_KEY2` and `DB_PWD_2`.
fn without_numbers(words: &[String]) -> Vec<&str> {
    // An empty word stays, since it stands for the `_` with which `_auth` begins.
    let is_number = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_digit());
    words
        .iter()
        .filter(|word| !is_number(word))
        .map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()))
        .collect()
}

fn has_secret_ending(word: &str) -> bool {
    SECRET_WORD_ENDINGS
        .iter()
        .any(|ending| word.ends_with(ending))
        && !HARMLESS_WORDS.contains(&word)
}

fn last_word_is_in(words: &[String], candidates: &[&str]) -> bool {
    words
        .last()
        .is_some_and(|last| candidates.contains(&last.as_str()))
}

fn is_public(words: &[String]) -> bool {
    words.iter().any(|word| word == "PUBLIC")
}
