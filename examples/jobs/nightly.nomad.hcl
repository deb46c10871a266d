# A periodic job. Its zone and schedule are checked with no cluster.

job "nightly" {
  type = "batch"

  periodic {
    crons            = ["15 4 * * *"]
    time_zone        = "America/Nuuk"
    prohibit_overlap = true
  }

  group "report" {
    task "report" {
      driver = "raw_exec"

      config {
        command = "/bin/date"
      }
    }
  }
}
