use depute_diff::{Excerpt, LineKind, excerpts, lines, unified, unified_as_text};
use depute_types::{Content, Edit};

const NAMES: &str = "--- a/file\n+++ b/file\n";

fn content(text: &str, mode: u32) -> Option<Content> {
    Some(Content::from((text.as_bytes().to_vec(), mode)))
}

fn diff(old: Option<Content>, new: Option<Content>) -> String {
    unified(&Edit::new("file", old, new))
}

#[track_caller]
fn assert_body(old: &str, new: &str, expected: &str) {
    let diff = diff(content(old, 0o644), content(new, 0o644));
    assert_eq!(diff, format!("{NAMES}{expected}"));
}

#[test]
fn equal_texts_have_no_hunks() {
    assert_body("a\n", "a\n", "");
}

#[test]
fn an_empty_side_is_numbered_as_git_numbers_it() {
    assert_body("", "a\nb\n", "@@ -0,0 +1,2 @@\n+a\n+b\n");
    assert_body("a\r\n", "", "@@ -1 +0,0 @@\n-a\r\n");
}

#[test]
fn a_missing_final_newline_is_shown() {
    assert_body(
        "a\nb",
        "a\nb\n",
        "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+b\n",
    );
}

#[test]
fn a_lone_carriage_return_ends_no_line() {
    assert_body("a\rb\n", "a\rc\n", "@@ -1 +1 @@\n-a\rb\n+a\rc\n");
}

#[test]
fn distant_changes_get_separate_hunks_with_three_lines_of_context() {
    assert_body(
        "1\n2\n3\n4\n5\n6\n7\n8\n9\n",
        "2\n3\n4\n5\n6\n7\n8\nx\n",
        "@@ -1,4 +1,3 @@\n-1\n 2\n 3\n 4\n@@ -6,4 +5,4 @@\n 6\n 7\n 8\n-9\n+x\n",
    );
}

#[test]
fn binary_content_is_shown_by_its_size() {
    assert_body("a\0", "abc", "Binary: was 2 bytes, is 3\n");
}

#[test]
fn binary_content_can_be_shown_with_escapes() {
    let binary = Content::from((b"a\0\xff\n".to_vec(), 0o644));
    let edit = Edit::new("file", content("", 0o644), Some(binary));
    assert_eq!(
        unified_as_text(&edit),
        format!("{NAMES}@@ -0,0 +1 @@\n+a\\u{{0}}\\xff\n")
    );
}

#[test]
fn a_new_file_comes_from_dev_null() {
    assert_eq!(
        diff(None, content("a\n", 0o644)),
        "--- /dev/null\n+++ b/file\n@@ -0,0 +1 @@\n+a\n"
    );
}

#[test]
fn a_removed_file_goes_to_dev_null() {
    assert_eq!(
        diff(content("a\n", 0o644), None),
        "--- a/file\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n"
    );
}

#[test]
fn a_change_of_mode_is_named() {
    assert_eq!(
        diff(content("\0", 0o644), content("\0", 0o755)),
        format!("{NAMES}Was mode 644, is mode 755\n")
    );
    assert_eq!(
        diff(content("a", 0o644), content("a", Content::LINK)),
        format!("{NAMES}Was mode 644, is a link\n")
    );
}

#[test]
fn a_link_is_named_as_one() {
    let diff = diff(None, content("target", Content::LINK));
    assert_eq!(diff.lines().nth(2), Some("A link"));
}

#[test]
fn excerpts_give_back_the_texts_of_each_hunk() {
    let edited = diff(content("-- a\nb", 0o644), content("++ a\nb\n", 0o644));
    let made = diff(None, content("new\n", 0o644));
    let excerpt = |old: Option<&str>, new: &str| Excerpt {
        path: "file".into(),
        line: 1,
        old: old.map(Into::into),
        new: new.into(),
    };
    assert_eq!(
        excerpts(&(edited + &made)).unwrap(),
        [
            excerpt(Some("-- a\nb"), "++ a\nb\n"),
            excerpt(None, "new\n")
        ]
    );
}

#[test]
fn a_diff_that_says_more_than_its_texts_has_no_excerpts() {
    let removed = diff(content("a\n", 0o644), None);
    let made_executable = diff(content("a\n", 0o644), content("b\n", 0o755));
    let whole = diff(content("a\n", 0o644), content("b\nc\n", 0o644));
    let cut = whole.strip_suffix("+c\n").unwrap();
    for diff in [&removed, &made_executable, cut] {
        assert_eq!(excerpts(diff), None, "{diff}");
    }
}

#[test]
fn changed_lines_that_look_like_a_header_are_still_changes() {
    use LineKind::{Added, FileHeader, HunkHeader, Other, Removed};

    let diff = "--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n same\n--- old\n+++ new\n@@ -9 +9 @@\n-a\n+b\n\\ No newline\n--- a/y\n+++ b/y\n";
    let kinds: Vec<_> = lines(diff).map(|(kind, _)| kind).collect();
    let first_hunk = [FileHeader, FileHeader, HunkHeader, Other, Removed, Added];
    let the_rest = [HunkHeader, Removed, Added, Other, FileHeader, FileHeader];
    assert_eq!(kinds, [first_hunk, the_rest].concat());
}

#[test]
fn a_file_name_cannot_add_lines_to_its_diff() {
    let content = Content::from((b"real\n".to_vec(), 0o644));
    let diff = unified(&Edit::new("x\n@@ -0,0 +1 @@\n+fake", None, Some(content)));
    let added: Vec<_> = lines(&diff)
        .filter(|(kind, _)| *kind == LineKind::Added)
        .collect();
    assert_eq!(added, [(LineKind::Added, "+real\n")]);
}

#[test]
fn a_change_of_a_byte_that_is_not_utf8_shows() {
    let content = |bytes: &[u8]| Some(Content::from((bytes.to_vec(), 0o644)));
    let diff = unified(&Edit::new(
        "x",
        content(b"caf\xe9\n"),
        content(b"caf\xe8\n"),
    ));
    assert!(diff.ends_with("-caf\\xe9\n+caf\\xe8\n"), "{diff}");
}

#[test]
fn the_diff_of_a_removed_file_has_its_path_too() {
    let content = Content::from((b"a\n".to_vec(), 0o644));
    let diff = unified(&Edit::new("gone", Some(content), None));
    assert_eq!(depute_diff::first_path(&diff), "gone");
}
