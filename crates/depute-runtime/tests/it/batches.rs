use std::sync::Arc;

use depute_runtime::{Batch, Run};
use depute_testkit::{Reply, assert_has};
use depute_types::Status;
use parking_lot::Mutex;
use serde_json::json;

use crate::lab::Lab;

fn rows(count: usize) -> String {
    String::from_iter(
        (1..=count).map(|task| format!("{{\"agent\":\"explore\",\"task\":\"{task}\"}}\n")),
    )
}

type Taken = Vec<(usize, String)>;

/// A reader that takes each row's line and answer, until it has so many and stops reading.
fn read(batch: Batch, most: usize) -> (Run, Arc<Mutex<Taken>>) {
    let taken = Arc::new(Mutex::new(Vec::new()));
    let reader = taken.clone();
    let run = batch.start_delivering(move |row, report| {
        if reader.lock().len() == most {
            return Box::pin(std::future::pending());
        }
        reader.lock().push((row.line, report.answer));
        Box::pin(async { true })
    });
    (run, taken)
}

#[test]
fn a_batch_with_bad_lines_spends_nothing_and_names_them() {
    let lab = Lab::sequence([]);
    let refusal = |text: &str| lab.builder().build().batch(text, None).err().unwrap();
    let outside = json!({"agent": "explore", "task": "t", "instructions_file": lab.world.write("~/secret", "")});
    let rows = [
        r#"{"agent":"explore","task":"t"}"#,
        r#"{"agent":"explor","task":"t"}"#,
        r#"{"agent":"explore","tsak":"t"}"#,
        &outside.to_string(),
    ];
    let error = refusal(&(rows.join("\n") + &"\n{broken".repeat(20)));
    assert_has!(
        error,
        "line 2: there is no agent",
        "`explore`?",
        "line 3: `tsak`",
        "`task`?"
    );
    assert_has!(error, "line 4: the instructions", "line 21:", "and 3 more");
    let error = refusal(
        "{\"agent\":\"explore\",\"task\":\"a\",\"task\":\"b\"}\n{\"id\":12345678901234567890123}",
    );
    assert_has!(error, "line 1: a key appears twice", "line 2: this `id`");
    assert!(lab.model.requests().is_empty() && lab.journal().ids().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_stops_holds_up_the_rows_and_a_resume_gives_it_what_it_missed() {
    for is_killed in [false, true] {
        let mut lab = Lab::sequence([Reply::text("ok").usage(10, 0, 1)]);
        lab.limits.max_parallel = 2;
        let (run, first) = read(lab.builder().build().batch(&rows(9), None).unwrap(), 3);
        if is_killed {
            tokio::time::timeout(std::time::Duration::from_secs(1), run.finish())
                .await
                .unwrap_err();
        } else {
            assert_eq!(lab.finish_within(run, 1000).await.status, Status::Cancelled);
        }
        assert_eq!(lab.model.requests().len(), 5);

        let resumed = || {
            let (record, recorder) = lab.journal().reopen("last").unwrap();
            lab.builder().resume_batch(record.root, recorder).unwrap()
        };
        let (run, second) = read(resumed(), 9);
        let summary = run.finish().await;
        let mut all = [first.lock().clone(), second.lock().clone()].concat();
        all.sort();
        assert_eq!(
            all,
            Vec::from_iter((1..=9).map(|line| (line, "ok".to_owned())))
        );
        assert_eq!(
            (
                summary.status,
                summary.usage.tokens(),
                lab.model.requests().len()
            ),
            (Status::Completed, 99, 9)
        );
        assert!(resumed().rows().is_empty());
    }
}
