# A log sink to one destination from each watched organization, folder or project.

terraform {
  required_providers {
    google = {
      source = "hashicorp/google"
    }
  }
}

variable "name" {
  type = string
}

variable "watch" {
  type = object({ organization = string, folders = set(string), projects = set(string) })
}

variable "filter" {
  type = string
}

variable "destination" {
  type = string
}

resource "google_logging_organization_sink" "this" {
  for_each = toset(compact([var.watch.organization]))

  org_id           = trimprefix(each.key, "organizations/")
  name             = var.name
  filter           = var.filter
  destination      = var.destination
  include_children = true
}

resource "google_logging_folder_sink" "this" {
  for_each = var.watch.folders

  folder           = trimprefix(each.key, "folders/")
  name             = var.name
  filter           = var.filter
  destination      = var.destination
  include_children = true
}

resource "google_logging_project_sink" "this" {
  for_each = var.watch.projects

  project                = each.key
  name                   = var.name
  filter                 = var.filter
  destination            = var.destination
  unique_writer_identity = true
}

output "sinks" {
  description = "Each sink, by its parent."
  value = merge(
    { for id, sink in google_logging_organization_sink.this : "organization ${id}" => sink },
    { for id, sink in google_logging_folder_sink.this : "folder ${id}" => sink },
    { for id, sink in google_logging_project_sink.this : "project ${id}" => sink },
  )
}
