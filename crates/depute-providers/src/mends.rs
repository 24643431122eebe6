//! Changes to a request that a server refused for a part that it can do without. They last for the conversation,
//! and leave the caller's history as it is.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use depute_types::{AssistantMessage, Message, ModelSpec, Progress, Request, ThinkingLevel};

use crate::failure::{Blame, Failure};

const IMAGE_LEFT_OUT: &str =
    "\n[The image was left out, because the model's provider rejected it. Go on without it.]";

#[derive(Default)]
pub(crate) struct Mends {
    /// What is sent for a level that was refused.
    levels: HashMap<ThinkingLevel, Option<ThinkingLevel>>,
    /// By a message's address: the message, which keeps that address its own, and what is sent for it.
    messages: HashMap<usize, (Arc<Message>, Arc<Message>)>,
    /// Whether a temperature was refused.
    keeps_own_temperature: bool,
    /// Whether images have been left out since the last reply.
    has_left_out: bool,
    /// What stands before a user's turn that follows no reply, for a chat template that wants them to alternate.
    filler: Option<Arc<Message>>,
}

fn address(message: &Arc<Message>) -> usize {
    Arc::as_ptr(message).addr()
}

impl Mends {
    pub(crate) fn level(&self, asked: Option<ThinkingLevel>) -> Option<ThinkingLevel> {
        self.levels.get(&asked?).copied().unwrap_or(asked)
    }

    pub(crate) fn temperature(&self, spec: &ModelSpec, asked: &Request<'_>) -> Option<f64> {
        asked.temperature.filter(|_| {
            !self.keeps_own_temperature && spec.takes_temperature(self.level(asked.thinking))
        })
    }

    pub(crate) fn messages<'a>(&self, asked: &'a [Arc<Message>]) -> Cow<'a, [Arc<Message>]> {
        if self.messages.is_empty() && self.filler.is_none() {
            return asked.into();
        }
        let mut sent: Vec<Arc<Message>> = Vec::with_capacity(asked.len());
        for message in asked {
            let follows_no_reply = sent
                .last()
                .is_some_and(|last| !matches!(**last, Message::Assistant(_)));
            sent.extend(
                self.filler
                    .clone()
                    .filter(|_| follows_no_reply && matches!(**message, Message::User(_))),
            );
            sent.push(self.sent_for(message).clone());
        }
        sent.into()
    }

    pub(crate) fn accepted(&mut self) {
        self.has_left_out = false;
    }

    /// Whether the request has changed, and is worth sending again. Each change leaves less to change.
    pub(crate) fn mend(
        &mut self,
        failure: &Failure,
        spec: &ModelSpec,
        asked: &Request<'_>,
    ) -> bool {
        let warn =
            |text: String| (asked.progress)(Progress::Warning(&format!("{} {text}", spec.model)));
        match (
            failure.blame,
            asked.thinking.zip(self.level(asked.thinking)),
        ) {
            (Some(Blame::AnyThinking), Some((level, _))) => {
                self.levels.insert(level, None);
                warn("can't think, so it runs without a thinking level".into());
                true
            }
            (Some(Blame::NoThinking), Some((level, ThinkingLevel::Off))) => {
                let next = spec
                    .thinking
                    .keys()
                    .copied()
                    .find(|&next| next > ThinkingLevel::Off);
                self.levels.insert(level, next);
                warn(format!(
                    "can't stop thinking, so its level is {}",
                    next.map_or("its own", |it| it.as_str())
                ));
                true
            }
            (Some(Blame::Temperature), _) if self.temperature(spec, asked).is_some() => {
                self.keeps_own_temperature = true;
                warn("refuses the agent's `temperature`, so it runs at its own".into());
                true
            }
            // All of it must go: the service refuses a history that lacks only some.
            (Some(Blame::EarlierThinking), _) => {
                asked
                    .messages
                    .iter()
                    .filter(|message| self.change(message, without_thinking))
                    .count()
                    > 0
            }
            (Some(Blame::TwoUserTurns), _) if self.filler.is_none() => {
                self.filler = Some(Arc::new(Message::Assistant(AssistantMessage::new(
                    "…",
                    Vec::new(),
                ))));
                true
            }
            (Some(blame @ (Blame::Images | Blame::NewImages)), _) => {
                // The newest are the likeliest cause. If it fails again, all the others go.
                let count = if self.has_left_out { usize::MAX } else { 1 };
                let in_doubt = |message: &&Arc<Message>| {
                    blame == Blame::Images || !matches!(***message, Message::Assistant(_))
                };
                let suspects = asked.messages.iter().rev().take_while(in_doubt);
                let any = suspects
                    .filter(|message| self.change(message, without_images))
                    .take(count)
                    .count()
                    > 0;
                self.has_left_out |= any;
                if any {
                    let cause = depute_text::one_line(&failure.message, 200);
                    warn(format!(
                        "refused a request with an image ({cause}), so the image is left out"
                    ));
                }
                any
            }
            _ => false,
        }
    }

    fn sent_for<'a>(&'a self, message: &'a Arc<Message>) -> &'a Arc<Message> {
        self.messages
            .get(&address(message))
            .map_or(message, |(_, sent)| sent)
    }

    fn change(&mut self, message: &Arc<Message>, changed: fn(&Message) -> Option<Message>) -> bool {
        let Some(sent) = changed(self.sent_for(message)) else {
            return false;
        };
        self.messages
            .insert(address(message), (message.clone(), sent.into()));
        true
    }
}

fn without_thinking(message: &Message) -> Option<Message> {
    let Message::Assistant(reply) = message else {
        return None;
    };
    let mut reply = reply.opaque.is_some().then(|| reply.clone())?;
    reply.opaque = None;
    Some(Message::Assistant(reply))
}

fn without_images(message: &Message) -> Option<Message> {
    let Message::Results(results) = message else {
        return None;
    };
    let mut results = results
        .iter()
        .any(|result| result.image.is_some())
        .then(|| results.clone())?;
    for result in &mut results {
        result
            .text
            .extend(result.image.take().map(|_| IMAGE_LEFT_OUT));
    }
    Some(Message::Results(results))
}
