resource "google_sql_database_instance" "state" {
  project             = var.project
  name                = var.name
  region              = var.settings.region
  database_version    = "POSTGRES_17"
  deletion_protection = var.settings.deletion_protection

  settings {
    edition = "ENTERPRISE"
    tier    = var.settings.database_tier

    # No network is authorized, so only Cloud SQL's connectors get in, and those need IAM.
    ip_configuration {
      ipv4_enabled = true
      ssl_mode     = "ENCRYPTED_ONLY"
    }

    backup_configuration {
      enabled = true
    }
  }
}

# The database and its owner go with the instance. PostgreSQL would refuse to drop them while in use.
resource "google_sql_database" "state" {
  project         = var.project
  instance        = google_sql_database_instance.state.name
  name            = "stallwatch"
  deletion_policy = "ABANDON"
}

resource "random_password" "database" {
  length  = 32
  special = false
}

resource "google_sql_user" "service" {
  project         = var.project
  instance        = google_sql_database_instance.state.name
  name            = "stallwatch"
  password        = random_password.database.result
  deletion_policy = "ABANDON"
}

resource "google_project_iam_member" "database" {
  project = var.project
  role    = "roles/cloudsql.client"
  member  = "serviceAccount:${var.account}"

  condition {
    title      = "${var.name} database only"
    expression = "resource.name == 'projects/${var.project}/instances/${google_sql_database_instance.state.name}' && resource.service == 'sqladmin.googleapis.com'"
  }
}

locals {
  store_url = format(
    "postgres://%s:%s@%s/%s",
    google_sql_user.service.name,
    random_password.database.result,
    urlencode("/cloudsql/${google_sql_database_instance.state.connection_name}"),
    google_sql_database.state.name,
  )
}
