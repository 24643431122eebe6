//! Holds a conversation with the main agent. Each argument is one input, such as `"Add a test" /diff /undo`.

#![expect(clippy::print_stdout)]

use depute::{
    Conversation, Host, Project,
    host::{ConversationError, Opening, Response},
    types::Cancel,
};

async fn converse(project: Project, inputs: &[String]) -> Result<Vec<String>, ConversationError> {
    let mut conversation = Conversation::new(project, Opening::default())?;
    let mut said = Vec::new();
    for input in inputs {
        said.push(match conversation.take(input)? {
            // A turn takes an observer, an approver and a cancellation token, as any run does.
            Response::Turn(turn) => turn.finish().await.answer,
            Response::Text(text) => text,
            Response::Diffs(files) => files.into_iter().map(|file| file.diff).collect(),
            Response::Command(command) => {
                let mut output = String::new();
                command
                    .run(&Cancel::new(), |text| output.push_str(text))
                    .await;
                output
            }
            _ => break,
        });
    }
    Ok(said)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let inputs: Vec<_> = std::env::args().skip(1).collect();
    let project = Host::from_env()?.project(".")?;
    println!("{}", converse(project, &inputs).await?.join("\n\n"));
    Ok(())
}

#[cfg(test)]
#[tokio::test]
async fn an_edit_is_shown_and_undone_and_the_model_is_told()
-> Result<(), Box<dyn std::error::Error>> {
    use depute_testkit::{Reply, Server, World, assert_has};

    let write = Reply::call(
        "write_file",
        serde_json::json!({"path": "notes", "content": "Hello\n"}),
    );
    let server = Server::sequence(vec![write, Reply::text("Written."), Reply::text("I see.")]);
    let world = World::new().with_anthropic(&server);
    let project =
        Host::load(depute::host::Environment::new(world.variables())?)?.project(&world.project)?;
    let said = converse(
        project,
        &["Write notes", "/diff", "/undo", "Well?"].map(String::from),
    )
    .await?;
    assert_eq!(
        said,
        [
            "Written.",
            "--- /dev/null\n+++ b/notes\n@@ -0,0 +1 @@\n+Hello\n",
            "Reverted notes",
            "I see."
        ]
    );
    assert_has!(
        server.requests()[2].user_texts().concat(),
        "undone in these files (1): notes",
        "Well?"
    );
    Ok(())
}
