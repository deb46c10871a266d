variable "tag" {}

job "canary" {
  update {
    canary           = 1
    min_healthy_time = "1s"
  }

  task "main" {
    driver = "mock_driver"

    config {
      run_for = "1h"
    }

    resources {
      memory = 16 * var.tag
    }
  }
}
