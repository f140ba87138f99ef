//! The web page: the reports as HTML, with pictures in SVG and no script.
//!
//! A view in `views` is given a [`Frame`], builds its `parts` and lays them out in its template.
//! Templates escape all that they print. Every link is relative, and every page lies directly
//! under the root, so that it all works behind a proxy's path prefix.

mod address;
mod asked;
mod calendar;
mod frame;
mod layout;
mod link;
mod menus;
mod notices;
mod parts;
mod stop;
mod views;

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;

use self::address::Address;
use self::asked::Asked;
use self::calendar::Calendar;
use self::frame::Frame;
use self::layout::{Layout, Page};
use self::link::{Choice, Link};
use self::stop::Stop;
use self::views::{VIEWS, View};
use super::parameters::Parameters;
use super::turn::in_turn;
use crate::http::access::MayRead;
use crate::http::{App, Reason, Refusal};
use crate::report::{Context, Health};

/// What a view may want beside its reports.
struct Visit {
    health: Health,
    address: Address,
}

pub(super) fn routes() -> Router<App> {
    // These hold nothing of the cluster's, and the page that asks for the token needs them too.
    let file = |kind, text| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    let mut router = Router::new()
        .route("/style.css", file("text/css; charset=utf-8", include_str!("style.css")))
        .route("/icon.svg", file("image/svg+xml", include_str!("icon.svg")))
        .route("/api", get(api))
        .route("/overview", get(async |uri: Uri| redirect("./", &uri)))
        .route("/overview/", get(async |uri: Uri| redirect("../", &uri)));
    for view in &VIEWS {
        let name = view.path.trim_start_matches("./");
        let handler = move |may, State(app), uri, headers| show(view, may, app, uri, headers);
        router = router.route(&format!("/{name}"), get(handler));
        if !name.is_empty() {
            let without_slash = async move |uri: Uri| redirect(&format!("../{name}"), &uri);
            router = router.route(&format!("/{name}/"), get(without_slash));
        }
    }
    router
}

fn redirect(path: &str, uri: &Uri) -> Redirect {
    Redirect::to(&uri.query().map_or(path.to_owned(), |query| format!("{path}?{query}")))
}

async fn show(
    view: &'static View,
    may_read: Result<MayRead, Refusal>,
    app: App,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    if let Err(refusal) = may_read {
        return refuse(&app, refusal, &uri);
    }
    let asked = Asked::read(view.path, view.parameters, &uri, &calendar(&app).zone);
    let address = Address::of(app.access().scheme(), &uri, &headers);
    let (reader, here) = (app.clone(), asked.here.clone());
    let shown = in_turn(app.clone(), move |context| {
        let visit = Visit { health: health(&reader), address };
        match lay_out(view, context, asked, &visit) {
            Ok(layout) => Ok(html(layout)),
            Err(Stop::Failed(failure)) => Err(failure),
            Err(Stop::NotFound { title, text, choices }) => {
                Ok(explain(&reader, Reason::NotFound, views::message(title, text, choices)))
            }
        }
    });
    shown.await.unwrap_or_else(|Refusal { reason, message }| {
        let (text, again) = match reason {
            Reason::BadParameter => (message, Choice::new("Start again", Link::to("./"))),
            _ => (notices::sentence(&message), Choice::new("Try again", here)),
        };
        explain(&app, reason, views::message(stop::title(reason), text, vec![again]))
    })
}

fn lay_out(
    view: &View,
    context: &Context<'_>,
    asked: Asked,
    visit: &Visit,
) -> stop::Result<Layout> {
    let mut frame = Frame::new(context, asked.here, view.parameters)?;
    let page = (view.make)(&mut frame, visit)?;
    let mut first = notices::of_health(&visit.health, &frame.calendar);
    first.extend(notices::of_ignored(&asked.ignored));
    Ok(Layout::of_view(page, &frame, first))
}

/// It reads no report, so it is there even while the history fails.
async fn api(may_read: Result<MayRead, Refusal>, State(app): State<App>, uri: Uri) -> Response {
    let calendar = calendar(&app);
    let here = Asked::read("api", &Parameters::OVERVIEW, &uri, &calendar.zone).here;
    match may_read {
        Ok(MayRead) => html(Layout::bare(views::api(), here, &calendar)),
        Err(refusal) => refuse(&app, refusal, &uri),
    }
}

/// Says why a view is not shown. A source that is down or a failing history may be the cause.
fn explain(app: &App, reason: Reason, page: Page) -> Response {
    let calendar = calendar(app);
    let page = Page { notices: notices::of_health(&health(app), &calendar), ..page };
    reason.respond(html(Layout::bare(page, Link::to(""), &calendar)))
}

/// For someone who may not be allowed to read, so it says nothing of the cluster.
pub(super) fn refuse(app: &App, Refusal { reason, message }: Refusal, uri: &Uri) -> Response {
    let text = match reason {
        Reason::BadToken => {
            "Reload this page, and give the exporter's read token as the password. \
                             Any user name will do."
                .to_owned()
        }
        Reason::NotFound => format!("There is nothing at {}.", uri.path()),
        _ => notices::sentence(&message),
    };
    let page = views::message(stop::title(reason), text, Vec::new());
    let root = "../".repeat(uri.path().matches('/').count().saturating_sub(1));
    reason.respond(html(Layout { root, ..Layout::bare(page, Link::to(""), &calendar(app)) }))
}

fn health(app: &App) -> Health {
    Health::of(&app.readers.state, &app.readers.health)
}

fn calendar(app: &App) -> Calendar {
    let zone = app.report_settings.read().timezone.clone();
    Calendar::new(zone, app.readers.clock.now().wall.timestamp())
}

fn html(page: impl Template) -> Response {
    Html(page.to_string()).into_response()
}
