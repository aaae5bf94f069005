//! The cause ids, which are part of the product's contract.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Name;

/// Causes that behave alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Room,
    Placement,
    Volumes,
    AutoProvisioning,
    FailedScaleUp,
    Limits,
    Waiting,
    OurInput,
    Admission,
    ScaleDown,
    Benign,
    Context,
    Unknown,
    Custom,
}

macro_rules! causes {
    ($($variant:ident = $id:literal in $family:ident,)*) => {
        /// Why something waits or was refused. The order of the variants breaks ties in diagnosis.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Cause {
            $($variant,)*
            /// A cause that a pattern or a threshold rule in the user's policy defines.
            Custom(&'static str),
        }

        impl Cause {
            pub const BUILT_IN: &[Self] = &[$(Self::$variant,)*];

            pub fn id(self) -> &'static str {
                match self {
                    $(Self::$variant => $id,)*
                    Self::Custom(id) => id,
                }
            }

            pub fn family(self) -> Family {
                match self {
                    $(Self::$variant => Family::$family,)*
                    Self::Custom(_) => Family::Custom,
                }
            }

            pub fn built_in(id: &str) -> Option<Self> {
                match id {
                    $($id => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

causes! {
    InsufficientCpu = "insufficient_cpu" in Room,
    InsufficientMemory = "insufficient_memory" in Room,
    InsufficientEphemeralStorage = "insufficient_ephemeral_storage" in Room,
    InsufficientGpu = "insufficient_gpu" in Room,
    InsufficientExtendedResource = "insufficient_extended_resource" in Room,
    TooManyPods = "too_many_pods" in Room,
    NoNodes = "no_nodes" in Room,
    PodTooLarge = "pod_too_large" in Room,
    NodeSelectorMismatch = "node_selector_mismatch" in Placement,
    UntoleratedTaint = "untolerated_taint" in Placement,
    NodeUnschedulable = "node_unschedulable" in Placement,
    NodeNotReady = "node_not_ready" in Placement,
    HostPortConflict = "host_port_conflict" in Placement,
    PodAffinityMismatch = "pod_affinity_mismatch" in Placement,
    PodAntiAffinityConflict = "pod_anti_affinity_conflict" in Placement,
    TopologySpreadUnsatisfied = "topology_spread_unsatisfied" in Placement,
    SchedulingGated = "scheduling_gated" in Placement,
    DeviceClaimUnsatisfied = "device_claim_unsatisfied" in Placement,
    VolumeNodeAffinityConflict = "volume_node_affinity_conflict" in Volumes,
    VolumeClaimMissing = "volume_claim_missing" in Volumes,
    VolumeClaimUnbound = "volume_claim_unbound" in Volumes,
    VolumeLimitReached = "volume_limit_reached" in Volumes,
    VolumeUnavailable = "volume_unavailable" in Volumes,
    NodeRequestInvalid = "node_request_invalid" in AutoProvisioning,
    AutoProvisioningBlocked = "auto_provisioning_blocked" in AutoProvisioning,
    QuotaExceeded = "quota_exceeded" in FailedScaleUp,
    ZoneStockout = "zone_stockout" in FailedScaleUp,
    IpSpaceExhausted = "ip_space_exhausted" in FailedScaleUp,
    ServiceAccountDeleted = "service_account_deleted" in FailedScaleUp,
    NodeStartupTimeout = "node_startup_timeout" in FailedScaleUp,
    ReservationUnusable = "reservation_unusable" in FailedScaleUp,
    ScaleUpError = "scale_up_error" in FailedScaleUp,
    ScaleUpBackoff = "scale_up_backoff" in FailedScaleUp,
    ClusterLimitReached = "cluster_limit_reached" in Limits,
    NodePoolMaxReached = "node_pool_max_reached" in Limits,
    NodePoolNotReady = "node_pool_not_ready" in Limits,
    AutoscalerUnhealthy = "autoscaler_unhealthy" in Limits,
    ScaleUpSlow = "scale_up_slow" in Waiting,
    PodDeletedWhileWaiting = "pod_deleted_while_waiting" in Waiting,
    LogsMissing = "logs_missing" in OurInput,
    WardenDenied = "warden_denied" in Admission,
    WardenReapplyDenied = "warden_reapply_denied" in Admission,
    ScaleDownBlocked = "scale_down_blocked" in ScaleDown,
    ScaleDownFailed = "scale_down_failed" in ScaleDown,
    ScaleUpInProgress = "scale_up_in_progress" in Benign,
    QueuedForCapacity = "queued_for_capacity" in Benign,
    Scheduled = "scheduled" in Benign,
    ScaledDown = "scaled_down" in Benign,
    AutopilotAdjusted = "autopilot_adjusted" in Benign,
    AutoProvisioningDisabled = "auto_provisioning_disabled" in Context,
    AutoscalerUndecided = "autoscaler_undecided" in Context,
    Unknown = "unknown" in Unknown,
}

static CUSTOM_IDS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());

impl Cause {
    /// The cause with this id, if it is built in or has been named. It keeps nothing.
    pub fn known(id: &str) -> Option<Self> {
        let custom = || CUSTOM_IDS.lock().unwrap_or_else(PoisonError::into_inner).get(id).copied();
        Self::built_in(id).or_else(|| custom().map(Self::Custom))
    }

    /// The built-in cause with this id, else a custom one.
    ///
    /// A custom id is kept for the life of the process, so it must come from configuration or
    /// stored state and never from a log.
    pub fn named(id: &str) -> Self {
        Self::built_in(id).unwrap_or_else(|| {
            let mut known = CUSTOM_IDS.lock().unwrap_or_else(PoisonError::into_inner);
            let kept = known.get(id).copied().unwrap_or_else(|| id.to_owned().leak());
            known.insert(kept);
            Self::Custom(kept)
        })
    }

    /// Whether one incident covers the whole cluster, rather than one workload.
    pub fn is_per_cluster(self) -> bool {
        matches!(
            self.family(),
            Family::FailedScaleUp | Family::Limits | Family::OurInput | Family::ScaleDown
        )
    }

    /// Counted, never alerted.
    pub fn is_benign(self) -> bool {
        self.family() == Family::Benign
    }

    /// Shown beside a verdict, never one itself.
    pub fn is_context(self) -> bool {
        self.family() == Family::Context
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.id())
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}

impl<'de> Deserialize<'de> for Cause {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Name::deserialize(deserializer).map(|id| Self::named(&id))
    }
}
