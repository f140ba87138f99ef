//! The routes that take schedulers' own posts.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::routing::post;
use axum::{Json, Router};

use super::access::MayPost;
use super::{App, Reason, Refusal, Reply, body};
use crate::source::{Aurora, Posted, Route, Slurm};

/// The body, its text where it is not UTF-8, and what is read from that.
const COPIES: usize = 3;

pub(super) fn routes(app: &App) -> Router<App> {
    routes_of::<Slurm>(app).merge(routes_of::<Aurora>(app))
}

fn routes_of<P: Posted>(app: &App) -> Router<App> {
    let route = Arc::new(Route::<P>::new(&app.ingest, &app.readers));
    let handler = post(
        async move |may: Result<MayPost, Refusal>,
                    State(app): State<App>,
                    name: Option<Path<String>>,
                    request| {
            let named = name.map(|name| name.0).unwrap_or_default();
            let scheduler = may.and_then(|may| may.scheduler_for(named));
            let reply = async { take(&app, route.clone(), scheduler?, request).await }.await;
            reply.map(Json).inspect_err(|refusal| route.note_refusal(&refusal.message))
        },
    );
    ["", "/", "/{scheduler}", "/{scheduler}/"].into_iter().fold(Router::new(), |router, rest| {
        router.route(&format!("/api/v1/{}{rest}", P::NAME), handler.clone())
    })
}

async fn take<P: Posted>(
    app: &App,
    route: Arc<Route<P>>,
    scheduler: String,
    request: Request,
) -> Result<Reply, Refusal> {
    let (head, body) = request.into_parts();
    let decoded = body::decode(app, &head.headers, body, |bytes, reservation| {
        reservation.grow_to(COPIES * bytes.len())?;
        P::read(bytes).map_err(|why| Reason::BadBody.because(why))
    });
    let (document, reservation) = match decoded.await {
        Ok(decoded) => decoded,
        // Such a document would fail again, and Slurm sends for ever whatever does not get 200.
        // Any other refusal, such as that of an upload that broke off, is worth another try.
        Err(Refusal {
            reason: Reason::BadBody | Reason::TooLarge | Reason::UnknownEncoding,
            message,
        }) => {
            route.sink().drop_document(&message);
            let error = Some(format!("the document is dropped: {message}"));
            return Ok(Reply { error, ..Reply::default() });
        }
        Err(refusal) => return Err(refusal),
    };
    let mut update = route.sink().update();
    update.hold(reservation);
    // A task of its own, since Aurora hangs up after milliseconds and never sends again.
    let counted = tokio::spawn(async move {
        route.source.count(document, &scheduler, update, route.sink()).await
    });
    Ok(counted.await.map_err(|_| Reason::Overloaded.because("counting was cut short"))??.into())
}
