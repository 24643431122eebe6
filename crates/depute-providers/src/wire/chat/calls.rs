//! Assembles tool calls from the fragments in a Chat stream.

use depute_types::ToolCall;
use serde_json::Value;

use crate::wire::json::JsonExt;

#[derive(Default)]
pub(super) struct StreamedCall {
    index: Option<u64>,
    pub(super) call: ToolCall,
    pub(super) extra_content: Option<Value>,
}

/// Adds a fragment to the call that it continues, or starts a call with it.
pub(super) fn add_fragment(calls: &mut Vec<StreamedCall>, fragment: &Value) {
    let function = &fragment["function"];
    let mut new = StreamedCall {
        index: fragment["index"].as_u64(),
        ..StreamedCall::default()
    };
    if let Some(earlier) = calls.iter_mut().rfind(|call| call.matches(fragment)) {
        if !earlier.is_ended_by(function) {
            earlier.append(fragment);
            return;
        }
        // The new call's name may have come in the fragment before, where it looked like a repeat.
        if function["name"].text().is_empty() {
            new.call.name.clone_from(&earlier.call.name);
        }
    }
    new.append(fragment);
    calls.push(new);
}

impl StreamedCall {
    /// Whether the fragment's index and id, where it has them, are this call's. Some servers give
    /// every call the same index, and tell them apart by id alone.
    fn matches(&self, fragment: &Value) -> bool {
        let index = fragment["index"].as_u64();
        let id = fragment["id"].text();
        let index_matches = index.is_none() || self.index == index;
        let id_matches = id.is_empty() || self.call.id.is_empty() || self.call.id == id;
        index_matches && id_matches
    }

    /// Whether `function` starts another call: it has another name, or new arguments after some that
    /// are complete. The same name proves nothing, since some servers repeat it in every fragment.
    fn is_ended_by(&self, function: &Value) -> bool {
        let name = function["name"].text();
        // Some servers open a call with `{}`, and stream its arguments after that.
        if name.is_empty() && self.call.arguments == "{}" {
            return false;
        }
        if !name.is_empty() && !self.call.name.is_empty() && name != self.call.name {
            return true;
        }
        let arguments = &function["arguments"];
        let opens_object = arguments.is_object() || arguments.text().trim_start().starts_with('{');
        opens_object && self.has_complete_arguments()
    }

    fn has_complete_arguments(&self) -> bool {
        let arguments = &self.call.arguments;
        arguments.trim_end().ends_with('}') && serde_json::from_str::<Value>(arguments).is_ok()
    }

    fn append(&mut self, fragment: &Value) {
        if !fragment["extra_content"].is_null() {
            self.extra_content = Some(fragment["extra_content"].clone());
        }
        let call = &mut self.call;
        if call.id.is_empty() {
            call.id.push_str(fragment["id"].text());
        }
        if call.name.is_empty() {
            call.name.push_str(fragment["function"]["name"].text());
        }
        let arguments = &fragment["function"]["arguments"];
        if arguments.is_object() {
            call.arguments = arguments.to_string();
        } else if call.arguments == "{}" && arguments.text().starts_with('{') {
            call.arguments = arguments.text().to_owned();
        } else {
            call.arguments.push_str(arguments.text());
        }
    }
}
