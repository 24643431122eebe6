//! The scripted model that runs in process.

use std::sync::Arc;

use depute_testkit::{Reply, ScriptedModel};
use depute_types::{
    Message, ModelError, ModelErrorKind, ModelRef, ModelSource, ModelSpec, Request, Stop,
    ToolResult, Wire,
};
use serde_json::json;
use tokio::time::Instant;

fn task(text: &str) -> Vec<Arc<Message>> {
    vec![Arc::new(Message::User(text.into()))]
}

async fn ask(
    source: &ScriptedModel,
    history: &[Arc<Message>],
) -> Result<depute_types::Reply, ModelError> {
    let spec = ModelSpec::new(ModelRef::new("lab", "small"), Wire::Chat);
    let mut model = source.open(&spec).unwrap();
    model.reply(Request::new("System", history)).await
}

/// The history after one turn, in which each call was answered with "Seen".
async fn after_one_turn(source: &ScriptedModel) -> Vec<Arc<Message>> {
    let mut history = task("Task");
    let reply = ask(source, &history).await.unwrap().message;
    let results = reply
        .calls
        .iter()
        .map(|call| ToolResult::new(call, Ok("Seen".into())))
        .collect();
    history.push(Arc::new(Message::Assistant(reply)));
    history.push(Arc::new(Message::Results(results)));
    history
}

#[tokio::test]
async fn a_sequence_is_given_in_order_and_its_last_reply_repeats() {
    let source = ScriptedModel::sequence(vec![Reply::text("One"), Reply::text("Two")]);
    for expected in ["One", "Two", "Two"] {
        let reply = ask(&source, &task("Task")).await.unwrap();
        assert_eq!(reply.message.text, expected);
    }
}

#[tokio::test]
async fn a_script_is_chosen_by_task_and_its_reply_by_turn() {
    let source = ScriptedModel::scripted([
        ("Other", vec![Reply::text("Wrong")]),
        ("Ta", vec![Reply::call("look", json!({})), Reply::echo()]),
    ]);
    let history = after_one_turn(&source).await;
    assert_eq!(ask(&source, &history).await.unwrap().message.text, "Seen");
}

#[tokio::test]
async fn a_task_without_a_script_is_rejected() {
    let source = ScriptedModel::scripted([("Other", vec![Reply::text("Wrong")])]);
    let error = ask(&source, &task("Task")).await.unwrap_err();
    assert_eq!(error.kind(), ModelErrorKind::Rejected);
}

#[tokio::test]
async fn a_reply_has_the_scripted_usage_and_stop() {
    let source = ScriptedModel::sequence(vec![Reply::text("Half").usage(9, 4, 2).cut_off()]);
    let reply = ask(&source, &task("Task")).await.unwrap();
    assert_eq!(reply.stop, Stop::CutOff);
    assert_eq!(reply.usage.input_tokens, 9);
    assert_eq!(reply.usage.cache_read_tokens, 4);
    assert_eq!(reply.usage.output_tokens, 2);
}

#[tokio::test(start_paused = true)]
async fn failures_throttling_and_delays_add_up_on_tokios_clock() {
    let slow = Reply::text("Hi")
        .after_failures(2)
        .throttled_ms(300)
        .after_ms(40);
    let start = Instant::now();
    ask(&ScriptedModel::sequence(vec![slow]), &task("Task"))
        .await
        .unwrap();
    assert_eq!(start.elapsed().as_millis(), 2340);
}

#[tokio::test(start_paused = true)]
async fn the_peak_counts_only_requests_that_overlap() {
    let source = ScriptedModel::sequence(vec![Reply::text("Hi").after_ms(10)]);
    let history = task("Task");
    ask(&source, &history).await.unwrap();
    tokio::try_join!(ask(&source, &history), ask(&source, &history)).unwrap();
    assert_eq!(source.peak(), 2);
}

#[tokio::test]
#[should_panic(expected = "a call has no result")]
async fn an_unanswered_call_fails_the_test() {
    let source = ScriptedModel::sequence(vec![Reply::call("look", json!({}))]);
    let mut history = after_one_turn(&source).await;
    history[2] = Arc::new(Message::User("Next".into()));
    let _ = ask(&source, &history).await;
}

#[tokio::test]
#[should_panic(expected = "the signed prefix was edited")]
async fn an_edit_before_signed_thinking_fails_the_test() {
    let source = ScriptedModel::sequence(vec![Reply::call("look", json!({})).thinking()]);
    let mut history = after_one_turn(&source).await;
    history[0] = Arc::new(Message::User("Edited".into()));
    let _ = ask(&source, &history).await;
}
