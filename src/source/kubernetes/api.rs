//! Reaching the API server, with errors that quote no document and no credential.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use hyper::header::{AUTHORIZATION, HeaderValue};
use hyper::{Request, StatusCode, Uri};
use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use serde::Deserialize;

use crate::config::Secret;
use crate::config::source::Kubernetes;
use crate::source::body::{self, Body};

/// The API server gives up on a list after a minute.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(70);
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// Room for a page of the largest objects that etcd takes.
const MAX_BODY_BYTES: usize = 512 << 20;

pub struct Api {
    client: Client,
    /// Its host and port, and those of a proxy, for messages.
    pub address: String,
    /// Read for each request. `kube` would keep the file's last newline, and a replaced token.
    token_file: Option<PathBuf>,
}

/// The server no longer has, or never had, the position that was asked for.
#[derive(Debug, thiserror::Error)]
#[error("the API server does not have that position")]
pub struct Expired;

#[derive(Debug, thiserror::Error)]
#[error("the API server answers {0}{advice}", advice = advice(*.0))]
pub struct Refused(pub StatusCode);

fn advice(code: StatusCode) -> &'static str {
    match code {
        StatusCode::UNAUTHORIZED => ": it refuses the credentials",
        StatusCode::FORBIDDEN => ": the account needs list and watch on them in all namespaces",
        _ => "",
    }
}

impl Api {
    pub async fn connect(settings: &Kubernetes) -> anyhow::Result<Api> {
        let mut config = configuration(settings).await?;
        // Its silent retries would hide a failure from the log and the metrics.
        config.default_retry = false;
        let mut address = host_and_port(&config.cluster_url).to_owned();
        if let Some(proxy) = &config.proxy_url {
            address += &format!(" through the proxy {}", host_and_port(proxy));
        }
        let auth = &mut config.auth_info;
        let token_file = auth.token_file.take().filter(|_| auth.token.is_none()).map(PathBuf::from);
        // This may run a credential plugin, and wait for it.
        let client = tokio::task::spawn_blocking(|| Client::try_from(config).map_err(describe));
        Ok(Api { client: client.await??, address, token_file })
    }

    /// The body of a successful answer.
    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> anyhow::Result<Body> {
        let uri = format!("{path}?{}", serde_urlencoded::to_string(query)?);
        let mut request = Request::get(uri).body(kube::client::Body::empty())?;
        if let Some(file) = &self.token_file {
            let mut bearer =
                HeaderValue::try_from(format!("Bearer {}", Secret::read(file)?.expose()))?;
            bearer.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, bearer);
        }
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, self.client.send(request)).await;
        let answer = answer.ok().context("the API server does not answer")?.map_err(describe)?;
        let code = answer.status();
        let body = answer.into_body().into_data_stream().map_err(describe).boxed();
        if code.is_success() {
            return Ok(body);
        }
        let body = text(body).await.unwrap_or_default();
        let status = serde_json::from_str(&body).unwrap_or_default();
        Err(Status { code: code.as_u16(), ..status }.into_error())
    }
}

pub async fn text(body: Body) -> anyhow::Result<String> {
    let text = tokio::time::timeout(BODY_TIMEOUT, body::text(body, MAX_BODY_BYTES)).await;
    text.ok().context("an answer has stalled")?
}

/// Without a name and a password.
fn host_and_port(url: &Uri) -> &str {
    url.authority().and_then(|found| found.as_str().rsplit('@').next()).unwrap_or_default()
}

/// The server's account of a failure, without its message, which could quote an object.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    code: u16,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
}

impl Status {
    pub fn into_error(self) -> anyhow::Error {
        let is_ahead = |cause: &Cause| cause.reason == "ResourceVersionTooLarge";
        if self.code == StatusCode::GONE || self.details.causes.iter().any(is_ahead) {
            return Expired.into();
        }
        match StatusCode::from_u16(self.code) {
            Ok(code) => Refused(code).into(),
            Err(_) => anyhow!("the API server reports an error"),
        }
    }
}

/// A kubeconfig that the settings do not name may exist only where the exporter is to run.
pub fn check_files(settings: &Kubernetes) -> anyhow::Result<()> {
    settings.kubeconfig.as_ref().map(Kubeconfig::read_from).transpose().map_err(describe_file)?;
    Ok(())
}

/// Unlike `Config::infer`, it never takes a broken kubeconfig as a wish for the pod's own cluster.
async fn configuration(settings: &Kubernetes) -> anyhow::Result<Config> {
    let is_named = settings.kubeconfig.is_some()
        || settings.context.is_some()
        || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    match settings.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
        Ok(kubeconfig) => {
            let options =
                KubeConfigOptions { context: settings.context.clone(), ..Default::default() };
            Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(describe)
        }
        Err(KubeconfigError::FindPath | KubeconfigError::ReadConfig(..)) if !is_named => {
            Config::incluster()
                .map_err(describe)
                .context("found no KUBECONFIG, no ~/.kube/config and no service account of a pod")
        }
        Err(error) => Err(describe_file(error)),
    }
}

/// The parser's own words show the lines around the fault, which may hold a token.
fn describe_file(error: KubeconfigError) -> anyhow::Error {
    let KubeconfigError::Parse(error) = error else { return describe(error) };
    match error.location() {
        Some(place) => anyhow!("the kubeconfig is not valid at line {}", place.line()),
        None => anyhow!("the kubeconfig is not valid"),
    }
}

/// The error and its causes, each once, unless they could hold a credential.
fn describe(error: impl Error + 'static) -> anyhow::Error {
    let mut words = String::new();
    for cause in std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source()) {
        if let Some(
            kube::Error::ProxyProtocolDisabled { .. }
            | kube::Error::ProxyProtocolUnsupported { .. },
        ) = cause.downcast_ref()
        {
            return anyhow!("the proxy in HTTPS_PROXY or the kubeconfig is of an unsupported kind");
        }
        match cause.downcast_ref() {
            Some(AuthError::AuthExecRun { out, .. }) => {
                return anyhow!("the kubeconfig's credential plugin failed ({})", out.status);
            }
            Some(AuthError::AuthExecParse(_) | AuthError::ParseTokenKey(_)) => {
                return anyhow!("the kubeconfig's credential plugin gave no credential");
            }
            _ => {}
        }
        let cause = cause.to_string();
        if words.is_empty() {
            words = cause;
        } else if !words.contains(&cause) {
            words = format!("{words}: {cause}");
        }
    }
    anyhow!(words)
}
