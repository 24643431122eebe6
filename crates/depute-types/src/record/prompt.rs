//! What a person, or the agent above, has said to an agent.

/// One message of a person or of the calling agent, as the model was sent it. A summary never replaces it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prompt {
    /// The words, with the body of any skill that they start.
    pub text: String,
    /// How far the agent got with it.
    pub state: PromptState,
}

/// How far an agent got with a [`Prompt`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PromptState {
    /// It belongs to the work that is under way.
    Open,
    /// The agent has answered it.
    Finished,
    /// A person stopped the agent before it had answered, and then gave it another.
    Stopped,
}

impl Prompt {
    /// A prompt that the agent has yet to answer.
    pub fn open(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            state: PromptState::Open,
        }
    }

    /// Gives each of these prompts that is open this `state`.
    pub fn close_open(prompts: &mut [Self], state: PromptState) {
        for prompt in prompts {
            if prompt.state == PromptState::Open {
                prompt.state = state;
            }
        }
    }
}
