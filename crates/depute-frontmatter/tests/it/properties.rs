use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::Value;

use crate::{fields, reader};

fn scraps() -> impl Strategy<Value = String> {
    let scraps = [
        "---",
        "\n",
        "\n",
        "\r\n",
        "\r",
        " ",
        "  ",
        "\t",
        ":",
        ": ",
        "- ",
        "[",
        "]",
        "{",
        "}",
        "\"",
        "'",
        "*",
        "&a",
        "*a",
        "#",
        "|",
        ">",
        "!",
        ",",
        "?",
        "tools",
        "description",
        "name",
        "<example>",
        "</example>",
        "é",
        "\u{a0}",
        "\u{feff}",
        "1",
    ];
    prop::collection::vec(select(scraps.to_vec()), 0..40).prop_map(|scraps| scraps.concat())
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        scraps().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[a-z :]{1,6}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_spans_that_lie_in_their_lines(start in select(vec!["", "---\n"]), middle in scraps(), end in select(vec!["", "\n---\n"])) {
        let text = [start, &middle, end].concat();
        let _ = depute_frontmatter::body(&text);
        for field in reader().read(&text).into_iter().flat_map(|document| document.fields) {
            for span in [field.span_of("a"), field.key_span] {
                prop_assert!(text.contains(span.source()) && span.source().get(span.columns()).is_some());
            }
        }
    }

    #[test]
    fn valid_yaml_gives_what_serde_yaml_gives(map in prop::collection::vec(("tools|description|[a-z :]{1,6}", values()), 1..5)) {
        let yaml = serde_yaml::to_string(&Value::from_iter(map)).unwrap();
        let text = format!("---\n{yaml}---\n");
        prop_assert_eq!(fields(&text), Ok(serde_yaml::from_str::<Value>(&yaml).unwrap()));
        prop_assert!(reader().read(&text).unwrap().warnings.is_empty());
    }
}
