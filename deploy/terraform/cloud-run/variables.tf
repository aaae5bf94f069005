# The service on Cloud Run, and its database. ../variables.tf describes the settings.

terraform {
  required_providers {
    google = {
      source = "hashicorp/google"
    }
    random = {
      source = "hashicorp/random"
    }
  }
}

variable "project" {
  type = string
}

variable "name" {
  type = string
}

variable "settings" {
  type = any
}

variable "pipeline" {
  type = string
}

variable "subscription" {
  type = string
}

variable "account" {
  type = string
}
