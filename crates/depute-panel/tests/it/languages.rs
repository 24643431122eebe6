//! The catalogues, and choosing between them.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use depute::Spawn;
use depute_testkit::{World, tree};
use serde_json::json;

use crate::{Served, block_on, browser::Browser, obedient, project};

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
fn every_view_is_in_the_browsers_language_until_another_is_chosen() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    world.write(".bricks/agents/review.md", "---\nname: レビュー担当\ndescription: 変更を読み、バグを指摘します。\ntools: [read_file, grep, mcp__github]\n---\n\n# 手順\n\n- 差分を `git diff` で読む\n");
    let calls = json!([["write_file", {"path": "メモ.md", "content": "一行目\n"}]]).to_string();
    block_on(
        project(&world)
            .session()
            .build()
            .spawn(&Spawn::new("general", &calls)),
    )
    .unwrap();
    block_on(
        project(&world)
            .session()
            .isolate(depute::types::Isolate::AndKeep)
            .build()
            .run(&calls.replace("メモ", "別")),
    )
    .unwrap();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.call(
        "Emulation.setUserAgentOverride",
        json!({"userAgent": "test", "acceptLanguage": "de,ja-JP,en"}),
    );
    page.eval("location.reload()");
    let views = [
        ("サブエージェント", "グローバル", "cards"),
        ("レビュー担当 を編集", "フロントマター", "editor"),
        ("スキルとルール", "サンドボックス", "reach"),
        ("設定", "既定モデル", "settings"),
        ("実行履歴", "新しい順", "runs"),
        ("main", "タイムライン", "kept"),
        ("実行履歴", "新しい順", "runs"),
        ("general", "変更されたファイル", "run"),
        ("元に戻す内容を確認", "は元に戻ります", "undo"),
        ("サブエージェント", "新規エージェント", "cards"),
        ("general のテスト", "テストケースはまだ", "tests"),
        ("サブエージェント", "新規エージェント", "cards"),
        ("general を試す", "指示ファイル", "try"),
    ];
    for (control, text, name) in views {
        page.click(control);
        page.sees(text);
        page.look(&format!("ja-{name}"));
    }
    page.fill(
        "[name=task]",
        &json!([["bash", {"command": "cargo test"}]]).to_string(),
    );
    page.click("タスクを実行");
    page.sees("今回のみ許可");
    page.look("ja-question");

    page.click("English");
    page.sees("wants to use");
    let (other, url) = (Served::new(&world), |panel: &Served| {
        format!("{}/?{}", panel.origin, panel.token)
    });
    page.go(&url(&other));
    page.sees("New Agent");
}
