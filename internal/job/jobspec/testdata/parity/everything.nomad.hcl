# A job that a server accepts, with nearly every block. It fits no node.
job "everything" {
  datacenters = ["nowhere"]
  priority    = 40
  node_pool   = "default"
  meta { team = "a" }
  ui {
    description = "d"
    link {
      label = "l"
      url   = "https://example.com"
    }
  }
  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }
  affinity {
    attribute = "${node.class}"
    value     = "fast"
    weight    = 20
  }
  spread {
    attribute = "${node.datacenter}"
    weight    = 30
    target "a" { percent = 40 }
  }
  update {
    stagger      = "20s"
    max_parallel = 2
  }
  reschedule { max_delay = "30m" }
  migrate { min_healthy_time = "5s" }

  group "app" {
    count          = 4
    shutdown_delay = "2s"
    meta { tier = "b" }
    constraint {
      attribute = "${meta.rack}"
      value     = "1"
    }
    affinity {
      attribute = "${meta.disk}"
      value     = "ssd"
      weight    = 20
    }
    spread {
      attribute = "${meta.rack}"
      weight    = 30
      target "1" { percent = 40 }
    }
    update { canary = 1 }
    restart { attempts = 3 }
    disconnect { lost_after = "1h" }
    ephemeral_disk { size = 500 }
    scaling {
      min = 1
      max = 9
      policy { cooldown = "1m" }
    }
    volume "data" {
      type            = "csi"
      source          = "data"
      access_mode     = "multi-node-multi-writer"
      attachment_mode = "file-system"
      mount_options {
        fs_type     = "xfs"
        mount_flags = ["noatime"]
      }
    }
    network {
      mode     = "bridge"
      hostname = "h"
      dns {
        servers  = ["127.0.0.53"]
        searches = ["example.com"]
        options  = ["ndots:1"]
      }
      port "http" { to = 80 }
      port "admin" { static = 9000 }
    }
    service {
      name        = "${JOB}-web"
      port        = "http"
      tags        = ["a"]
      canary_tags = ["b"]
      meta { a = "b" }
      canary_meta { a = "c" }
      tagged_addresses { lan = "127.0.0.1" }
      weights { passing = 2 }
      check_restart { limit = 3 }
      check {
        type     = "http"
        path     = "/"
        interval = "10s"
        timeout  = "2s"
        header { Accept = ["text/plain"] }
      }
    }

    task "main" {
      driver      = "docker"
      user        = "nobody"
      kill_signal = "SIGINT"
      config {
        image = "web:1"
        args  = ["a"]
        mount { target = "/a" }
      }
      env { A = "1" }
      meta { a = "1" }
      constraint {
        attribute = "${attr.cpu.arch}"
        value     = "amd64"
      }
      affinity {
        attribute = "${meta.gpu}"
        value     = "yes"
        weight    = 20
      }
      resources {
        cpu        = 100
        memory     = 64
        memory_max = 128
        secrets    = 2
        device "gpu" {
          count = 1
          constraint {
            attribute = "${device.model}"
            value     = "x"
          }
          affinity {
            attribute = "${device.model}"
            value     = "y"
            weight    = 20
          }
        }
      }
      restart { delay = "20s" }
      logs { max_files = 3 }
      vault { role = "web" }
      identity { env = true }
      identity {
        name = "other"
        aud  = ["x"]
        ttl  = "1h"
        file = true
      }
      secret "db" {
        provider = "nomad"
        path     = "a/b"
        config { namespace = "default" }
      }
      artifact {
        source = "https://example.com/a.tar.gz"
        options { archive = "tar.gz" }
        headers { Accept = "b" }
      }
      template {
        destination = "local/a"
        data        = "a"
        change_mode = "script"
        change_script {
          command = "/reload"
          args    = ["a"]
        }
        wait {
          min = "1s"
          max = "9s"
        }
      }
      volume_mount {
        volume      = "data"
        destination = "/data"
      }
      action "hello" {
        command = "echo"
        args    = ["a"]
      }
      service {
        name = "admin"
        port = "admin"
        check {
          name     = "script"
          type     = "script"
          command  = "true"
          args     = ["a"]
          interval = "10s"
          timeout  = "2s"
          check_restart { limit = 2 }
        }
      }
    }

    task "plugin" {
      driver = "docker"
      config { image = "plugin:1" }
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }
      csi_plugin {
        id   = "p"
        type = "node"
      }
    }
  }

  group "mesh" {
    consul { cluster = "default" }
    network { mode = "bridge" }
    service {
      name = "api"
      port = "9001"
      check {
        type     = "http"
        path     = "/"
        interval = "10s"
        timeout  = "2s"
        expose   = true
      }
      connect {
        sidecar_service {
          tags = ["a"]
          meta { a = "b" }
          proxy {
            config { protocol = "http" }
            upstreams {
              destination_name = "db"
              local_bind_port  = 5432
              mesh_gateway { mode = "local" }
              config { connect_timeout_ms = 500 }
            }
          }
        }
        sidecar_task {
          env { A = "1" }
          resources { memory = 64 }
          logs { max_files = 3 }
        }
      }
    }
    task "api" {
      driver = "docker"
      config { image = "api:1" }
    }
  }

  group "gateway" {
    network {
      mode = "bridge"
      port "wan" {}
    }
    service {
      name = "gateway"
      port = "wan"
      connect {
        gateway {
          proxy { connect_timeout = "2s" }
          mesh {}
        }
      }
    }
  }
}
