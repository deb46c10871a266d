# A batch job that needs nothing but the raw_exec driver.
# Deploy it with `--var exit=1` to see a failure report.

variable "exit" {
  default = 0
}

job "hello" {
  type = "batch"

  group "hello" {
    restart {
      attempts = 0
    }

    reschedule {
      attempts = 0
    }

    task "greet" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo Hello from ${node.unique.name} >&2; exit ${var.exit}"]
      }
    }
  }
}
