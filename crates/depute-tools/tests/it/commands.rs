//! `bash`, without confinement.

use depute_testkit::{assert_has, is_running, wait_until};
use serde_json::json;

use crate::Bench;

#[tokio::test]
async fn a_command_runs_in_the_project_without_input() {
    let bench = Bench::new();
    let output = bench.bash("pwd; cat; echo error >&2").await.unwrap();
    assert_eq!(output, format!("{}\nerror\n", bench.world.project));
}

#[tokio::test]
async fn a_failing_command_gives_its_output_and_exit_code() {
    let error = Bench::new().bash("echo no; exit 3").await.unwrap_err();
    assert_eq!(error, "no\n[exit code 3]");
}

#[tokio::test]
async fn long_output_keeps_its_head_and_tail_after_a_timeout_too() {
    let arguments = json!({"command": "seq 100000; sleep 600", "timeout": 2000});
    let output = Bench::new().error("bash", arguments).await;
    assert!(output.starts_with("1\n2\n"));
    assert!(output.len() <= 32_000);
    assert_has!(
        output,
        "bytes left out",
        "99999\n100000\n[timed out after 2000 ms"
    );
}

#[tokio::test]
async fn background_processes_end_with_the_shell() {
    let bench = Bench::new();
    let pid = bench.bash("sleep 600 & echo $!").await.unwrap();
    wait_until(|| !is_running(pid.trim()));
}
