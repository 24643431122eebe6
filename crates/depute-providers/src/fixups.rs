//! Changes a rejected request so that it lacks the part that the server objected to.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use depute_types::{AssistantMessage, Message, ModelSpec, Progress, Quirk, Request, ThinkingLevel};

use crate::{
    failure::{Failure, RejectedPart},
    faulty_images::{self, Place},
};

const IMAGE_LEFT_OUT: &str =
    "\n[An image was left out, because the model's provider rejected it. Go on without it.]";

/// The changes that a conversation's requests need. They last as long as the conversation, and
/// leave the caller's history as it is.
#[derive(Default)]
pub(crate) struct RequestFixups {
    /// What is sent in place of each thinking level that was rejected.
    thinking_levels: HashMap<ThinkingLevel, Option<ThinkingLevel>>,
    /// Keyed by the address of the original message.
    replacements: HashMap<usize, Replacement>,
    omits_temperature: bool,
    /// Present while the current request is retried, each time without another set of suspect images.
    image_search: Option<Box<ImageSearch>>,
    /// A placeholder reply, to separate two user turns for a chat template that needs that.
    filler_reply: Option<Arc<Message>>,
}

struct ImageSearch {
    untried: std::vec::IntoIter<Vec<Place>>,
    /// The replacements without the current guess.
    replacements: HashMap<usize, Replacement>,
    /// What to tell the user if the current guess is right.
    warning: Option<String>,
}

#[derive(Clone)]
struct Replacement {
    /// Keeps the original's address from being reused for another message.
    _original: Arc<Message>,
    message: Arc<Message>,
}

impl RequestFixups {
    /// The thinking level to send for `request`.
    pub(crate) fn thinking_level(&self, request: &Request<'_>) -> Option<ThinkingLevel> {
        let level = request.thinking?;
        self.thinking_levels
            .get(&level)
            .copied()
            .unwrap_or(Some(level))
    }

    /// The temperature to send for `request`.
    pub(crate) fn temperature(&self, spec: &ModelSpec, request: &Request<'_>) -> Option<f64> {
        let temperature = request.temperature?;
        let is_sent =
            !self.omits_temperature && spec.takes_temperature(self.thinking_level(request));
        is_sent.then_some(temperature)
    }

    /// The messages to send for `history`.
    pub(crate) fn messages<'a>(&self, history: &'a [Arc<Message>]) -> Cow<'a, [Arc<Message>]> {
        if self.replacements.is_empty() && self.filler_reply.is_none() {
            return Cow::Borrowed(history);
        }
        let mut messages: Vec<Arc<Message>> = Vec::with_capacity(history.len());
        for message in history {
            if let Some(filler) = &self.filler_reply
                && matches!(**message, Message::User(_))
                && messages.last().is_some_and(|previous| !is_reply(previous))
            {
                messages.push(filler.clone());
            }
            messages.push(self.current_version(message).clone());
        }
        Cow::Owned(messages)
    }

    /// Notes that the server has accepted a request.
    pub(crate) fn note_accepted(&mut self, spec: &ModelSpec, request: &Request<'_>) {
        if let Some(warning) = self.image_search.take().and_then(|search| search.warning) {
            warn(spec, request, &warning);
        }
    }

    /// Notes that a new request begins. If the last one failed even without some images, those are restored.
    pub(crate) fn note_new_request(&mut self) {
        if let Some(search) = self.image_search.take() {
            self.replacements = search.replacements;
        }
    }

    /// Adds a fixup for `failure`, and returns whether the request has changed and is worth sending
    /// again. Each fixup leaves less to change, so retrying on `true` ends.
    pub(crate) fn try_fix(
        &mut self,
        failure: &Failure,
        spec: &mut Arc<ModelSpec>,
        request: &Request<'_>,
    ) -> bool {
        let Some(part) = failure.rejected_part else {
            return false;
        };
        match part {
            RejectedPart::ThinkingLevel => self.omit_thinking_level(spec, request),
            RejectedPart::ThinkingOff => self.turn_thinking_on(spec, request),
            RejectedPart::Temperature => self.omit_temperature(spec, request),
            RejectedPart::EarlierThinking => self.remove_earlier_thinking(request.messages),
            RejectedPart::ConsecutiveUserTurns => self.separate_user_turns(),
            RejectedPart::Images => self.try_next_images(failure, request.messages),
            RejectedPart::CacheBreakpoint => {
                Arc::make_mut(spec).quirks.remove(&Quirk::CacheBreakpoints)
            }
        }
    }

    fn omit_thinking_level(&mut self, spec: &ModelSpec, request: &Request<'_>) -> bool {
        let Some(requested) = request.thinking else {
            return false;
        };
        if self.thinking_level(request).is_none() {
            return false;
        }
        self.thinking_levels.insert(requested, None);
        warn(
            spec,
            request,
            "can't think, so it runs without a thinking level",
        );
        true
    }

    fn turn_thinking_on(&mut self, spec: &ModelSpec, request: &Request<'_>) -> bool {
        let Some(requested) = request.thinking else {
            return false;
        };
        if self.thinking_level(request) != Some(ThinkingLevel::Off) {
            return false;
        }
        let lowest = spec
            .thinking
            .keys()
            .copied()
            .find(|&level| level > ThinkingLevel::Off);
        self.thinking_levels.insert(requested, lowest);
        let name = lowest.map_or("its own", |level| level.as_str());
        let text = format!("can't stop thinking, so its level is {name}");
        warn(spec, request, &text);
        true
    }

    fn omit_temperature(&mut self, spec: &ModelSpec, request: &Request<'_>) -> bool {
        if self.temperature(spec, request).is_none() {
            return false;
        }
        self.omits_temperature = true;
        warn(
            spec,
            request,
            "refuses the agent's `temperature`, so it runs at its own",
        );
        true
    }

    /// Removes the thinking of every reply, since the service rejects a history that lacks only some.
    fn remove_earlier_thinking(&mut self, history: &[Arc<Message>]) -> bool {
        let mut is_changed = false;
        for message in history {
            is_changed |= self.replace(message, without_thinking);
        }
        is_changed
    }

    fn separate_user_turns(&mut self) -> bool {
        if self.filler_reply.is_some() {
            return false;
        }
        let filler = AssistantMessage::new("…", Vec::new());
        self.filler_reply = Some(Arc::new(Message::Assistant(filler)));
        true
    }

    /// Puts back the images of the last guess, and leaves out those of the next.
    fn try_next_images(&mut self, failure: &Failure, history: &[Arc<Message>]) -> bool {
        let mut search = self.image_search.take().unwrap_or_else(|| {
            let sent = history.iter().map(|message| self.current_version(message));
            let sent: Vec<_> = sent.cloned().collect();
            Box::new(ImageSearch {
                untried: faulty_images::guesses(&sent, &failure.message).into_iter(),
                replacements: self.replacements.clone(),
                warning: None,
            })
        });
        self.replacements.clone_from(&search.replacements);
        let guess = search.untried.next().unwrap_or_default();
        // From the end, so that no removal moves an image that is still to go.
        for place in guess.iter().rev() {
            self.replace(&history[place.message], |message| {
                without_image(message, *place)
            });
        }
        let warning = format!(
            "refused a request ({}), so it goes without {}",
            depute_text::one_line(&failure.message, 200),
            depute_text::count(guess.len(), "image"),
        );
        search.warning = (!guess.is_empty()).then_some(warning);
        // A search that has run out stays, so that a retry of this request doesn't begin it again.
        self.image_search = Some(search);
        !guess.is_empty()
    }

    /// The replacement for `message`, or `message` itself if it has none.
    fn current_version<'a>(&'a self, message: &'a Arc<Message>) -> &'a Arc<Message> {
        match self.replacements.get(&address(message)) {
            Some(replacement) => &replacement.message,
            None => message,
        }
    }

    /// Applies `edit` to the version of `message` that is sent, and returns whether that changed it.
    fn replace(
        &mut self,
        message: &Arc<Message>,
        edit: impl Fn(&Message) -> Option<Message>,
    ) -> bool {
        let Some(edited) = edit(self.current_version(message)) else {
            return false;
        };
        let replacement = Replacement {
            _original: message.clone(),
            message: Arc::new(edited),
        };
        self.replacements.insert(address(message), replacement);
        true
    }
}

fn warn(spec: &ModelSpec, request: &Request<'_>, text: &str) {
    (request.progress)(Progress::Warning(&format!("{} {text}", spec.model)));
}

fn address(message: &Arc<Message>) -> usize {
    Arc::as_ptr(message).addr()
}

fn is_reply(message: &Message) -> bool {
    matches!(message, Message::Assistant(_))
}

/// A copy of a reply without its thinking, or `None` if the message has none.
fn without_thinking(message: &Message) -> Option<Message> {
    match message {
        Message::Assistant(reply) if reply.opaque.is_some() => {
            let mut reply = reply.clone();
            reply.opaque = None;
            Some(Message::Assistant(reply))
        }
        _ => None,
    }
}

/// A copy of tool results with a note in place of one image.
fn without_image(message: &Message, place: Place) -> Option<Message> {
    let Message::Results(results) = message else {
        return None;
    };
    let mut results = results.clone();
    let result = results.get_mut(place.result)?;
    result.images.remove(place.image);
    result.text.push_str(IMAGE_LEFT_OUT);
    Some(Message::Results(results))
}
