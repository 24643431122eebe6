//! Any bytes must be read without a panic, and every span must lie in its line.

#![no_main]

use depute_frontmatter::{Reader, body, decode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = decode(bytes) else { return };
    let reader = Reader::new().prose_key("description").guarded_keys(|key| key == "tools");
    for text in [text.to_string(), format!("---\n{text}\n---\n")] {
        assert!(body(&text).is_err() || body(&text).is_ok_and(|body| text.ends_with(body)));
        let Some(document) = reader.read(&text) else { continue };
        let of_fields = document.fields.iter().flat_map(|field| [field.key_span.clone(), field.span_of("a")]);
        let diagnostics = document.warnings.iter().chain(&document.errors);
        for span in of_fields.chain(diagnostics.filter_map(|it| it.span.as_deref().cloned())) {
            assert!(span.source().get(span.columns()).is_some());
        }
    }
});
