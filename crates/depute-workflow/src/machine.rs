//! One instance of QuickJS, with its limits.

use depute_types::{Cancel, ScriptError};
use rquickjs::{
    Coerced, Context, Ctx, FromJs, Runtime, Value,
    context::{EvalOptions, intrinsic},
};

const MAX_MEMORY_MEBIBYTES: usize = 128;
/// Half of the stack that a thread has by default.
const MAX_STACK_BYTES: usize = 1 << 20;
/// The file name that a script has in the stacks of errors.
pub(crate) const SCRIPT: &str = "script";

/// The standard objects, without those that tell the time or show when memory is freed.
type Intrinsics = (
    intrinsic::Date,
    intrinsic::Eval,
    intrinsic::RegExpCompiler,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::Proxy,
    intrinsic::MapSet,
    intrinsic::TypedArrays,
    intrinsic::Promise,
);

/// Does `work` in a new instance, whose code is interrupted once `stop` is cancelled.
pub(crate) fn with_machine<T>(
    stop: Cancel,
    work: impl FnOnce(&Ctx<'_>) -> Result<T, ScriptError>,
) -> Result<T, ScriptError> {
    let no_engine = |error| ScriptError::new(format!("JavaScript can't be run: {error}"));
    let runtime = Runtime::new().map_err(no_engine)?;
    runtime.set_memory_limit(MAX_MEMORY_MEBIBYTES << 20);
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    runtime.set_interrupt_handler(Some(Box::new(move || stop.is_cancelled())));
    let context = Context::custom::<Intrinsics>(&runtime).map_err(no_engine)?;
    context.with(|machine| work(&machine))
}

/// Evaluates `code` in strict mode. The stacks of errors call it `file`.
pub(crate) fn evaluate<'js, T: FromJs<'js>>(
    machine: &Ctx<'js>,
    file: &str,
    code: &str,
) -> Result<T, ScriptError> {
    let mut options = EvalOptions::default();
    options.filename = Some(file.into());
    let result = machine.eval_with_options(code, options);
    result.map_err(|error| failure(machine, &error))
}

/// Checks the syntax of an expression that starts on a script's first line. It runs nothing.
pub(crate) fn check_syntax(machine: &Ctx<'_>, expression: &str) -> Result<(), ScriptError> {
    // All of the code is parsed before its first statement runs, and that one ends it.
    const PARSED: &str = "parsed";
    match evaluate::<()>(machine, SCRIPT, &format!("throw '{PARSED}';{expression}")) {
        Err(error) if error.message != PARSED => Err(error),
        _ => Ok(()),
    }
}

/// Describes why a call into the machine has failed.
pub(crate) fn failure(machine: &Ctx<'_>, error: &rquickjs::Error) -> ScriptError {
    if !error.is_exception() {
        return ScriptError::new(error.to_string());
    }
    let thrown = machine.catch();
    let text = |value: Value<'_>| Some(value.get::<Coerced<String>>().ok()?.0);
    let stack = thrown.as_exception().and_then(|error| error.stack());
    match text(thrown.clone()) {
        // With no memory for an error, QuickJS throws `null`.
        Some(message) if !thrown.is_null() => thrown_error(&message, stack.as_deref()),
        _ => out_of_memory(),
    }
}

/// The error for a thrown value, with the first of the script's lines that its `stack` has.
pub(crate) fn thrown_error(message: &str, stack: Option<&str>) -> ScriptError {
    let line_of = |frame: &str| {
        let (_, position) = frame.rsplit_once(&format!("{SCRIPT}:"))?;
        position.split([':', ')']).next()?.parse().ok()
    };
    let line = stack.and_then(|stack| stack.lines().find_map(line_of));
    match message {
        "InternalError: out of memory" | "InternalError: string too long" => ScriptError {
            line,
            ..out_of_memory()
        },
        _ => ScriptError {
            line,
            ..ScriptError::new(message)
        },
    }
}

fn out_of_memory() -> ScriptError {
    ScriptError::new(format!(
        "the script needs more than its {MAX_MEMORY_MEBIBYTES} MiB of memory; have agents keep large texts in files"
    ))
}
