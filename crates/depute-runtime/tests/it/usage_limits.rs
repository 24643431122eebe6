//! Waiting for the end of a provider's usage limit.

use std::{sync::Arc, time::Duration};

use depute_runtime::chat::Chat;
use depute_testkit::{Reply, ScriptedModel};
use depute_types::{Answer, Status};
use tokio::time::Instant;

use crate::{
    approvals::Person,
    lab::{Lab, statuses},
};

/// It is longer than a sub-agent's time limit.
const LIMIT: Duration = Duration::from_secs(3 * 3600);

/// A main agent whose three children meet the limit.
fn lab() -> Lab {
    let end = Instant::now() + LIMIT;
    Lab::new(ScriptedModel::start(move |request| {
        match (request.task(), request.turn()) {
            ("go", 0) => Reply::spawns("explore", ["child"; 3]),
            _ if Instant::now() < end => Reply::usage_limit(end - Instant::now()),
            _ => Reply::text("Done"),
        }
    }))
}

#[tokio::test(start_paused = true)]
async fn the_whole_tree_waits_only_if_max_wait_is_long_enough() {
    for (max_wait, status) in [
        (None, Status::Failed),
        (Some(LIMIT / 2), Status::Failed),
        (Some(LIMIT), Status::Completed),
    ] {
        let mut lab = lab();
        lab.limits.max_wait = max_wait;
        let report = lab.run().await;
        assert_eq!(
            (report.status, statuses(&report)),
            (status, vec![status; 3])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_keeps_coming_back_uses_up_max_wait() {
    let mut lab = Lab::sequence([Reply::usage_limit(Duration::ZERO)]);
    lab.limits.max_wait = Some(Duration::from_secs(3));
    assert_eq!(
        (lab.run().await.status, lab.model.requests().len()),
        (Status::Failed, 5)
    );
}

#[tokio::test(start_paused = true)]
async fn a_chat_asks_once_for_all_of_its_agents() {
    for (answer, status) in [
        (Answer::Once, Status::Completed),
        (Answer::No(String::new()), Status::Failed),
    ] {
        let lab = lab();
        let session = lab.builder().build();
        let plan = session.plan_main(None, None).unwrap();
        let mut chat = Chat::new(session, plan, None).unwrap();
        let person = Person::new([answer]);
        let report = lab
            .finish(chat.say("go").unwrap().approver(Arc::clone(&person) as _))
            .await;
        assert_eq!(
            (report.status, statuses(&report)),
            (status, vec![status; 3])
        );
        assert_eq!(person.asked.lock().len(), 1);
    }
}
