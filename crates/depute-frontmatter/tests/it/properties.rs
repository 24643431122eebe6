use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::Value;

use crate::{fields, reader};

/// Random sequences of the pieces that matter to the grammar.
fn fragments() -> impl Strategy<Value = String> {
    let whitespace = ["\n", "\n", "\r\n", "\r", " ", "  ", "\t"];
    let structure = ["---", ":", ": ", "- ", "[", "]", "{", "}", "\"", "'"];
    let indicators = ["*", "&a", "*a", "#", "|", ">", "!", ",", "?"];
    let words = ["tools", "description", "name", "<example>", "</example>"];
    let others = ["é", "\u{a0}", "\u{feff}", "1"];
    let pieces = [&whitespace[..], &structure, &indicators, &words, &others].concat();
    prop::collection::vec(select(pieces), 0..40).prop_map(|pieces| pieces.concat())
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        fragments().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[a-z :]{1,6}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_spans_that_lie_in_their_lines(
        start in select(vec!["", "---\n"]),
        middle in fragments(),
        end in select(vec!["", "\n---\n"]),
    ) {
        let text = [start, &middle, end].concat();
        // This must not panic either.
        let _ = depute_frontmatter::body(&text);
        let fields = reader().read(&text).map(|document| document.fields).unwrap_or_default();
        for field in fields {
            for span in [field.span_of("a"), field.key_span] {
                prop_assert!(text.contains(span.source()));
                prop_assert!(span.source().get(span.columns()).is_some());
            }
        }
    }

    #[test]
    fn valid_yaml_gives_what_serde_yaml_gives(
        entries in prop::collection::vec(("tools|description|[a-z :]{1,6}", values()), 1..5),
    ) {
        let map: Value = entries.into_iter().collect();
        let yaml = serde_yaml::to_string(&map).unwrap();
        let text = format!("---\n{yaml}---\n");
        prop_assert_eq!(fields(&text), Ok(serde_yaml::from_str::<Value>(&yaml).unwrap()));
        prop_assert!(reader().read(&text).unwrap().warnings.is_empty());
    }
}
