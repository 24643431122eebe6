//! The text that replaces a secret, such as `[hidden: GITHUB_TOKEN]`.

use depute_text::HIDDEN_BY_A_RULE;

/// How a mask starts. Its label and `]` follow.
pub(crate) const MASK_START: &str = "[hidden: ";
pub(crate) const PASSWORD_LABEL: &str = "password";
pub(crate) const PRIVATE_KEY_LABEL: &str = "private key";
pub(crate) const TOKEN_LABEL: &str = "access token";
const MAX_LABEL_BYTES: usize = 64;

/// The label for a secret with this name: upper case, digits and underscores, starting with a letter.
pub(crate) fn label_for(name: &str) -> String {
    let name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    if name.is_empty() {
        return "SECRET".into();
    }
    name.chars()
        .take(MAX_LABEL_BYTES)
        .map(|c| {
            if c.is_ascii_alphanumeric() {
                c.to_ascii_uppercase()
            } else {
                '_'
            }
        })
        .collect()
}

/// Finds the first mask in `text`. Such text must not be written to a file, where the mask would
/// replace the secret.
pub fn mask_in(text: &str) -> Option<&str> {
    text.match_indices(MASK_START)
        .find_map(|(start, _)| leading_mask(&text[start..]))
        .or_else(|| text.contains(HIDDEN_BY_A_RULE).then_some(HIDDEN_BY_A_RULE))
}

/// The mask with which `text` starts. Code such as `[hidden: true]` is none.
fn leading_mask(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(MASK_START)?;
    let length = rest
        .bytes()
        .take(MAX_LABEL_BYTES + 1)
        .position(|byte| byte == b']')?;
    let label = &rest[..length];
    let is_ours = [PASSWORD_LABEL, PRIVATE_KEY_LABEL, TOKEN_LABEL].contains(&label)
        || label == label_for(label);
    is_ours.then(|| &text[..=MASK_START.len() + length])
}
