//! The catalogues, and choosing between them.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use depute_testkit::{World, assert_has, tree};
use serde_json::json;

use crate::{Served, browser::Browser, obedient};

/// Each key, with the arguments that its message takes.
fn catalogue(text: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let lines = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let entries = lines.map(|line| line.split_once(" = ").unwrap());
    entries
        .map(|(key, text)| {
            (
                key,
                text.split('{').skip(1).map(|rest| &rest[..2]).collect(),
            )
        })
        .collect()
}

#[test]
fn every_message_that_is_used_is_in_each_catalogue_and_no_other() {
    let english = catalogue(include_str!("../../messages/en.txt"));
    assert_eq!(english, catalogue(include_str!("../../messages/ja.txt")));
    let read = |folder| {
        String::from_iter(
            tree(&Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
                .into_values()
                .filter_map(|it| it.1),
        )
    };
    let (source, scripts) = (read("src"), read("assets"));
    let assets = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("assets");
    let kinds = BTreeSet::from_iter(
        english
            .keys()
            .filter_map(|key| Some(key.split_once('.')?.0)),
    );
    let is_key = |text: &&str| {
        text.split_once('.').is_some_and(|(kind, name)| {
            kinds.contains(kind)
                && name
                    .bytes()
                    .all(|it| it.is_ascii_alphanumeric() || it == b'_')
                && !name.is_empty()
        })
    };
    let missing = Vec::from_iter(
        source
            .split("\\\"")
            .filter(is_key)
            // The name of a file such as `editor.js` has the shape of a key.
            .filter(|key| !assets.join(key).exists())
            .filter(|key| !english.contains_key(key)),
    );
    assert_eq!(missing, [""; 0]);
    let is_used = |key: &&&str| {
        let (kind, name) = key.split_once('.').unwrap_or_default();
        source.contains(&format!("\"{key}\\\""))
            || source.contains(&format!("name(\\\"{kind}\\\""))
            || (kind == "script" && scripts.contains(&format!("\"{name}\\\"")))
    };
    assert_eq!(
        Vec::from_iter(english.keys().filter(|key| !is_used(key))),
        [&""; 0]
    );
}

#[test]
fn each_phrase_is_still_worded_as_a_library_has_it() {
    let crates = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut source = String::new();
    for entry in crates.read_dir_utf8().unwrap().map(Result::unwrap) {
        if entry.file_name() != "depute-panel" {
            source.extend(
                tree(&entry.path().join("src"))
                    .into_values()
                    .filter_map(|it| it.1),
            );
        }
    }
    // A long string goes on in the next line, after a backslash.
    let lines = source.split("\\\\n").map(str::trim_start);
    let source = String::from_iter(lines).replace("\\", "");

    let paragraphs = include_str!("../../messages/phrases.txt").split("\n\n");
    let mut missing = Vec::new();
    for paragraph in paragraphs.filter(|it| !it.starts_with('#')) {
        assert_has!(paragraph, "\nja = ");
        let pattern = paragraph.lines().next().unwrap().replace("{message}", "{}");
        // A library may build a message from several strings, which meet at punctuation.
        for part in pattern
            .split("{}")
            .flat_map(|part| part.split([',', '.', ':', ';', '`']))
        {
            let part = part.trim().trim_start_matches("the ");
            if !source.contains(part) {
                missing.push(part.to_owned());
            }
        }
    }
    assert_eq!(missing, [""; 0]);
}

#[test]
fn the_browsers_language_holds_until_another_is_chosen_and_reasons_are_in_it_too() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    world.settings("[permissions]\nask = ['edit(*.md)']");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.call(
        "Emulation.setUserAgentOverride",
        json!({"userAgent": "test", "acceptLanguage": "de,ja-JP,en"}),
    );
    page.eval("location.reload()");
    page.click("スキルとルール");
    page.sees("サンドボックス");
    let limits = "[...document.querySelectorAll('#open li')].map(it => it.textContent)";
    page.until(&format!(
        "{limits}.length && {limits}.every(it => /[ァ-ン]/.test(it))"
    ));

    let calls =
        json!([["write_file", {"path": "a.md", "content": "x"}], ["bash", {"command": "touch b"}]]);
    page.try_out("general", &calls.to_string());
    page.sees("のルール edit(*.md) が確認を求めています");
    page.click("今回のみ許可");
    page.until("/コマンドを実行します|許可するルールがありません/.test(document.querySelector('.question')?.textContent)");
    page.click("拒否");
    page.sees_answer("done");
    world.write("a.md", "typed");
    page.click("元に戻す内容を確認");
    page.sees("この実行が書き込んだ後に変更されたため");

    page.click("English");
    page.sees("it changed after the run wrote it");
    let other = Served::new(&world);
    page.go(&format!("{}/?{}", other.origin, other.token));
    page.sees("New Agent");
}
