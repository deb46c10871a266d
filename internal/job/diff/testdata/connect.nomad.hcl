# A server adds a proxy task, its port and a constraint on Consul's version.
job "connect" {
  group "app" {
    network {
      mode = "bridge"
    }

    service {
      name = "api"
      port = "8080"

      connect {
        sidecar_service {}
      }
    }

    task "server" {
      driver = "docker"

      config {
        image = "127.0.0.1:5000/api:1"
      }
    }
  }
}
