# A server fills in whether a dispatch may have a payload.
job "report" {
  type = "batch"

  parameterized {}

  group "report" {
    task "print" {
      driver = "raw_exec"

      config {
        command = "/bin/date"
      }

      env {
        ZONE = "UTC"
      }
    }
  }
}
