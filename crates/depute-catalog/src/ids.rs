//! Compares model ids, which providers and people spell in many ways.

/// An id in lower case, with `-` for `.`, and without a vendor prefix or a date.
pub(crate) fn key(id: &str) -> String {
    let id = id.rsplit('/').next().unwrap_or(id);
    // Bedrock writes `global.anthropic.claude-…`, and Vertex `claude-…@20251001`.
    let id = ["anthropic.", "openai."]
        .iter()
        .find_map(|maker| id.split_once(maker))
        .map_or(id, |(_, id)| id);
    let is_date = |tail: &str| tail.len() == 8 && tail.bytes().all(|byte| byte.is_ascii_digit());
    let id = id
        .rsplit_once(['-', '@'])
        .filter(|(_, tail)| is_date(tail))
        .map_or(id, |(head, _)| head);
    id.to_lowercase().replace('.', "-")
}

/// Whether a name such as `sonnet` or `Claude Sonnet 4.6 (copilot)` means the model `id`. A name with a
/// version must fit exactly, though it may leave out the brand: `gpt-5` is not `gpt-5.4-mini`.
pub(crate) fn loosely_means(name: &str, id: &str) -> bool {
    let (name, id) = (
        key(name.split(['(', '[']).next().unwrap_or(name).trim()),
        key(id),
    );
    let ((words, version), (id_words, id_version)) = (parts(&name), parts(&id));
    let same_version =
        version == id_version && id_words.iter().skip(1).all(|word| words.contains(word));
    !words.is_empty()
        && words.iter().all(|word| id_words.contains(word))
        && (version.is_empty() || same_version)
}

/// The words, and the parts that have digits.
fn parts(key: &str) -> (Vec<&str>, Vec<&str>) {
    let parts = key
        .split(|c: char| !c.is_alphanumeric())
        .filter(|part| !part.is_empty());
    parts.partition(|part| !part.contains(|c: char| c.is_ascii_digit()))
}
