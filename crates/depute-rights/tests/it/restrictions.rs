use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use depute_rights::{Isolate, Restrictions, Rights, ToolSet};
use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
use serde_json::json;

fn tool_set() -> impl Strategy<Value = ToolSet> {
    let names = || vec("[ab]{1,2}", 0..4);
    prop_oneof![
        names().prop_map(ToolSet::only),
        names().prop_map(ToolSet::all_but),
        "[ab*]{1,2}".prop_map(|pattern| ToolSet::all_but_like(&pattern))
    ]
}

prop_compose! {
    fn restrictions()(
        tools in tool_set(),
        unasked in tool_set(),
        read_only in any::<bool>(),
        folders in option::of(vec("([ab](/[ab])?)?".prop_map(Utf8PathBuf::from), 0..3)),
        turns in option::of(1..9_u32),
        seconds in option::of(1..9_u64),
    ) -> Restrictions {
        Restrictions::default()
            .only_tools(&tools)
            .ask_unless(&unasked)
            .read_only(read_only)
            .write_within(folders.as_deref())
            .turns_at_most(turns)
            .time_at_most(seconds.map(Duration::from_secs))
    }
}

/// For each thing that an agent might do, whether the restrictions permit it.
fn permitted(restrictions: &Restrictions, tool: &str, file: &Utf8Path, amount: u32) -> [bool; 6] {
    [
        restrictions.allows(tool),
        !restrictions.asks_for(tool),
        !restrictions.is_read_only(),
        restrictions
            .write_paths()
            .is_none_or(|folders| folders.iter().any(|folder| file.starts_with(folder))),
        restrictions.max_turns().is_none_or(|max| amount <= max),
        restrictions
            .timeout()
            .is_none_or(|max| u64::from(amount) <= max.as_secs()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn combined_restrictions_permit_exactly_what_both_permit(
        first in restrictions(),
        second in restrictions(),
        tool in "[ab]{1,2}",
        file in "[ab](/[ab]){0,2}",
        amount in 1..9_u32,
    ) {
        let permitted_by = |restrictions| permitted(restrictions, &tool, file.as_ref(), amount);
        let both = first.clone().and(&second);
        let expected = std::array::from_fn(|i| permitted_by(&first)[i] && permitted_by(&second)[i]);
        prop_assert_eq!(permitted_by(&both), expected);
    }

    #[test]
    fn restrictions_survive_being_stored(first in restrictions(), second in restrictions()) {
        let both = first.and(&second);
        let stored = serde_json::to_string(&both).unwrap();
        prop_assert_eq!(serde_json::from_str::<Restrictions>(&stored).unwrap(), both);
    }
}

#[test]
fn every_stored_field_keeps_its_name() {
    let stored = json!({
        "tools": ["bash"],
        "unasked": {"all_but": ["bash"], "nor_like": ["web_*"]},
        "read_only": true,
        "write_paths": ["docs"],
        "max_turns": 3,
        "timeout": {"secs": 1, "nanos": 0},
        "uninstructed": true,
        "patterns": [{
            "entries": [{"verdict": "deny", "calls": "edit(a)", "source": "the agent's file"}],
            "only": "edit_file",
            "is_loose": true,
        }],
        "patterned": ["bash"],
        "servers": {"allowed": [["docs/*"]], "unasked": [], "own": [["docs", ["docs/a"]]]},
        "isolate": "and_keep",
    });
    let restrictions: Restrictions = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::to_value(restrictions).unwrap(), stored);
}

#[test]
fn a_missing_stored_field_restricts_nothing() {
    assert_eq!(
        serde_json::from_str::<Restrictions>("{}").unwrap(),
        Restrictions::default()
    );
}

#[test]
fn an_unknown_stored_field_is_refused() {
    for stored in [
        r#"{"hosts": []}"#,
        r#"{"tools": {"all_but": [], "nor_in": []}}"#,
    ] {
        serde_json::from_str::<Restrictions>(stored).unwrap_err();
    }
}

#[test]
fn the_stricter_isolation_wins() {
    let kept = Restrictions::default().isolated(Isolate::AndKeep);
    assert_eq!(kept.isolated(Isolate::AndApply).isolate(), Isolate::AndKeep);
}

#[test]
fn patterns_decide_a_tool_only_while_nothing_else_asks_for_it() {
    let mut rights = Rights::default();
    rights.unasked = ToolSet::all_but(["bash"]);
    rights.set_patterns(Vec::new(), ["bash".to_owned()].into());
    let by_patterns = rights.among(&[]);
    let asking = Restrictions::default().ask_unless(&rights.unasked);

    assert!(
        !Restrictions::default()
            .and(&by_patterns)
            .always_asks_for("bash")
    );
    assert!(by_patterns.clone().and(&asking).always_asks_for("bash"));
    assert!(asking.and(&by_patterns).always_asks_for("bash"));
}

#[test]
fn a_list_that_asks_for_some_calls_binds_descendants_and_one_that_only_names_calls_does_not() {
    use depute_rights::{
        PatternList, Permission, RuleSource,
        Verdict::{Allow, Ask},
    };

    let is_inherited = |rules: [(_, &str); 2]| {
        let rule = |(verdict, calls): (_, &str)| {
            Permission::new(verdict, calls.parse().unwrap(), RuleSource::AgentFile)
        };
        let list = PatternList {
            entries: rules.map(rule).into(),
            ..PatternList::default()
        };
        let inherited = Restrictions::default().by_patterns(&[list]).inherited();
        !inherited.patterns().is_empty()
    };
    assert!(is_inherited([(Allow, "bash"), (Ask, "bash(echo *)")]));
    assert!(!is_inherited([(Ask, "bash"), (Allow, "bash(echo *)")]));
}
