output "subscription" {
  description = "The value for `subscription` in a pipeline file."
  value       = google_pubsub_subscription.logs.id
}

output "topic" {
  description = "The topic that the log sinks write to."
  value       = google_pubsub_topic.logs.id
}

output "service_account" {
  description = "The address of the account that may read the subscription."
  value       = google_service_account.service.email
}

output "archive" {
  description = "The source for `stallwatch replay`, if there is an archive."
  value       = one(google_storage_bucket.archive[*].url)
}

output "url" {
  description = "The status page, if the service runs on Cloud Run."
  value       = one(module.cloud_run[*].service.uri)
}
