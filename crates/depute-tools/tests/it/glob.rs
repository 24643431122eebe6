//! `glob`.

use depute_testkit::assert_has;
use serde_json::json;

use crate::Bench;

/// Paths that a glob would misread, or that a search would skip.
pub(crate) const AWKWARD_PATHS: [&str; 6] = [
    "app/[id]/page.tsx",
    "app/[[...slug]]/(shop)/a.tsx",
    "{{name}}/a{b.txt",
    "a\\b?.txt",
    "dist/g.rs",
    "target/e.rs",
];

#[tokio::test]
async fn files_are_sorted_and_ignored_ones_are_left_out() {
    let found = Bench::with_files_to_search().glob("**/*.rs").await.unwrap();
    assert_eq!(found, ".config/d.rs\na.rs\nb.rs\nbinary.rs\nsrc/c.rs\n");
}

#[tokio::test]
async fn a_pattern_may_have_a_leading_dot_question_marks_and_braces() {
    let found = Bench::with_files_to_search()
        .glob("./?.{rs,md}")
        .await
        .unwrap();
    assert_eq!(found, "a.rs\nb.rs\n");
}

#[tokio::test]
async fn an_ignored_folder_is_searched_when_it_is_named() {
    let bench = Bench::with_files_to_search();
    for (folder, file) in [
        ("target", "target/e.rs\n"),
        ("dist", "dist/g.rs\n"),
        ("node_modules", "node_modules/f.rs\n"),
    ] {
        assert_eq!(
            bench
                .ok("glob", json!({"pattern": "*.rs", "path": folder}))
                .await,
            file
        );
    }
}

#[tokio::test]
async fn an_invalid_pattern_is_an_error() {
    let error = Bench::with_files_to_search().glob("[a").await.unwrap_err();
    assert_has!(error, "unclosed");
}

#[tokio::test]
async fn a_path_that_exists_is_found_as_it_is_typed() {
    let bench = Bench::with_files_to_search();
    for path in AWKWARD_PATHS {
        bench.world.write(path, "needle");
        assert_eq!(bench.glob(path).await.unwrap(), format!("{path}\n"));
    }
}

#[tokio::test]
async fn brackets_in_a_name_combine_with_wildcards() {
    let bench = Bench::with_files_to_search();
    for path in AWKWARD_PATHS {
        bench.world.write(path, "needle");
    }
    for pattern in ["app/[id]/*.{tsx,ts}", "**/[id]/**"] {
        assert_eq!(bench.glob(pattern).await.unwrap(), "app/[id]/page.tsx\n");
    }
}

#[tokio::test]
async fn a_bare_name_is_found_at_any_depth() {
    let found = Bench::with_files_to_search().glob("c.rs").await.unwrap();
    assert_eq!(found, "src/c.rs\n");
}

#[tokio::test]
async fn a_folders_name_is_answered_with_the_pattern_for_its_files() {
    let advice = Bench::with_files_to_search().glob("src").await.unwrap();
    assert_has!(advice, "src/**");
}

#[tokio::test]
async fn a_pattern_may_lead_through_a_link_or_upward() {
    let bench = Bench::with_files_to_search();
    bench.world.write("app/page.tsx", "");
    bench.world.link("linked", "src");
    for pattern in ["linked/*", "app/../src/*"] {
        assert_eq!(bench.glob(pattern).await.unwrap(), "src/c.rs\n");
    }
}

#[tokio::test]
async fn a_denied_file_or_a_link_to_the_outside_is_never_listed() {
    let bench = Bench::with_files_to_search();
    for pattern in ["private/i.rs", "private/*", "out.rs"] {
        assert_has!(bench.glob(pattern).await.unwrap(), "No files match");
    }
}

#[tokio::test]
async fn a_search_outside_the_project_is_refused() {
    let bench = Bench::with_files_to_search();
    assert_has!(
        bench
            .error("glob", json!({"pattern": "*", "path": "home"}))
            .await,
        "outside"
    );
    for pattern in ["home/j.rs", "../home/*", "~/*"] {
        assert_has!(bench.glob(pattern).await.unwrap_err(), "outside");
    }
}
