//! What a value says about itself.

use percent_encoding::percent_decode_str;

/// A shorter value would be found all over, so it is masked only after its name.
const MIN_DISTINCTIVE_BYTES: usize = 8;
/// A word in lower case must be longer still.
const MIN_DISTINCTIVE_WORD_BYTES: usize = 12;
/// A shorter text is not taken for a generated key by its looks alone.
const MIN_RANDOM_BYTES: usize = 16;
/// The keys of well-known services have at least this size, and ordinary names have less.
const MIN_KEY_BYTES: usize = 20;
/// How the keys of well-known services begin.
pub const KEY_PREFIXES: &[&str] = &[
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
const PLACEHOLDER_WORDS: &[&str] = &["password", "passwd", "pass", "pwd", "pw", "secret", "token"];
/// What a longer placeholder contains.
const PLACEHOLDER_MARKERS: &[&str] = &[
    "changeme",
    "change_me",
    "change-me",
    "placeholder",
    "xxx",
    "***",
    "...",
];
/// How templates and format strings ask for a value without naming it.
const UNNAMED_FIELDS: &[&str] = &["%s", "%v", "?", "${{", "{{"];
/// How a named field of a template starts and ends.
const FIELD_DELIMITERS: &[(&str, char)] = &[
    ("${", '}'),
    ("$(", ')'),
    ("{", '}'),
    ("#{", '}'),
    ("<", '>'),
    ("%(", 's'),
];
const SWITCH_VALUES: &[&str] = &[
    "", "0", "1", "true", "false", "yes", "no", "on", "off", "null", "none",
];

/// Whether `value` is unlikely to occur by chance, and so can be masked wherever it stands.
pub(crate) fn is_distinctive(value: &str) -> bool {
    let is_word = value.bytes().all(|byte| byte.is_ascii_lowercase());
    let min_bytes = if is_word {
        MIN_DISTINCTIVE_WORD_BYTES
    } else {
        MIN_DISTINCTIVE_BYTES
    };
    value.len() >= min_bytes
}

/// Whether a generated key may have this character.
pub(crate) fn is_key_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/=_-".contains(c)
}

/// Whether `text` mixes letters with digits, or has much of both cases, as words don't.
pub(crate) fn looks_random(text: &str) -> bool {
    let upper = text.bytes().filter(u8::is_ascii_uppercase).count();
    let lower = text.bytes().filter(u8::is_ascii_lowercase).count();
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    let each_case_is_a_quarter = upper.min(lower) * 4 >= text.len();
    (has_digit && upper + lower > 0) || each_case_is_a_quarter
}

/// The parts of `value` that look like generated keys.
pub(crate) fn random_parts(value: &str) -> impl Iterator<Item = &str> {
    let is_random = |piece: &str| piece.len() >= MIN_RANDOM_BYTES && looks_random(piece);
    value
        .split(|c: char| !c.is_ascii_alphanumeric() && !"+_-".contains(c))
        .filter(move |part| part.split(['_', '-']).any(is_random))
}

/// Whether `value` looks like the key of a well-known service.
pub(crate) fn is_known_key_format(value: &str) -> bool {
    KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
        && value.len() >= MIN_KEY_BYTES
        && value.chars().all(|c| is_key_char(c) || c == '.')
        && looks_random(value)
}

/// Whether `value` only switches something on or off.
pub(crate) fn is_switch(value: &str) -> bool {
    SWITCH_VALUES
        .iter()
        .any(|switch| value.eq_ignore_ascii_case(switch))
}

/// Whether `value` only stands where a secret would: a variable, a field of a template, a mask, or
/// words such as `your-key-here`.
pub(crate) fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    // A real password may start with `$` or hold "your", but then it mixes the cases.
    let has_one_case = value == lower || value == value.to_ascii_uppercase();

    let is_variable = has_one_case
        && value
            .strip_prefix('$')
            .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic() || c == '_'));
    let is_delimited = FIELD_DELIMITERS
        .iter()
        .any(|&(open, close)| value.starts_with(open) && value.ends_with(close));
    // JSON, and Python's way to write it, has braces too.
    let has_quoted_key = value
        .match_indices(':')
        .any(|(colon, _)| value[..colon].trim_end().ends_with(['"', '\'']));
    let is_field = UNNAMED_FIELDS.contains(&value) || (is_delimited && !has_quoted_key);
    let has_marker = PLACEHOLDER_MARKERS
        .iter()
        .any(|marker| lower.contains(marker))
        || (has_one_case && lower.contains("your"));
    let is_instruction = has_marker && !value.contains(char::is_numeric);

    is_variable
        || is_field
        || is_instruction
        || value.starts_with("[hidden")
        || PLACEHOLDER_WORDS.contains(&lower.as_str())
}

/// Whether `value` is a word or a name, such as `customer_id`.
pub(crate) fn is_plain_words(value: &str) -> bool {
    value.len() < MIN_KEY_BYTES
        && value
            .chars()
            .all(|c| c.is_ascii_alphabetic() || "_-".contains(c))
        && !looks_random(value)
}

/// Decodes each `%XX` in `value`.
pub(crate) fn percent_decode(value: &str) -> String {
    percent_decode_str(value).decode_utf8_lossy().into_owned()
}
