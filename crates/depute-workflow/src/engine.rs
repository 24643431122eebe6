//! The crate's way in.

use depute_types::{ScriptEngine, ScriptError, ScriptMeta, ScriptRun};

use crate::{run::Run, source::Source};

/// Runs scripts in QuickJS. Each run has a thread and a heap of its own.
#[derive(Debug, Clone, Copy, Default)]
pub struct QuickJs;

impl ScriptEngine for QuickJs {
    fn read_meta(&self, script: &str) -> Result<ScriptMeta, ScriptError> {
        Source::of(script)?.meta()
    }

    fn check(&self, script: &str) -> Result<ScriptMeta, ScriptError> {
        let source = Source::of(script)?;
        source.check_body()?;
        source.meta()
    }

    fn start(&self, script: &str, args: Option<&str>) -> Result<Box<dyn ScriptRun>, ScriptError> {
        let run = Run::start(Source::of(script)?, args.map(String::from))?;
        Ok(Box::new(run))
    }
}
