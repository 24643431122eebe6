//! Any bytes must be read without a panic, and every span must lie in its line.

#![no_main]

use depute_frontmatter::{Reader, Span, body, decode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = decode(bytes) {
        check(&text);
        check(&format!("---\n{text}\n---\n"));
    }
});

fn check(text: &str) {
    if let Ok(body) = body(text) {
        assert!(text.ends_with(body));
    }
    let reader = Reader::new()
        .prose_key("description")
        .guarded_keys(|key| key == "tools");
    let Some(document) = reader.read(text) else {
        return;
    };
    for field in &document.fields {
        assert_in_line(&field.key_span);
        assert_in_line(&field.span_of("a"));
    }
    for diagnostic in document.warnings.iter().chain(&document.errors) {
        if let Some(span) = &diagnostic.span {
            assert_in_line(span);
        }
    }
}

fn assert_in_line(span: &Span) {
    assert!(span.source().get(span.columns()).is_some());
}
