use depute_frontmatter::{body, decode};
use serde_json::json;

use crate::{fields, reader};

fn fenced(frontmatter: &str) -> String {
    format!("---\n{frontmatter}\n---\nBody\n")
}

#[test]
fn what_yaml_refuses_is_read_with_a_warning() {
    let cases = [
        (
            "description: Use when: a test fails",
            json!({"description": "Use when: a test fails"}),
        ),
        ("name: a: b", json!({"name": "a: b"})),
        ("tools: *", json!({"tools": "*"})),
        ("tools: * # all", json!({"tools": "*"})),
        ("tools: [read, *]", json!({"tools": ["read", "*"]})),
        ("tools:\n  - *\n  - grep", json!({"tools": ["*", "grep"]})),
        (
            "tools:\n  *: false\n  read: true",
            json!({"tools": {"*": false, "read": true}}),
        ),
        (
            "tools:\n\t- read\n\t- grep",
            json!({"tools": ["read", "grep"]}),
        ),
        ("name: a\ntools:read", json!({"name": "a", "tools": "read"})),
        (
            "description: \"Say \"hi\" twice\"",
            json!({"description": "Say \"hi\" twice"}),
        ),
        (
            "description: [Beta] finds bugs",
            json!({"description": "[Beta] finds bugs"}),
        ),
        (
            "description: One\ntwo\n\n  three: 3\ncolor: red",
            json!({"description": "One two\nthree: 3", "color": "red"}),
        ),
        (
            "description: One\nand then: two\nsee https://x.example",
            json!({"description": "One and then: two see https://x.example"}),
        ),
        (
            "description: |\nOne\ntwo\n# about tools\ntools: []",
            json!({"description": "One\ntwo", "tools": []}),
        ),
        (
            "description: A <example>\nuser: hi\nuser: again\n</example>\ncolor: red",
            json!({"description": "A <example> user: hi user: again </example>", "color": "red"}),
        ),
        (
            "description: A: <example>\nuser: hi\ntools: []",
            json!({"description": "A: <example> user: hi", "tools": []}),
        ),
    ];
    for (frontmatter, expected) in cases {
        let text = fenced(frontmatter);
        assert_eq!(fields(&text), Ok(expected), "{frontmatter}");
        assert!(
            !reader().read(&text).unwrap().warnings.is_empty(),
            "{frontmatter}"
        );
    }
}

#[test]
fn what_would_be_a_guess_is_an_error() {
    let cases = [
        (
            "description: A\n  tools: []",
            "3: `tools` would be read as part of `description`",
        ),
        (
            "description: A\ntools = [read]",
            "3: `tools` would be read as part of `description`",
        ),
        (
            "description: A\ntools read, grep",
            "3: `tools` would be read as part of `description`",
        ),
        (
            "color: red\n tools: []",
            "3: `tools` would be read as part of `color`",
        ),
        (
            "description: A\n- tools: []",
            "3: `tools` would be read as part of `description`",
        ),
        (
            "description: A\ntools\n  - read",
            "3: `tools` would be read as part of `description`",
        ),
        (
            "description: A\n-----\ntools: []",
            "4: `tools` would be read as part of the body",
        ),
        ("just words", "2: this line is not a field"),
        ("tools: [read", "the value of `tools` can't be read"),
        ("tools: \"read", "the value of `tools` can't be read"),
        ("tools: *nowhere", "the value of `tools` can't be read"),
        (
            "tools:\n  bash: true\n  bash: false",
            "the value of `tools` can't be read: `bash` appears twice",
        ),
    ];
    for (frontmatter, expected) in cases {
        let error = fields(&fenced(frontmatter)).unwrap_err();
        assert!(error.starts_with(expected), "{frontmatter}: {error}");
    }
}

#[test]
fn a_guarded_key_that_yaml_takes_for_text_is_a_warning() {
    let cases = [
        (
            "description: \"Reviews code\ntools: Read\ncolor: red\"",
            true,
        ),
        ("description:\n  tools: Read", true),
        ("description: hi\n tools:Read", true),
        ("name: a: b\ndescription: hi\n tools:Read", true),
        ("description: hi\n---\ntools: Read", true),
        ("description: |\n  tools: Read", false),
        ("servers:\n  db:\n    tools: [query]", false),
        ("description: hi\n---\ntools: in the body\n", false),
    ];
    for (frontmatter, expected) in cases {
        let text = fenced(frontmatter);
        let warnings = reader().read(&text).unwrap().warnings;
        assert!(
            fields(&text).unwrap().get("tools").is_none(),
            "{frontmatter}"
        );
        let is_warned = warnings
            .iter()
            .any(|warning| warning.message.starts_with("`tools` would"));
        assert_eq!(is_warned, expected, "{frontmatter}");
    }
}

#[test]
fn frontmatter_past_a_limit_is_refused() {
    let mut doubling_aliases = "a0: &a0 [x, x]".to_owned();
    for level in 1..30 {
        let previous = level - 1;
        doubling_aliases += &format!("\na{level}: &a{level} [*a{previous}, *a{previous}]");
    }
    let cases = [
        (format!("a: {}", "x".repeat(65_536)), "larger than 64 KiB"),
        ("\n".repeat(65_536), "larger than 64 KiB"),
        (
            format!("a: {}", "[".repeat(32_000)),
            "more than 1,000 opening brackets",
        ),
        (
            format!("a: {}", "[\"]\", ".repeat(5_000)),
            "more than 1,000 opening brackets",
        ),
        (
            format!("a:\n {}x", "- ".repeat(20_000)),
            "nested more than 128",
        ),
        (
            format!(
                "a: &a {}\nb: [{}]",
                "x".repeat(30_000),
                "*a,".repeat(10_000)
            ),
            "aliases expand",
        ),
        (doubling_aliases, "aliases expand"),
    ];
    for (frontmatter, expected) in cases {
        let error = fields(&fenced(&frontmatter)).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_span_points_into_the_source_line() {
    let document = reader()
        .read("\u{feff}\r\n---\r\nnäme: é\r\ntools:\r\n  - a\r\n  - grép\r\n---\r\n")
        .unwrap();
    let span = document.fields[1].span_of("grép");
    assert_eq!(span.line(), 6);
    assert_eq!(span.source(), "  - grép");
    assert_eq!(span.columns(), 4..9);
}

#[test]
fn an_unclosed_fence_is_an_error_that_still_hints_at_the_fields() {
    let document = reader().read("---\nname: a\n\nBody").unwrap();
    assert_eq!(
        document.errors[0].message,
        "the frontmatter is never closed"
    );
    assert_eq!(document.fields[0].value, Ok(json!("a")));
}

#[test]
fn the_body_alone_is_exact_and_its_frontmatter_unparsed() {
    assert_eq!(
        body("---\n[[[ not yaml\n---\r\n\r\n  ${X}\r\n---\n"),
        Ok("\r\n  ${X}\r\n---\n")
    );
}

#[test]
fn a_text_without_frontmatter_is_all_body() {
    assert_eq!(body("# Title\n---\n"), Ok("# Title\n---\n"));
}

#[test]
fn unclosed_frontmatter_has_no_body() {
    assert!(body("---\nnever closed").is_err());
}

#[test]
fn utf_16_is_decoded_only_with_its_byte_order_mark() {
    assert_eq!(decode(b"\xff\xfea\0\n\0").unwrap(), "a\n");
    assert!(decode(b"-\0-\0-\0").is_err());
}

#[test]
fn bytes_that_are_not_text_name_their_line() {
    assert_eq!(decode(b"---\nname: caf\xe9\n").unwrap_err().line(), Some(2));
}
