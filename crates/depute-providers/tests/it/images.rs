//! Which image is left out, and when.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use depute_testkit::{Reply, Server, Wire};
use depute_types::{AssistantMessage, Image, Message, ToolCall, ToolOutput, ToolResult};
use serde_json::json;

use crate::{Conversation, model_on, on_every_wire, refusal};

/// The start of a PNG, which is all that its size is read from.
fn png(width: u32) -> Image {
    let mut bytes = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec();
    bytes.extend(width.to_be_bytes());
    bytes.extend(1_u32.to_be_bytes());
    Image::new("image/png", BASE64_STANDARD.encode(bytes))
}

/// Adds a turn whose one result has images of these widths.
fn look_at(conversation: &mut Conversation, widths: &[u32]) {
    let call = ToolCall::new(format!("call_{}", conversation.history.len()), "look", "{}");
    let mut output = ToolOutput::from("Pictures");
    output.images = widths.iter().map(|width| png(*width)).collect();
    let results = Message::Results(vec![ToolResult::new(&call, Ok(output))]);
    let reply = Message::Assistant(AssistantMessage::new("", vec![call]));
    conversation.history.extend([reply, results].map(Arc::new));
}

fn last_sent(server: &Server, widths: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let text = server.requests().pop().unwrap().text;
    let widths = widths.into_iter();
    widths
        .filter(|width| text.contains(&png(*width).base64))
        .collect()
}

fn refusing(width: u32, message: &'static str) -> Server {
    Server::start(
        move |request| match request.text.contains(&png(width).base64) {
            true => refusal(400, message),
            false => Reply::text("Seen"),
        },
    )
}

#[tokio::test]
async fn of_one_results_images_only_the_faulty_one_goes() {
    on_every_wire(async |wire| {
        let server = refusing(2, "Could not process image");
        let mut conversation = Conversation::new(&server, model_on(wire));
        look_at(&mut conversation, &[1, 2, 3]);
        conversation.ask().await.unwrap();
        assert_eq!(last_sent(&server, 1..4), [1, 3], "{wire:?}");
        assert_eq!(conversation.warnings.lock().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn an_early_image_that_is_past_a_named_limit_is_found_at_once() {
    let server = refusing(
        2400,
        "image dimensions exceed max allowed size for many-image requests: 2000 pixels",
    );
    let mut conversation = Conversation::new(&server, model_on(Wire::Messages));
    for width in [2400].into_iter().chain(1..21) {
        look_at(&mut conversation, &[width]);
    }
    conversation.ask().await.unwrap();
    assert_eq!(
        (last_sent(&server, 1..21).len(), server.requests().len()),
        (20, 2)
    );
}

#[tokio::test]
async fn images_that_were_left_out_in_vain_come_back() {
    let about_images = refusal(400, "No image may be sent today");
    let server = Server::sequence(vec![
        about_images.clone(),
        about_images,
        Reply::text("Seen"),
    ]);
    let mut conversation = Conversation::new(&server, model_on(Wire::Messages));
    look_at(&mut conversation, &[1]);
    conversation.ask().await.unwrap_err();
    conversation.ask().await.unwrap();
    assert_eq!(
        (last_sent(&server, [1]), conversation.warnings.lock().len()),
        (vec![1], 0)
    );
}

#[tokio::test]
async fn an_error_that_only_echoes_the_word_is_not_about_an_image() {
    let task = "Resize the image";
    let error = json!({"error": {"message": format!("Invalid value: {task}")}});
    let server = Server::sequence(vec![Reply::http(400, error), Reply::text("Seen")]);
    let mut conversation = Conversation::new(&server, model_on(Wire::Messages));
    conversation.history[0] = Arc::new(Message::User(task.into()));
    look_at(&mut conversation, &[1]);
    conversation.ask().await.unwrap_err();
}
