//! Works out which images a provider may have refused. A refused request costs nothing, so each guess can be tried.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use depute_types::{Image, Message};

/// How many new images are tried one at a time, and how many older ones.
const MAX_SINGLE_GUESSES: usize = 32;

/// Where an image is in a history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) message: usize,
    pub(crate) result: usize,
    pub(crate) image: usize,
}

type Found<'a> = (Place, &'a Image);

/// The sets of images to leave out, likeliest first, for an error with this `message`. The last has all of them.
pub(crate) fn guesses(history: &[Arc<Message>], message: &str) -> Vec<Vec<Place>> {
    let images = images_in(history);
    let last_reply = history
        .iter()
        .rposition(|message| matches!(**message, Message::Assistant(_)));
    let first_new = images.partition_point(|(place, _)| Some(place.message) < last_reply);
    let (older, new) = images.split_at(first_new);

    let mut guesses = vec![named_by(&message.to_lowercase(), &images)];
    guesses.extend(one_at_a_time(new));
    guesses.push(places(new));
    guesses.extend(one_at_a_time(older));
    guesses.extend(by_media_type(&images));
    guesses.push(places(&images));

    let mut distinct = Vec::new();
    for guess in guesses {
        if !guess.is_empty() && !distinct.contains(&guess) {
            distinct.push(guess);
        }
    }
    distinct
}

fn images_in(history: &[Arc<Message>]) -> Vec<Found<'_>> {
    let mut found = Vec::new();
    for (message, content) in history.iter().enumerate() {
        let Message::Results(results) = &**content else {
            continue;
        };
        for (result, content) in results.iter().enumerate() {
            for (image, content) in content.images.iter().enumerate() {
                found.push((
                    Place {
                        message,
                        result,
                        image,
                    },
                    content,
                ));
            }
        }
    }
    found
}

/// The images that are past a limit of which the error speaks.
fn named_by(message: &str, images: &[Found<'_>]) -> Vec<Place> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    if let Some(limit) = limit_in_pixels(message) {
        let too_large = images
            .iter()
            .filter(|(_, image)| longer_side(image) > limit);
        too_large.map(|(place, _)| *place).collect()
    } else if says(&["dimension", "resolution"]) {
        places(images.iter().max_by_key(|(_, image)| longer_side(image)))
    } else if says(&["too many", "too much media", "at most", "number of images"]) {
        places(&images[..images.len().div_ceil(2)])
    } else if says(&["bytes", " mb", "too large"]) {
        places(images.iter().max_by_key(|(_, image)| image.base64.len()))
    } else {
        Vec::new()
    }
}

/// The number in "2000 pixels".
fn limit_in_pixels(message: &str) -> Option<usize> {
    let (before, _) = message.split_once("pixel")?;
    let number = before.split_whitespace().next_back()?;
    number.replace(',', "").parse().ok()
}

/// It is 0 for an image that can't be read.
fn longer_side(image: &Image) -> usize {
    let bytes = BASE64_STANDARD.decode(&image.base64).unwrap_or_default();
    imagesize::blob_size(&bytes).map_or(0, |size| size.width.max(size.height))
}

fn one_at_a_time(images: &[Found<'_>]) -> impl Iterator<Item = Vec<Place>> {
    let newest_first = images.iter().rev().take(MAX_SINGLE_GUESSES);
    newest_first.map(|(place, _)| vec![*place])
}

/// The rarer types come first.
fn by_media_type(images: &[Found<'_>]) -> Vec<Vec<Place>> {
    let mut by_type: BTreeMap<&str, Vec<Place>> = BTreeMap::new();
    for (place, image) in images {
        by_type.entry(&image.media_type).or_default().push(*place);
    }
    let mut groups: Vec<_> = by_type.into_values().collect();
    groups.sort_by_key(Vec::len);
    groups
}

fn places<'a>(images: impl IntoIterator<Item = &'a Found<'a>>) -> Vec<Place> {
    images.into_iter().map(|(place, _)| *place).collect()
}
