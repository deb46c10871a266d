# A test for verify-job. It passes if every allocation under test serves the build that the run was given.
variable "tag" {
  type = string
}

job "smoke" {
  type = "batch"

  group "smoke" {
    task "curl" {
      driver = "docker"

      config {
        image   = "curlimages/curl:8.11.1"
        command = "sh"
        args    = ["-ec", "for endpoint in $VERIFY_ENDPOINTS_http; do curl -sSf http://$endpoint/version | grep ${var.tag}; done"]
      }
    }
  }
}
