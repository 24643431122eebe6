//! What is left of a history after its summary.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
};

use depute_runtime::{LiveAgents, chat::Chat};
use depute_testkit::{Reply, Request, ScriptedModel, assert_has};
use depute_types::{RunId, Status};
use parking_lot::Mutex;
use proptest::prelude::*;
use serde_json::json;

use crate::lab::{Lab, look};

const SKILL: &str = "---\nname: style\ndescription: Our style.\n---\nSKILL-RULE";

fn read(path: &str) -> Reply {
    Reply::call("read_file", json!({"path": path}))
}

fn open_chat(lab: &Lab) -> Chat {
    let session = lab.builder().build();
    let plan = session.plan_main(None, None).unwrap();
    Chat::new(session, plan, None).unwrap()
}

/// It gives `replies` in order, and `summaries` to the requests for one. The last of each repeats.
fn lab_with(replies: Vec<Reply>, summaries: Vec<Reply>) -> Lab {
    let queues = Mutex::new([VecDeque::from(replies), VecDeque::from(summaries)]);
    Lab::new(ScriptedModel::start(move |request| {
        let queue = &mut queues.lock()[usize::from(request.asks_for_summary())];
        let reply = queue[0].clone();
        if queue.len() > 1 {
            queue.pop_front();
        }
        reply
    }))
}

fn summary_requests(lab: &Lab) -> Vec<Request> {
    let mut requests = lab.model.requests();
    requests.retain(Request::asks_for_summary);
    requests
}

#[tokio::test(start_paused = true)]
async fn each_earlier_request_is_marked_with_what_became_of_it() {
    let replies = vec![Reply::text("Shipped."), Reply::never(), Reply::text("Yes.")];
    let mut lab = lab_with(replies, vec![Reply::text("A summary.")]);
    let mut chat = open_chat(&lab);
    lab.finish(chat.say("Ship it.").unwrap()).await;
    lab.finish_within(chat.say("Rewrite it.").unwrap(), 1000)
        .await;
    lab.finish(chat.compact().unwrap()).await;
    lab.finish(chat.say("Is it out?").unwrap()).await;
    lab.finish(chat.compact().unwrap()).await;
    lab.finish(chat.say("Thanks.").unwrap()).await;
    assert_has!(
        lab.model.last().task(),
        "A finished request\n\nShip it.",
        "stopped halfway\n\nRewrite it.",
        "A finished request\n\nIs it out?"
    );
}

#[tokio::test(start_paused = true)]
async fn instructions_that_changed_since_the_start_outlast_a_summary() {
    let lab = lab_with(vec![Reply::text("Yes.")], vec![Reply::text("A summary.")]);
    lab.world.write("AGENTS.md", "OLD-RULE");
    let mut chat = open_chat(&lab);
    lab.finish(chat.say("One.").unwrap()).await;
    lab.world.write("AGENTS.md", "NEW-RULE");
    lab.finish(chat.say("Two.").unwrap()).await;
    lab.finish(chat.compact().unwrap()).await;
    lab.finish(chat.say("Three.").unwrap()).await;
    assert_has!(lab.model.last().task(), "A summary.", "NEW-RULE");
}

#[tokio::test(start_paused = true)]
async fn a_summary_continues_the_last_request_and_gets_shorter_if_it_is_cut_off() {
    let cut_off = Reply::text("A long").cut_off();
    for (summaries, status, count) in [
        (
            vec![cut_off.clone(), Reply::text("Short.")],
            Status::Completed,
            2,
        ),
        (vec![cut_off], Status::Failed, 3),
    ] {
        let lab = lab_with(vec![look(0), look(1), Reply::text("Done")], summaries);
        let mut chat = open_chat(&lab);
        lab.finish(chat.say("Look.").unwrap()).await;
        let last = lab.model.last();
        assert_eq!(lab.finish(chat.compact().unwrap()).await.status, status);

        let mut requests = summary_requests(&lab);
        for request in &requests {
            assert_eq!(
                (&request.system, &request.tools),
                (&last.system, &last.tools)
            );
            assert_eq!(request.steps.split_last().unwrap().1, last.steps);
        }
        assert_eq!(requests.len(), count);
        requests.dedup_by(|a, b| a.steps == b.steps);
        assert_eq!(requests.len(), count);
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_that_works_on_instead_is_asked_without_its_tools() {
    let summaries = vec![crate::lab::write("a"), Reply::text("A summary.")];
    let lab = lab_with(vec![Reply::text("Yes.")], summaries);
    let mut chat = open_chat(&lab);
    lab.finish(chat.say("One.").unwrap()).await;
    assert_eq!(
        lab.finish(chat.compact().unwrap()).await.status,
        Status::Completed
    );
    assert!(lab.model.last().tools.is_empty() && !lab.world.path("a").exists());
}

#[tokio::test(start_paused = true)]
async fn a_text_is_sent_again_only_if_it_has_changed_or_left_the_history() {
    let turns = [["a", "a", "b"].as_slice(), &["a"], &["a"], &["a"]];
    let replies = turns.iter().flat_map(|paths| {
        let reads = paths.iter().map(|path| read(path));
        reads.chain([Reply::text("Read.")])
    });
    let lab = lab_with(replies.collect(), vec![Reply::text("A summary.")]);
    let text = "A line of text.\n".repeat(100);
    lab.world.write("a", &text);
    lab.world.write("b", &text);
    let are_whole = || {
        let last = lab.model.last();
        Vec::from_iter(last.results().iter().map(|it| it.text.contains("A line")))
    };

    let mut chat = open_chat(&lab);
    lab.finish(chat.say("One.").unwrap()).await;
    lab.finish(chat.say("Two.").unwrap()).await;
    lab.world.write("a", &text[16..]);
    lab.finish(chat.say("Three.").unwrap()).await;
    assert_eq!(are_whole(), [true, false, true, false, true]);
    assert_has!(lab.model.last().results()[1].text, "Unchanged");

    lab.finish(chat.compact().unwrap()).await;
    lab.finish(chat.say("Four.").unwrap()).await;
    assert_eq!(are_whole(), [true]);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_went_back_to_an_earlier_text_is_sent_again() {
    let replies = (0..3).flat_map(|_| [read("a"), Reply::text("Read.")]);
    let lab = lab_with(replies.collect(), Vec::new());
    let mut chat = open_chat(&lab);
    for mode in ["safe", "fixed", "safe"] {
        lab.world.write("a", format!("MODE={mode}\n").repeat(100));
        lab.finish(chat.say("Read.").unwrap()).await;
        assert_has!(lab.model.last().last_results()[0].text, mode);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_was_left_unfinished_and_an_unread_prompt_stay_in_view() {
    let replies = vec![
        read("0"),
        read("1"),
        read("2"),
        Reply::http(400, "no"),
        Reply::text("Done"),
    ];
    let mut lab = lab_with(replies, vec![Reply::text("A summary.")]);
    lab.set_window(12_000);
    for name in ["0", "1", "2"] {
        lab.world.write(name, "A line of text.\n".repeat(300));
    }
    assert_eq!(
        lab.spawn("explore", "Migrate it.").await.status,
        Status::Failed
    );
    let addition = "Use tabs. ".repeat(2000);
    lab.resume(Some(&addition)).await;
    let rebuilt = lab.model.last().task().to_owned();
    assert!(
        rebuilt.starts_with("Migrate it.\n\n## A further message"),
        "{rebuilt}"
    );
    assert_has!(rebuilt, addition.trim());
}

/// What happens at one request of a turn.
#[derive(Debug, Clone)]
enum Move {
    /// The model reads a new file in the folder with this number.
    Read(usize),
    ReadSkill,
    /// The person types a message with so many words meanwhile.
    Type(usize),
}

#[derive(Debug, Clone)]
struct Turn {
    prompt_words: usize,
    moves: Vec<Move>,
    is_compacted: bool,
}

fn any_turn() -> impl Strategy<Value = Turn> {
    let any_move = prop_oneof![
        5 => (0..FOLDERS).prop_map(Move::Read),
        1 => Just(Move::ReadSkill),
        2 => (1..600_usize).prop_map(Move::Type),
    ];
    (
        1..900_usize,
        prop::collection::vec(any_move, 0..9),
        any::<bool>(),
    )
        .prop_map(|(prompt_words, moves, is_compacted)| Turn {
            prompt_words,
            moves,
            is_compacted,
        })
}

const FOLDERS: usize = 6;

fn rule_of(folder: usize) -> String {
    format!("RULE-{folder}{}", " holds".repeat(folder * 100))
}

/// What the model and the test share.
#[derive(Default)]
struct Play {
    moves: VecDeque<Move>,
    /// What every request from now on must hold, itself or in the file that it names.
    owed: Vec<String>,
    missing: Vec<String>,
    reads: usize,
}

impl Play {
    fn say(&mut self, words: usize) -> String {
        let text = format!("SAID-{}{}.", self.owed.len(), " word".repeat(words));
        self.owed.push(text.clone());
        text
    }

    fn check(&mut self, request: &Request) {
        let mut known = request.user_texts().concat();
        if let Some((_, rest)) = request.task().split_once("are in the file ") {
            known += &std::fs::read_to_string(rest.split(' ').next().unwrap()).unwrap();
        }
        known.extend(request.results().iter().map(|result| &*result.text));
        let missing = self.owed.iter().filter(|text| !known.contains(*text));
        self.missing.extend(missing.cloned());
    }
}

async fn play_chat(turns: Vec<Turn>, summary: String) -> Vec<String> {
    let play = Arc::new(Mutex::new(Play::default()));
    let listener = Arc::new(OnceLock::<(LiveAgents, RunId)>::new());
    let (played, listening) = (play.clone(), listener.clone());
    let mut lab = Lab::new(ScriptedModel::start(move |request| {
        if request.asks_for_summary() {
            return Reply::text(format!("So far: {summary}"));
        }
        let mut play = played.lock();
        play.check(request);
        play.reads += 1;
        match play.moves.pop_front() {
            None => Reply::text("Done"),
            Some(Move::Read(folder)) => {
                play.owed.push(rule_of(folder));
                let arguments = json!({"path": format!("{folder}/file"), "offset": play.reads});
                Reply::call("read_file", arguments)
            }
            Some(Move::ReadSkill) => {
                play.owed.push("SKILL-RULE".into());
                let path = ".claude/skills/style/SKILL.md";
                read(path).and_call("glob", json!({"pattern": play.reads.to_string()}))
            }
            Some(Move::Type(words)) => {
                let (agents, id) = listening.get().unwrap();
                assert!(agents.send(id, &play.say(words)));
                look(play.reads)
            }
        }
    }));
    lab.set_window(16_000);
    lab.world.write(".claude/skills/style/SKILL.md", SKILL);
    for folder in 0..FOLDERS {
        lab.world
            .write(&format!("{folder}/AGENTS.md"), rule_of(folder));
        lab.world.write(
            &format!("{folder}/file"),
            "A line of the file.\n".repeat(500),
        );
    }

    let mut chat = open_chat(&lab);
    for turn in turns {
        let prompt = play.lock().say(turn.prompt_words);
        play.lock().moves = turn.moves.into();
        let run = chat.say(&prompt).unwrap();
        listener.get_or_init(|| (chat.agents(), run.id().clone()));
        let report = lab.finish(run).await;
        assert_eq!(report.status, Status::Completed, "{:?}", report.error);
        if turn.is_compacted {
            lab.finish(chat.compact().unwrap()).await;
        }
    }
    std::mem::take(&mut play.lock().missing)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_message_and_instruction_is_in_every_later_request_or_in_its_file(
        turns in prop::collection::vec(any_turn(), 1..7),
        summary in "\\PC{0,3000}",
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        prop_assert_eq!(runtime.unwrap().block_on(play_chat(turns, summary)), Vec::<String>::new());
    }
}
