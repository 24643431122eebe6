//! Files and output as real projects and programs have them.

use depute_testkit::assert_has;
use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::json;

use crate::Bench;

#[tokio::test]
async fn output_loses_its_colours_and_a_progress_bar_keeps_its_last_state() {
    let bench = Bench::new();
    for (command, expected) in [
        (
            r"printf '\033[1;31mred\033[0m \033]8;;http://a\033\\link\n'",
            "red link\n",
        ),
        (
            r"printf '\r%d/50000' $(seq 50000); echo; echo done",
            "50000/50000\ndone\n",
        ),
        (r"printf 'one\033[2K\033[1Gtwo\r'", "two\r"),
        (
            r"printf '10%%\r100%%\nstep 1\rstep 2\rstep 3\n'",
            "100%\nstep 3\n",
        ),
        (r"printf 'a\r\nb\r\n'", "a\r\nb\r\n"),
        (
            r"printf 'ann,10\r\n' | awk -F, '{print $2, $1}'",
            "10\r ann\n",
        ),
        (r"printf 'a,1\rb,2\rc,3\r'", "a,1\rb,2\rc,3\r"),
    ] {
        assert_eq!(bench.bash(command).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_search_covers_what_git_tracks_and_names_the_ignored_files_that_match() {
    let bench = Bench::new();
    bench.world.write(".gitignore", "dist\nscripts/*\n");
    bench.world.write("src/dist/poisson.py", "TRACKED");
    bench.world.write("scripts/export.py", "IGNORED");
    bench.world.sh("git init -q; git add -f src");
    let grep = |pattern| bench.ok("grep", json!({"pattern": pattern}));
    assert_eq!(grep("TRACKED").await, "src/dist/poisson.py:1:TRACKED\n");
    assert_eq!(
        bench.glob("**/*.py").await.unwrap(),
        "src/dist/poisson.py\n"
    );
    assert_has!(
        grep("IGNORED").await,
        "No matches.",
        "git ignores",
        "`scripts/export.py`"
    );
    assert_has!(bench.glob("**/exp*").await.unwrap(), "`scripts/export.py`");
    assert_eq!(grep("ABSENT").await, "No matches.");
}

#[test]
fn a_name_is_found_in_another_unicode_form_only_if_that_is_unambiguous() {
    let bench = Bench::new();
    for path in [
        "cafe\u{301}/9.10\u{202f}PM.txt",
        "a\u{a0}b",
        "a\u{202f}b",
        "c d",
        "c\u{a0}d",
    ] {
        bench.world.write(path, "");
    }
    let respelled = |path| bench.tool("read_file").respelled(path);
    assert_eq!(
        respelled("caf\u{e9}/9.10 PM.txt").unwrap(),
        "cafe\u{301}/9.10\u{202f}PM.txt"
    );
    assert_eq!(respelled("caf\u{e9}/new").unwrap(), "cafe\u{301}/new");
    assert_eq!([respelled("a b"), respelled("c d")], [None, None]);
}

#[tokio::test]
async fn an_edit_keeps_extended_attributes_and_never_writes_through_a_hard_link() {
    let bench = Bench::new();
    let file = bench.world.write("a", "old");
    bench.world.sh("ln a ~/store");
    let has_attributes = setxattr(file.as_str(), "user.tag", b"red", XattrFlags::empty()).is_ok();
    assert_has!(bench.edit("a", "old", "new").await.unwrap(), "hard link");
    assert_eq!(
        [bench.world.read("a"), bench.world.read("~/store")],
        ["new", "old"]
    );
    assert!(
        !bench
            .edit("a", "new", "newer")
            .await
            .unwrap()
            .contains("link")
    );

    let mut value = [0_u8; 3];
    let _ = getxattr(file.as_str(), "user.tag", &mut value);
    assert_eq!(&value == b"red", has_attributes);
}

#[tokio::test]
async fn a_notebook_is_read_as_its_cells_without_base64() {
    let bench = Bench::new();
    let plot = json!({"data": {"image/png": "iVBORw0KGgo", "text/plain": ["<Figure>"]}});
    let notebook = json!({"cells": [
        {"cell_type": "markdown", "source": "![](data:image/png;base64,iVBORw0KGgo) Title"},
        {"cell_type": "code", "source": ["x = 1\n", "plot(x)"], "outputs": [{"text": ["printed\n"]}, plot]},
    ]});
    bench.world.write("a.ipynb", notebook.to_string());
    let page = bench.read("a.ipynb").await.unwrap();
    assert_has!(
        page,
        "Title",
        "[Cell 2, code]",
        "\tplot(x)",
        "printed",
        "<Figure>",
        "image/png is left out"
    );
    assert!(!page.contains("iVBOR"));

    assert_has!(
        bench.write("a.ipynb", "[Cell 1, code]").await.unwrap_err(),
        "no longer be a notebook"
    );
    bench.edit("a.ipynb", "x = 1", "x = \"a\"").await.unwrap();
    bench
        .edit("a.ipynb", "\"a\"", "\"b\"\ny = 2")
        .await
        .unwrap();
    assert_has!(
        bench.read("a.ipynb").await.unwrap(),
        "\tx = \"b\"\n",
        "\ty = 2\n"
    );

    bench.world.write("broken.ipynb", "<<<<<<< ours");
    assert_has!(bench.read("broken.ipynb").await.unwrap(), "<<<<<<< ours");
}

#[tokio::test]
async fn an_edit_of_a_notebook_changes_only_the_text_of_its_cells() {
    let notebook = |name: &str| {
        let source = [
            format!("{name} = 1\n"),
            "![](data:image/gif;base64,AAnAA)".into(),
        ];
        let output = json!({"data": {"image/png": "AAnAA"}});
        json!({"cells": [{"id": "n", "source": source, "outputs": [output]}], "n": "n"}).to_string()
    };
    let bench = Bench::new();
    bench.world.write("a.ipynb", notebook("Qn"));
    let edit =
        json!({"path": "a.ipynb", "old_string": "n", "new_string": "x", "replace_all": true});
    bench.ok("edit_file", edit).await;
    assert_eq!(bench.world.read("a.ipynb"), notebook("Qx"));

    let refusal = bench
        .edit("a.ipynb", "outputs", "results")
        .await
        .unwrap_err();
    assert_has!(refusal, "in no cell's text");
}

#[tokio::test]
async fn rows_with_percentages_and_only_carriage_returns_are_no_progress_bar() {
    let bench = Bench::new();
    bench.world.write("shares", "Ann,10%\rBob,20%\rCy,30%\r");
    assert_has!(bench.bash("cat shares").await.unwrap(), "Ann", "Bob", "Cy");
}
