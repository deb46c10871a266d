job "migrate" {
  type = "batch"

  task "migrate" {
    driver = "raw_exec"

    config {
      command = "/bin/sh"
      args    = ["-c", "test -n \"$DATABASE_URL\" && echo migrated"]
    }
  }
}
