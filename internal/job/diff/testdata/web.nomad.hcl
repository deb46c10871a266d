# A server fills in the priority, the node pool, the datacenters, the service's name,
# the port's host network, the scaling policy's ID, identities and implied constraints.
job "web" {
  meta {
    team = "payments"
  }

  spread {
    attribute = "${node.datacenter}"
    weight    = 50
  }

  group "app" {
    count = 2

    scaling {
      max = 5
    }

    network {
      port "http" {}
    }

    service {
      name     = "${JOB}-http"
      provider = "nomad"
      port     = "http"
      tags     = ["blue"]
    }

    task "server" {
      driver       = "docker"
      kill_timeout = "10s"

      config {
        image = "127.0.0.1:5000/web:2024.01.1"
        args  = ["--password", "first-word", "--release", "2024.01.1"]
      }

      env {
        RELEASE = "2024.01.1"
      }

      template {
        destination = "local/app.conf"
        data        = "listen 80\nworkers 2\n"
      }

      resources {
        memory = 64
      }
    }
  }
}
