//! The record stage of a call: its start is recorded, so that a resume never repeats a change.

use depute_types::{Effect, ToolKind, WaitCause};
use tokio::sync::SemaphorePermit;

use super::call::PreparedCall;
use crate::{
    run_error::RunError,
    supervisor::{Node, OwnedStep},
};

/// Waits for a command slot if the call needs one, and then records that the call starts. Keep the slot until it ends.
///
/// The slot comes first, so that a command that was only queued doesn't count as interrupted after a crash.
pub(super) async fn begin<'a>(
    node: &'a Node,
    call: &PreparedCall,
) -> Result<Option<SemaphorePermit<'a>>, RunError> {
    let spec = call.spec();
    let mut slot = None;
    if spec.effect == Effect::Execute && spec.kind == ToolKind::Local && !call.is_background() {
        slot = node
            .queue(
                WaitCause::CommandSlot,
                node.session().command_slots.acquire(),
            )
            .await?
            .ok();
    }
    // A call that only reads is safe to repeat.
    if spec.effect != Effect::Read {
        if let Some(index) = call.index {
            node.record(|| OwnedStep::Calling(index));
        }
        node.flush_record().await?;
    }
    Ok(slot)
}
