# The optional export to a bucket, for postmortems.

resource "google_storage_bucket" "archive" {
  count = var.archive == null ? 0 : 1

  project  = var.project
  name     = var.archive.bucket
  location = var.archive.location
  # Audit entries hold pod specs, with their literal environment values.
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  lifecycle_rule {
    condition {
      age = var.archive.retention_days
    }
    action {
      type = "Delete"
    }
  }

  depends_on = [google_project_service.api]
}

module "to_archive" {
  source = "./sinks"
  count  = var.archive == null ? 0 : 1

  name        = "${var.name}-archive"
  watch       = var.watch
  filter      = local.filter
  destination = "storage.googleapis.com/${google_storage_bucket.archive[0].name}"
}

resource "google_storage_bucket_iam_member" "sink" {
  for_each = merge(module.to_archive[*].sinks...)

  bucket = google_storage_bucket.archive[0].name
  role   = "roles/storage.objectCreator"
  member = each.value.writer_identity
}

resource "google_storage_bucket_iam_member" "reader" {
  for_each = var.archive == null ? toset([]) : var.archive.readers

  bucket = google_storage_bucket.archive[0].name
  role   = "roles/storage.objectViewer"
  member = each.key
}
