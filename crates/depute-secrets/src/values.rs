//! What a value says about itself.

/// A shorter value, or a plain word, would be found all over, so it is masked only after its name.
const MIN_BYTES: usize = 8;
const MIN_WORD_BYTES: usize = 12;
const MIN_RANDOM_BYTES: usize = 16;
/// How the keys of well-known services begin.
const KEY_PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "SG.",
    "npm_",
    "hf_",
    "pypi-",
    "eyJ",
];
/// What people write where a password is to go.
const STAND_INS: &[&str] = &["password", "passwd", "pass", "pwd", "pw", "secret", "token"];
const SIGNS_OF_A_STAND_IN: &[&str] = &[
    "changeme",
    "change_me",
    "change-me",
    "placeholder",
    "xxx",
    "***",
    "...",
];

/// Whether it can be masked wherever it stands.
pub(crate) fn is_telling(text: &str) -> bool {
    let is_word = text.bytes().all(|byte| byte.is_ascii_lowercase());
    text.len() >= if is_word { MIN_WORD_BYTES } else { MIN_BYTES }
}

pub(crate) fn is_in_keys(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/=_-".contains(c)
}

/// Whether it mixes letters with digits, or both cases, as words don't.
pub(crate) fn is_mixed(text: &str) -> bool {
    let count = |test: fn(&u8) -> bool| text.bytes().filter(test).count();
    let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    (count(u8::is_ascii_digit) > 0 && upper + lower > 0) || upper.min(lower) * 4 >= text.len()
}

/// The parts of a value that look like generated keys.
pub(crate) fn random_parts(value: &str) -> impl Iterator<Item = &str> {
    let is_random = |part: &str| part.len() >= MIN_RANDOM_BYTES && is_mixed(part);
    let words = value.split(|c: char| !c.is_ascii_alphanumeric() && !"+_-".contains(c));
    words.filter(move |word| word.split(['_', '-']).any(is_random))
}

pub(crate) fn is_shaped_like_a_key(value: &str) -> bool {
    let is_one_word = value.chars().all(|c| is_in_keys(c) || c == '.');
    KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
        && value.len() >= 20
        && is_one_word
        && is_mixed(value)
}

/// Whether it only switches something on or off.
pub(crate) fn is_switch(value: &str) -> bool {
    [
        "", "0", "1", "true", "false", "yes", "no", "on", "off", "null", "none",
    ]
    .iter()
    .any(|it| value.eq_ignore_ascii_case(it))
}

/// Whether it is a variable, a slot of a template, or a word in a password's place.
pub(crate) fn is_stand_in(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_of_one_case = value == lower || value == value.to_ascii_uppercase();
    let is_name =
        |name: &str| name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') && is_of_one_case;
    let brackets = [
        ("${", '}'),
        ("$(", ')'),
        ("{", '}'),
        ("#{", '}'),
        ("<", '>'),
        ("%(", 's'),
    ];
    let is_slot = brackets
        .iter()
        .any(|(open, close)| value.starts_with(open) && value.ends_with(*close));
    let is_phrase = SIGNS_OF_A_STAND_IN.iter().any(|sign| lower.contains(sign))
        || (lower.contains("your") && is_of_one_case);
    value.strip_prefix('$').is_some_and(is_name)
        || is_slot
        || ["%s", "%v", "?", "${{", "{{"].contains(&value)
        || value.starts_with("[hidden")
        || (is_phrase && !value.contains(char::is_numeric))
        || STAND_INS.contains(&lower.as_str())
}

/// Whether it is a word or a name, such as `customer_id`.
pub(crate) fn is_plain_words(value: &str) -> bool {
    value.len() < 20
        && value
            .chars()
            .all(|c| c.is_ascii_alphabetic() || "_-".contains(c))
        && !is_mixed(value)
}

/// It with each `%XX` decoded.
pub(crate) fn percent_decoded(value: &str) -> String {
    let escaped = value
        .replace('+', "%2B")
        .replace('&', "%26")
        .replace('=', "%3D");
    form_urlencoded::parse(escaped.as_bytes())
        .map(|(decoded, _)| decoded)
        .collect()
}
