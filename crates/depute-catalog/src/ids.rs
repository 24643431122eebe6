//! Compares model ids, which providers and people spell in many ways.

use depute_text::wildcard_matches;

/// A model's id in lower case, with `-` for `.`, and without a vendor prefix or a date.
///
/// The patterns in `catalog.toml` match ids in this form.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct NormalizedId(String);

impl NormalizedId {
    pub(crate) fn new(id: &str) -> Self {
        Self(
            strip_date(strip_vendor(id))
                .to_lowercase()
                .replace('.', "-"),
        )
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn matches(&self, pattern: &str) -> bool {
        wildcard_matches(pattern, &self.0)
    }

    /// The id's words, and its parts that have digits.
    fn words_and_version(&self) -> (Vec<&str>, Vec<&str>) {
        self.0
            .split(|c: char| !c.is_alphanumeric())
            .filter(|part| !part.is_empty())
            .partition(|part| !part.contains(|c: char| c.is_ascii_digit()))
    }
}

/// A gateway writes `anthropic/claude-…`, and Bedrock `global.anthropic.claude-…`.
fn strip_vendor(id: &str) -> &str {
    let id = id.rsplit('/').next().unwrap_or(id);
    let split = id
        .split_once("anthropic.")
        .or_else(|| id.split_once("openai."));
    split.map_or(id, |(_, model)| model)
}

/// Anthropic writes `claude-…-20251001`, Vertex `claude-…@20251001`, and OpenAI `gpt-…-2026-03-17`.
fn strip_date(id: &str) -> &str {
    let without = |form: &str| {
        let (model, ending) = id.split_at_checked(id.len().checked_sub(form.len())?)?;
        let ending = ending.replace(|c: char| c.is_ascii_digit(), "0");
        (ending == form).then_some(model)
    };
    let forms = ["-00000000", "@00000000", "-0000-00-00"];
    forms.into_iter().find_map(without).unwrap_or(id)
}

/// Whether a name such as `sonnet` or `Claude Sonnet 4.6 (copilot)` means the model `id`.
///
/// A name with a version must fit exactly, though it may leave out the brand: `gpt-5` is not `gpt-5.4-mini`.
pub(crate) fn loosely_means(name: &str, id: &str) -> bool {
    let without_remark = name.split(['(', '[']).next().unwrap_or(name).trim();
    let name = NormalizedId::new(without_remark);
    let id = NormalizedId::new(id);
    let (words, version) = name.words_and_version();
    let (id_words, id_version) = id.words_and_version();

    if words.is_empty() || !words.iter().all(|word| id_words.contains(word)) {
        return false;
    }
    let has_all_but_brand = id_words.iter().skip(1).all(|word| words.contains(word));
    version.is_empty() || (version == id_version && has_all_but_brand)
}
