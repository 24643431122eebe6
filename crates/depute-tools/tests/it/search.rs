use depute_testkit::assert_has;
use serde_json::json;

use crate::Bench;

fn tree() -> Bench {
    let bench = Bench::new();
    let files = "b.rs a.rs src/c.rs .config/d.rs notes.md target/e.rs node_modules/f.rs dist/g.rs .git/h.rs private/i.rs ~/j.rs";
    files.split(' ').for_each(|path| drop(bench.world.write(path, "first\r\nneedle\r\n")));
    bench.world.write(".gitignore", "target/\n");
    bench.world.write("binary.rs", b"needle\0");
    bench.world.link("home", &bench.world.home);
    bench.world.link("out.rs", bench.world.path("~/j.rs"));
    bench
}

#[tokio::test]
async fn glob_sorts_and_skips_unless_the_folder_is_named() {
    let bench = tree();
    assert_eq!(
        bench.ok("glob", json!({"pattern": "**/*.rs"})).await,
        ".config/d.rs\na.rs\nb.rs\nbinary.rs\nsrc/c.rs\n"
    );
    assert_eq!(bench.ok("glob", json!({"pattern": "./?.{rs,md}"})).await, "a.rs\nb.rs\n");
    for (folder, file) in
        [("target", "target/e.rs\n"), ("dist", "dist/g.rs\n"), ("node_modules", "node_modules/f.rs\n")]
    {
        assert_eq!(bench.ok("glob", json!({"pattern": "*.rs", "path": folder})).await, file);
    }
    assert_has!(bench.error("glob", json!({"pattern": "*", "path": "home"})).await, "outside");
    assert_has!(bench.error("glob", json!({"pattern": "[a"})).await, "unclosed");
}

#[tokio::test]
async fn grep_gives_path_line_and_text_in_order() {
    let bench = tree();
    let found = bench.ok("grep", json!({"pattern": "^ne+dle$", "include": "*.rs"})).await;
    assert_eq!(found, ".config/d.rs:2:needle\na.rs:2:needle\nb.rs:2:needle\nsrc/c.rs:2:needle\n");
    assert_eq!(bench.ok("grep", json!({"pattern": "first", "path": "notes.md"})).await, "notes.md:1:first\n");
    assert_eq!(bench.ok("grep", json!({"pattern": "needle", "path": "binary.rs"})).await, "No matches.");
    assert_has!(bench.error("grep", json!({"pattern": "("})).await, "regular expression");
}

#[tokio::test]
async fn a_linked_skill_is_searched_under_the_name_by_which_it_can_be_read() {
    let bench = Bench::new();
    bench.world.link("~/skills/a", bench.world.write("~/dotfiles/a/SKILL.md", "needle").parent().unwrap());
    let folder = bench.world.path("~/skills/a");
    assert_eq!(
        bench.ok("grep", json!({"pattern": "needle", "path": folder})).await,
        format!("{folder}/SKILL.md:1:needle\n")
    );
}

#[tokio::test]
async fn a_long_result_is_cut_and_says_how_to_get_the_rest() {
    let mut bench = Bench::new();
    bench.context.max_result_bytes = 1000;
    (0..300).for_each(|number| drop(bench.world.write(&format!("file-{number}"), "needle")));
    for (tool, pattern, note) in [("glob", "*", "of 300 files"), ("grep", "needle", "in 300 files")] {
        let result = bench.ok(tool, json!({"pattern": pattern})).await;
        assert!(result.len() <= 1000 && result.starts_with("file-0"));
        assert_has!(result, note, "arrow the pattern");
    }
}
