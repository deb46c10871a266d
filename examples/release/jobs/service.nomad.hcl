# One file for both services. raw_exec stands in for your driver; it cannot mount,
# so with docker add a volume_mount to the task.

variable "name" {
  type = string
}

variable "tag" {
  type = string
}

variable "volumes" {
  type    = list(string)
  default = []
}

job "service" {
  id   = var.name
  name = var.name

  update {
    min_healthy_time = "2s"
  }

  group "app" {
    count = 2

    dynamic "volume" {
      for_each = var.volumes
      labels   = [volume.value]

      content {
        type   = "host"
        source = volume.value
      }
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo serving ${var.tag}; exec sleep 3600"]
      }
    }
  }
}
