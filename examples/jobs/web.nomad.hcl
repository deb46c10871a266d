# A service whose program arrives as a checksummed artifact.

variable "artifact" {
  description = "URL of a tar.gz that holds serve.sh"
  type        = string
}

variable "checksum" {
  description = "Its checksum, as sha256:HEX"
  type        = string
}

job "web" {
  update {
    min_healthy_time = "2s"
    auto_revert      = true
  }

  group "app" {
    count = 2

    network {
      port "http" {}
    }

    task "server" {
      driver = "raw_exec"

      artifact {
        source = var.artifact
        options {
          checksum = var.checksum
        }
      }

      config {
        command = "/bin/sh"
        args    = ["local/serve.sh"]
      }

      resources {
        cpu    = 50
        memory = 64
      }
    }
  }
}
