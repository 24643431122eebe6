//! One run of a script, on a thread of its own.

use std::{sync::mpsc, thread};

use depute_types::{
    BoxFuture, Cancel, ScriptError, ScriptInput, ScriptRequest, ScriptRun, ScriptStep,
};
use rquickjs::{Ctx, Function, Object};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::{
    machine::{SCRIPT, evaluate, failure, thrown_error, with_machine},
    source::Source,
};

const GLOBALS: &str = include_str!("globals.js");

/// One step to take, and where its outcome goes.
type Order = (ScriptInput, oneshot::Sender<ScriptStep>);

/// Dropping this stops the script, even in the middle of a loop.
pub(crate) struct Run {
    orders: mpsc::Sender<Order>,
    stop: Cancel,
}

impl Run {
    pub(crate) fn start(source: Source, args: Option<String>) -> Result<Self, ScriptError> {
        let (orders, received) = mpsc::channel();
        let stop = Cancel::new();
        let run = Self {
            orders,
            stop: stop.clone(),
        };
        thread::Builder::new()
            .name("script".into())
            .stack_size(4 << 20)
            .spawn(move || serve(&source, args.as_deref(), &received, stop))
            .map_err(|error| ScriptError::new(format!("the script can't get a thread: {error}")))?;
        Ok(run)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl ScriptRun for Run {
    fn step(&mut self, input: ScriptInput) -> BoxFuture<'_, ScriptStep> {
        let (sender, step) = oneshot::channel();
        // If the thread has ended, the sender is dropped with the order.
        let _ = self.orders.send((input, sender));
        Box::pin(async {
            let ended = || ScriptStep::failed(ScriptError::new("the script has ended"));
            step.await.unwrap_or_else(|_| ended())
        })
    }
}

/// Takes the script's steps as they are ordered, until the machine fails or nobody orders more.
fn serve(source: &Source, args: Option<&str>, orders: &mpsc::Receiver<Order>, stop: Cancel) {
    let mut waiting = None;
    let outcome = with_machine(stop, |machine| {
        let script = Script::load(machine, source, args)?;
        for (input, sender) in orders {
            waiting = Some(sender);
            let step = script.step(&input)?;
            if let Some(sender) = waiting.take() {
                let _ = sender.send(step);
            }
        }
        Ok(())
    });
    if let Err(error) = outcome
        && let Some(sender) = waiting.or_else(|| Some(orders.recv().ok()?.1))
    {
        let _ = sender.send(ScriptStep::failed(error));
    }
}

/// What `globals.js` says after a step.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Requested {
        request: ScriptRequest,
    },
    /// `parallel` or `pipeline` has turned this into `null`.
    Swallowed(Thrown),
    Returned {
        #[serde(default)]
        value: Value,
    },
    Threw(Thrown),
}

#[derive(Deserialize)]
struct Thrown {
    message: String,
    stack: Option<String>,
}

/// A script in its machine, with the two functions by which `globals.js` lets it be driven.
struct Script<'a, 'js> {
    machine: &'a Ctx<'js>,
    source: &'a Source,
    receive: Function<'js>,
    take_events: Function<'js>,
}

impl<'a, 'js> Script<'a, 'js> {
    fn load(
        machine: &'a Ctx<'js>,
        source: &'a Source,
        args: Option<&str>,
    ) -> Result<Self, ScriptError> {
        let failed = |error| failure(machine, &error);
        let set_up: Function<'_> = evaluate(machine, "globals", GLOBALS)?;
        let body: Function<'_> = evaluate(machine, SCRIPT, &source.function())?;
        let driver: Object<'_> = set_up.call((body, args)).map_err(failed)?;
        Ok(Self {
            machine,
            source,
            receive: driver.get("receive").map_err(failed)?,
            take_events: driver.get("takeEvents").map_err(failed)?,
        })
    }

    /// Gives the script its input, and runs it until it waits or ends.
    fn step(&self, input: &ScriptInput) -> Result<ScriptStep, ScriptError> {
        let failed = |error| failure(self.machine, &error);
        let unreadable = |error| {
            ScriptError::new(format!(
                "a value of the script's can't be passed on: {error}"
            ))
        };
        let input = serde_json::to_string(input).map_err(unreadable)?;
        self.receive.call::<_, ()>((input,)).map_err(failed)?;
        self.machine
            .drain_jobs()
            .map_err(|error| ScriptError::new(error.to_string()))?;
        let events: String = self.take_events.call(()).map_err(failed)?;

        let mut step = ScriptStep::default();
        for event in serde_json::from_str::<Vec<Event>>(&events).map_err(unreadable)? {
            match event {
                Event::Requested { request } => step.requests.push(request),
                Event::Swallowed(thrown) => step.swallowed.push(self.describe(&thrown)),
                Event::Returned { value } => step.ending = Some(Ok(value)),
                Event::Threw(thrown) => step.ending = Some(Err(self.describe(&thrown))),
            }
            if step.ending.is_some() {
                break;
            }
        }
        Ok(step)
    }

    fn describe(&self, thrown: &Thrown) -> ScriptError {
        let mut error = thrown_error(&thrown.message, thrown.stack.as_deref());
        if thrown.stack.is_none() {
            error.line = self.source.line_of_plain_throw();
        }
        error
    }
}
