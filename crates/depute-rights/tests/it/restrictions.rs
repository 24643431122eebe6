#![allow(missing_docs, clippy::unwrap_used)]

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use depute_rights::{Restrictions, ToolSet};
use proptest::{option, prelude::*, test_runner::RngSeed};

fn tools() -> impl Strategy<Value = ToolSet> {
    let names = || prop::collection::vec("[ab]{1,2}", 0..4);
    prop_oneof![
        names().prop_map(ToolSet::only),
        names().prop_map(ToolSet::all_but),
        "[ab*]{1,2}".prop_map(|it| ToolSet::all_but_like(&it))
    ]
}

fn restrictions() -> impl Strategy<Value = Restrictions> {
    let folders = option::of(prop::collection::vec(
        "([ab](/[ab])?)?".prop_map(Utf8PathBuf::from),
        0..3,
    ));
    (
        tools(),
        tools(),
        any::<bool>(),
        folders,
        option::of(1..9_u32),
        option::of(1..9_u64),
    )
        .prop_map(|(tools, unasked, read_only, folders, turns, seconds)| {
            let bound = Restrictions::default()
                .only_tools(&tools)
                .ask_unless(&unasked)
                .read_only(read_only);
            bound
                .write_within(folders.as_deref())
                .turns_at_most(turns)
                .time_at_most(seconds.map(Duration::from_secs))
        })
}

/// Whether each thing that an agent might do is open to it.
fn freedoms(it: &Restrictions, tool: &str, file: &Utf8Path, amount: u32) -> [bool; 6] {
    [
        it.allows(tool),
        !it.asks_for(tool),
        !it.is_read_only(),
        it.write_paths()
            .is_none_or(|folders| folders.iter().any(|folder| file.starts_with(folder))),
        it.max_turns().is_none_or(|most| amount <= most),
        it.timeout()
            .is_none_or(|most| u64::from(amount) <= most.as_secs()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn together_they_allow_exactly_what_each_allows_and_survive_storing(
        (a, b) in (restrictions(), restrictions()),
        (tool, file, amount) in ("[ab]{1,2}", "[ab](/[ab]){0,2}", 1..9_u32),
    ) {
        let both = a.clone().and(&b);
        let [a, b, together] = [&a, &b, &both].map(|it| freedoms(it, &tool, file.as_ref(), amount));
        prop_assert_eq!(together, std::array::from_fn(|index| a[index] && b[index]));
        prop_assert_eq!(serde_json::from_str::<Restrictions>(&serde_json::to_string(&both).unwrap()).unwrap(), both);
    }
}

#[test]
fn a_stored_restriction_that_is_unknown_is_refused_and_a_missing_one_is_none() {
    assert_eq!(
        serde_json::from_str::<Restrictions>("{}").unwrap(),
        Restrictions::default()
    );
    for unknown in [
        r#"{"hosts": []}"#,
        r#"{"tools": {"all_but": [], "nor_in": []}}"#,
    ] {
        serde_json::from_str::<Restrictions>(unknown).unwrap_err();
    }
}
