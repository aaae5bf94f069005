# The optional service on Cloud Run.

module "cloud_run" {
  source = "./cloud-run"
  count  = var.cloud_run == null ? 0 : 1

  project      = var.project
  name         = var.name
  settings     = var.cloud_run
  pipeline     = coalesce(var.cloud_run.pipeline, file("${path.module}/pipeline.toml"))
  subscription = google_pubsub_subscription.logs.id
  account      = google_service_account.service.email

  depends_on = [google_project_service.api, google_pubsub_subscription_iam_member.service]
}
