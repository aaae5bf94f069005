"""A made-up GKE fleet and its logs, for benchmarks and the demo."""
