//! The process of one command.

use std::{
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use depute_confine::{Confiner, Reach, Tether};
use depute_types::Cancel;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    process::{Child, Command},
    time::{sleep, timeout},
};

use crate::output::HeadAndTail;

/// How long to read on after the shell has gone. A process that left its group may hold the pipe for ever.
const DRAIN: Duration = Duration::from_millis(200);

/// Dropping it kills its group, so that dropping a call leaves nothing behind.
struct Process {
    child: Child,
    group: Option<Pid>,
    tether: Option<Tether>,
}

impl Process {
    fn kill(&mut self) {
        // A supervisor must end the rest before it is killed itself.
        self.tether = None;
        // It may not lead its group yet.
        let _ = self.child.start_kill();
        self.group
            .take()
            .map(|leader| kill_process_group(leader, Signal::KILL));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) struct Shell {
    process: Process,
    output: io::PipeReader,
}

impl Shell {
    pub(crate) fn start(
        mut command: std::process::Command,
        confined: Option<(&Confiner, &Reach)>,
    ) -> io::Result<Self> {
        let ((output, writer), runtime) = (io::pipe()?, tokio::runtime::Handle::current());
        // It takes the command, so that our copies of the pipe's writing end go with it.
        let start = move |command: std::process::Command| {
            let _entered = runtime.enter();
            Command::from(command)
                .stdin(Stdio::null())
                .stdout(writer.try_clone()?)
                .stderr(writer)
                .spawn()
        };
        let (child, tether) = match confined {
            Some((confiner, reach)) => confiner
                .spawn(&command, reach, start)
                .map(|(child, it)| (child, Some(it)))?,
            None => {
                std::os::unix::process::CommandExt::process_group(&mut command, 0);
                (start(command)?, None)
            }
        };
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self {
            process: Process {
                child,
                group,
                tether,
            },
            output,
        })
    }

    /// Gives `None` if it had to be ended.
    pub(crate) async fn finish(
        mut self,
        limit: Duration,
        cancel: &Cancel,
        output: &mut HeadAndTail,
    ) -> io::Result<Option<ExitStatus>> {
        let mut reader = pipe::Receiver::from_owned_fd(self.output.into())?;
        let mut buffer = vec![0; 16 * 1024];
        let mut collect = async || {
            while let Ok(count @ 1..) = reader.read(&mut buffer).await {
                output.push(&buffer[..count]);
            }
        };
        let collecting = async {
            collect().await;
            std::future::pending().await
        };
        let status = tokio::select! {
            status = self.process.child.wait() => Some(status),
            () = sleep(limit) => None,
            () = cancel.cancelled() => None,
            never = collecting => never,
        };
        self.process.kill();
        let _ = timeout(DRAIN, async {
            tokio::join!(collect(), self.process.child.wait())
        })
        .await;
        status.transpose()
    }
}
