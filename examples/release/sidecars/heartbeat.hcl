task "heartbeat" {
  driver = "raw_exec"

  config {
    command = "/bin/sh"
    args    = ["-c", "while sleep 1; do date; done"]
  }

  resources {
    cpu    = 20
    memory = 16
  }
}
