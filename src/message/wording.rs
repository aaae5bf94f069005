//! The wordings of the scheduler's and the autoscaler's clauses, old and new.

use crate::model::Cause::{self, *};

/// Each pattern with its cause. In a pattern `@` is one word, and `*` is anything up to the
/// character that follows it, or up to the clause's end. Case, spaces and quotes do not count.
///
/// The first match wins, so a wording comes before any that it starts with. The commonest lead.
pub const CLAUSES: &[(&str, Cause)] = &[
    ("Insufficient cpu", InsufficientCpu),
    ("Insufficient memory", InsufficientMemory),
    ("node(s) didn't match Pod's node affinity/selector", NodeSelectorMismatch),
    ("node(s) had untolerated taint {*}", UntoleratedTaint),
    ("node(s) had untolerated taint(s)", UntoleratedTaint),
    ("in backoff after failed scale-up", ScaleUpBackoff),
    ("max node group size reached", NodePoolMaxReached),
    // Room
    ("Insufficient ephemeral-storage", InsufficientEphemeralStorage),
    ("Insufficient nvidia.com/gpu", InsufficientGpu),
    ("Insufficient pods", TooManyPods),
    ("Insufficient @", InsufficientExtendedResource),
    ("Too many pods", TooManyPods),
    ("no nodes available to schedule pods", NoNodes),
    ("no nodes are registered to the cluster", NoNodes),
    // Selectors
    ("node(s) didn't match Pod's node affinity", NodeSelectorMismatch),
    ("node(s) didn't match node selector", NodeSelectorMismatch),
    ("node(s) didn't match scheduler-enforced node affinity", NodeSelectorMismatch),
    ("node(s) didn't match the requested hostname", NodeSelectorMismatch),
    ("node(s) didn't match the requested node name", NodeSelectorMismatch),
    ("node(s) didn't match Pod's required features", NodeSelectorMismatch),
    ("node(s) didn't have the requested labels", NodeSelectorMismatch),
    ("node(s) didn't match service affinity", NodeSelectorMismatch),
    ("node is filtered out by the prefilter result", NodeSelectorMismatch),
    // Despite its words, this comes from node affinity terms that name different nodes.
    ("pod affinity terms conflict", NodeSelectorMismatch),
    // The plugin's name gives these their cause.
    ("node(s) didn't satisfy plugin(s) [*] simultaneously", Unknown),
    ("node(s) didn't satisfy plugin(s) [*]", Unknown),
    ("node(s) didn't satisfy plugin @", Unknown),
    // Taints and node state
    ("node(s) had taint {*}, that the pod didn't tolerate", UntoleratedTaint),
    ("node(s) had taint {*}", UntoleratedTaint),
    ("node(s) had taints that the pod didn't tolerate", UntoleratedTaint),
    ("node(s) had untolerated taint*", UntoleratedTaint),
    ("node(s) had taint*", UntoleratedTaint),
    ("node(s) were unschedulable", NodeUnschedulable),
    ("node(s) were not ready", NodeNotReady),
    ("node(s) were out of disk space", NodeNotReady),
    ("node(s) had unknown conditions", NodeNotReady),
    ("node(s) had disk pressure", NodeNotReady),
    ("node(s) had memory pressure", NodeNotReady),
    ("node(s) had pid pressure", NodeNotReady),
    ("node(s) had unavailable network", NodeNotReady),
    // Other pods
    ("node(s) didn't have free ports for the requested pod ports", HostPortConflict),
    ("node(s) didn't match pod affinity rules", PodAffinityMismatch),
    ("node(s) didn't match pod affinity/anti-affinity rules", PodAffinityMismatch),
    ("node(s) didn't match pod affinity/anti-affinity", PodAffinityMismatch),
    ("node(s) didn't match pod anti-affinity rules", PodAntiAffinityConflict),
    ("node(s) didn't satisfy existing pods anti-affinity rules", PodAntiAffinityConflict),
    ("node(s) didn't match pod topology spread constraints (*)", TopologySpreadUnsatisfied),
    ("node(s) didn't match pod topology spread constraints", TopologySpreadUnsatisfied),
    // Gates and gangs
    ("waiting for scheduling gates: [*]", SchedulingGated),
    ("Scheduling is blocked due to non-empty scheduling gates", SchedulingGated),
    ("waiting for minCount pods from a gang to appear in scheduling queue", SchedulingGated),
    // Volumes
    ("node(s) had volume node affinity conflict", VolumeNodeAffinityConflict),
    ("node(s) didn't match PersistentVolume's node affinity", VolumeNodeAffinityConflict),
    ("node(s) had no available volume zone", VolumeNodeAffinityConflict),
    ("node(s) exceed max volume count", VolumeLimitReached),
    ("node(s) had no available disk", VolumeUnavailable),
    ("node(s) did not have enough free storage", VolumeUnavailable),
    ("node(s) didn't find available persistent volumes to bind", VolumeUnavailable),
    ("pod has unbound immediate PersistentVolumeClaims", VolumeClaimUnbound),
    ("pod has unbound PersistentVolumeClaims", VolumeClaimUnbound),
    ("PersistentVolumeClaim is not bound: @", VolumeClaimUnbound),
    ("persistentvolumeclaim @ not found", VolumeClaimMissing),
    ("error getting PVC @: could not find *", VolumeClaimMissing),
    ("persistentvolumeclaim @ is being deleted", VolumeClaimMissing),
    (
        "waiting for ephemeral volume controller to create the persistentvolumeclaim @",
        VolumeClaimMissing,
    ),
    ("persistentvolumeclaim @ bound to non-existent persistentvolume @", VolumeUnavailable),
    ("persistentvolume @ not found", VolumeUnavailable),
    (
        "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
        VolumeUnavailable,
    ),
    ("pvc(s) bound to non-existent pv(s)", VolumeUnavailable),
    ("node has pod using PersistentVolumeClaim with the same name*", VolumeUnavailable),
    ("node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod*", VolumeUnavailable),
    ("PersistentVolumeClaim had no *", VolumeUnavailable),
    ("PersistentVolume had no *", VolumeUnavailable),
    ("VolumeBindingMode not set for StorageClass @", VolumeUnavailable),
    ("Failed to bind volumes: *", VolumeUnavailable),
    ("AssumePodVolumes failed: *", VolumeUnavailable),
    ("selectedNode annotation *", VolumeUnavailable),
    ("could not find v1.PersistentVolume @", VolumeUnavailable),
    ("binding volumes: *", VolumeUnavailable),
    ("@ CSI driver is not installed on the node", VolumeUnavailable),
    // Devices
    ("cannot allocate all claims", DeviceClaimUnsatisfied),
    ("invalid resource pools were encountered", DeviceClaimUnsatisfied),
    ("resourceclaim not available on the node", DeviceClaimUnsatisfied),
    ("resourceclaim in use", DeviceClaimUnsatisfied),
    ("resourceclaim @ is being deleted", DeviceClaimUnsatisfied),
    ("resource claim @ is in the process of being allocated", DeviceClaimUnsatisfied),
    ("could not find ResourceClaim @", DeviceClaimUnsatisfied),
    ("pod @: ResourceClaim not created yet", DeviceClaimUnsatisfied),
    ("request @: device class @ does not exist", DeviceClaimUnsatisfied),
    ("timed out trying to allocate devices", DeviceClaimUnsatisfied),
    ("cannot fit resource", DeviceClaimUnsatisfied),
    ("cannot schedule extended resource claim", DeviceClaimUnsatisfied),
    ("waiting for resource driver*", DeviceClaimUnsatisfied),
    ("waiting for dynamic resource controller*", DeviceClaimUnsatisfied),
    // Groups that the autoscaler skipped
    ("max limit reached", NodePoolMaxReached),
    ("max cluster size reached", ClusterLimitReached),
    ("max cluster @ limit reached", ClusterLimitReached),
    ("max cluster *", ClusterLimitReached),
    ("exceeded quota: @, resources: *", ClusterLimitReached),
    ("max total nodes in cluster reached", ClusterLimitReached),
    ("atomic scale-up exceeds cluster node count limit", ClusterLimitReached),
    ("not ready for scale-up", NodePoolNotReady),
    ("skipped due to capacity constraints", ZoneStockout),
    ("node group is not handling queued nodes", AutoscalerUndecided),
    (
        "Provisioning Request could not be scheduled in a single zone of a single nodepool",
        NodeRequestInvalid,
    ),
    // Schedulers before 1.10 give the names of their predicates.
    ("MatchNodeSelector", NodeSelectorMismatch),
    ("PodToleratesNodeTaints", UntoleratedTaint),
    ("PodFitsHostPorts", HostPortConflict),
    ("MatchInterPodAffinity", PodAffinityMismatch),
    ("NoVolumeZoneConflict", VolumeNodeAffinityConflict),
    ("MaxVolumeCount", VolumeLimitReached),
    ("NodeUnschedulable", NodeUnschedulable),
    ("NodeNotReady", NodeNotReady),
    ("NodeOutOfDisk", NodeNotReady),
    ("NodeUnderDiskPressure", NodeNotReady),
    ("NodeUnderMemoryPressure", NodeNotReady),
    ("NodeNetworkUnavailable", NodeNotReady),
    ("VolumeNodeAffinityConflict", VolumeNodeAffinityConflict),
];

/// What it means that a scheduler plugin failed, where no clause says more.
pub fn cause_of_plugin(plugin: &str) -> Option<Cause> {
    Some(match plugin {
        "NodeResourcesFit" | "PodFitsResources" => PodTooLarge,
        "NodeAffinity" | "NodeName" | "NodeDeclaredFeatures" | "MatchNodeSelector" => {
            NodeSelectorMismatch
        }
        "TaintToleration" | "PodToleratesNodeTaints" => UntoleratedTaint,
        "NodeUnschedulable" => NodeUnschedulable,
        "NodePorts" => HostPortConflict,
        "InterPodAffinity" | "MatchInterPodAffinity" => PodAffinityMismatch,
        "PodTopologySpread" => TopologySpreadUnsatisfied,
        "SchedulingGates" => SchedulingGated,
        "DynamicResources" => DeviceClaimUnsatisfied,
        "VolumeZone" => VolumeNodeAffinityConflict,
        "NodeVolumeLimits" | "GCEPDLimits" => VolumeLimitReached,
        "VolumeBinding" | "VolumeRestrictions" | "CheckVolumeBinding" => VolumeUnavailable,
        _ => return None,
    })
}

/// How each cause in a FailedScaleUp event starts.
pub const SCALE_UP_FAILURES: &[(&str, Cause)] = &[
    ("GCE quota exceeded", QuotaExceeded),
    ("GCE out of resources", ZoneStockout),
    ("IP space exhausted", IpSpaceExhausted),
    ("Service Account was deleted", ServiceAccountDeleted),
    ("Some nodes in node group", NodeStartupTimeout),
    ("Invalid Reservation", ReservationUnusable),
    ("Reservation not ready", ReservationUnusable),
    ("Reservation capacity exceeded", ReservationUnusable),
    ("Reservation not found", ReservationUnusable),
    ("Reservation incompatible", ReservationUnusable),
    ("Any affinity reservations", ReservationUnusable),
    ("Node group", ScaleUpError),
    ("Invalid TPU", ScaleUpError),
    ("Unsupported Compact Placement Config", ScaleUpError),
    ("Internal error", ScaleUpError),
];
