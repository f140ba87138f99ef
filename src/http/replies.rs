//! Bounds the memory of replies that clients have not read yet, whatever their route.
//!
//! A reply's bytes are charged to its connection until the last of them has been written. A reply
//! that is made in one piece is refused if there is no room for it. A stream is asked for more only
//! as the client reads, so it holds a piece or two and is never refused.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::BodyExt;

use super::Reason;
use super::connections::{Activity, Connections, Hold};

const MAX_UNREAD_BYTES: usize = 32 << 20;
/// A reply this small is not metered, since even one on every connection comes to little.
const SMALL_BYTES: usize = 4 << 10;

/// A piece of a reply, which is charged until hyper has written and dropped it.
struct Piece {
    bytes: Bytes,
    _hold: Arc<Hold>,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) fn meter(
    response: Response,
    method: &Method,
    activity: &Arc<Activity>,
    connections: &Connections,
) -> Response {
    let size = response.body().size_hint().exact().map(|size| size as usize);
    if size.is_some_and(|size| size <= SMALL_BYTES) {
        return response;
    }
    let has_room = connections.make_room_for_reply(MAX_UNREAD_BYTES);
    // A post has been counted by now, so its sender must get the reply.
    if !has_room && size.is_some() && method == Method::GET {
        let why = "too many replies are waiting for their clients to read them; ask again";
        return Reason::Overloaded.because(why).into_response();
    }
    let (activity, whole) = (activity.clone(), Arc::new(activity.hold(size.unwrap_or(0))));
    let charge = move |bytes: Bytes| {
        let hold = match size {
            Some(_) => whole.clone(),
            None => Arc::new(activity.hold(bytes.len())),
        };
        Bytes::from_owner(Piece { bytes, _hold: hold })
    };
    response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&charge))))
}
