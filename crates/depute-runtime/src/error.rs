use depute_catalog::UnknownProvider;
use depute_policy::ModelChoiceError;
use depute_registry::LookupError;
use depute_types::ModelError;

/// Why a run could not start. Nothing was sent to a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The name gives no agent.
    #[error(transparent)]
    Agent(#[from] LookupError),
    /// The agent's tool list names only tools that aren't here.
    #[error("the agent `{0}` has no tool to work with: {1}")]
    NoTools(String, String),
    /// The agent is for people to spawn, and a model asked.
    #[error("the agent `{0}` is not offered to models; a person can run it with `depute spawn`")]
    NotOffered(String),
    /// The instructions file is refused, or can't be read.
    #[error("the instructions file can't be used: {0}")]
    Instructions(String),
    /// Some rules can't be read, and nothing runs without them.
    #[error("{0}")]
    Rules(String),
    /// Nothing names a model.
    #[error(
        "no model is set up. Do one of these:\n  \
         - set a provider's key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY\n  \
         - store a key, or sign in, with `depute login PROVIDER`\n  \
         - use a local server, such as `--model ollama/qwen3`\n  \
         - name a model in DEPUTE_MODEL, or as `model` in the settings"
    )]
    NoModel,
    /// The model that was asked for matches nothing.
    #[error(transparent)]
    ModelChoice(#[from] ModelChoiceError),
    /// The model's provider isn't known.
    #[error(transparent)]
    Provider(#[from] UnknownProvider),
    /// The model can't be called, as without a key.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// There is a cost limit, and the model's price isn't known.
    #[error(
        "--max-cost can't bind `{0}`, whose price isn't known; use --max-tokens, or set the provider's `price`"
    )]
    NoPrice(depute_types::ModelRef),
    /// The run's record can't be started.
    #[error(transparent)]
    Record(std::io::Error),
    /// The output schema is itself invalid, or refers to another document.
    #[error("the output schema can't be used: {0}")]
    Schema(String),
    /// A batch has lines that can't be planned.
    #[error("the batch can't start, and nothing was spent:{0}")]
    Batch(String),
    /// A batch was taken for a single run, or the reverse; this is the command that fits.
    #[error("that is another kind of run; use `{0}`")]
    WrongResume(String),
    /// There is nothing to do.
    #[error("the task is empty; say what the agent should do")]
    EmptyTask,
    /// A skill that was chosen isn't there, or can't be read.
    #[error("{0}")]
    Skill(String),
    /// The run or child with this id has no change to apply, for this reason.
    #[error("`{0}` has no kept change: {1}")]
    NothingKept(depute_types::RunId, &'static str),
    /// The commits of the run or agent with this id can't be brought into the project, for this reason.
    #[error("the commits of `{0}` can't be brought in: {1}")]
    Import(depute_types::RunId, String),
    /// The sub-agent with this id can't go on, for this reason.
    #[error("`{0}` can't be followed up: {1}")]
    FollowUp(depute_types::RunId, String),
    /// That is something for the main agent, and this conversation is with a sub-agent.
    #[error("only a conversation with the main agent can spawn others")]
    NotMain,
}
