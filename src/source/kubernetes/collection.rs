//! The kinds of object that are listed and watched.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collection {
    Pods,
    Events,
    Workloads,
    Claims,
    Namespaces,
}

impl Collection {
    pub const ALL: [Collection; 5] = [
        Collection::Pods,
        Collection::Events,
        Collection::Workloads,
        Collection::Claims,
        Collection::Namespaces,
    ];

    /// The resource's name in a role, which is also the key of its stored position.
    pub fn name(self) -> &'static str {
        match self {
            Collection::Pods => "pods",
            Collection::Events => "events",
            Collection::Workloads => "workloads",
            Collection::Claims => "resourceclaims",
            Collection::Namespaces => "namespaces",
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Collection::Pods => "Pod",
            Collection::Events => "Event",
            Collection::Workloads => "Workload",
            Collection::Claims => "ResourceClaim",
            Collection::Namespaces => "Namespace",
        }
    }

    /// One for each version of its API, newest first.
    pub fn paths(self) -> &'static [&'static str] {
        match self {
            Collection::Pods => &["/api/v1/pods"],
            Collection::Events => &["/apis/events.k8s.io/v1/events"],
            Collection::Workloads => &[
                "/apis/kueue.x-k8s.io/v1beta2/workloads",
                "/apis/kueue.x-k8s.io/v1beta1/workloads",
            ],
            Collection::Claims => &[
                "/apis/resource.k8s.io/v1/resourceclaims",
                "/apis/resource.k8s.io/v1beta2/resourceclaims",
                "/apis/resource.k8s.io/v1beta1/resourceclaims",
            ],
            Collection::Namespaces => &["/api/v1/namespaces"],
        }
    }

    /// The source works without an optional collection, though some figures are then short.
    pub fn is_optional(self) -> bool {
        !matches!(self, Collection::Pods | Collection::Events)
    }
}
