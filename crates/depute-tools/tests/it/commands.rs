use depute_testkit::{assert_has, is_running, wait_until};
use serde_json::json;

use crate::Bench;

#[tokio::test]
async fn a_command_runs_in_the_project_without_input() {
    let bench = Bench::new();
    let output = bench
        .ok("bash", json!({"command": "pwd; cat; echo error >&2"}))
        .await;
    assert_eq!(output, format!("{}\nerror\n", bench.world.project));
    assert_eq!(
        bench
            .error("bash", json!({"command": "echo no; exit 3"}))
            .await,
        "no\n[exit code 3]"
    );
}

#[tokio::test]
async fn long_output_keeps_its_head_and_tail_after_a_timeout_too() {
    let bench = Bench::new();
    let output = bench
        .error(
            "bash",
            json!({"command": "seq 100000; sleep 600", "timeout": 2000}),
        )
        .await;
    assert!(output.starts_with("1\n2\n") && output.len() <= 32_000);
    assert_has!(
        output,
        "bytes left out",
        "99999\n100000\n[timed out after 2000 ms"
    );
}

#[tokio::test]
async fn a_call_ends_with_its_shell_and_takes_its_group_along() {
    let bench = Bench::new();
    let background = bench
        .ok("bash", json!({"command": "sleep 600 & echo $!"}))
        .await;
    wait_until(|| !is_running(background.trim()));
}
