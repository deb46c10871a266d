variable "tag" {
  type = string
  validation {
    condition     = strlen(var.tag) > 0
    error_message = "The tag may not be empty."
  }
}
variable "untyped" {}
variable "replicas" { default = 1 }
variable "ports" {
  type    = map(number)
  default = { http = 80, admin = 0 }
}
variable "labels" { default = { team = "a" } }
variable "nothing" { default = null }
variable "from_file" { type = list(object({ name = string, size = number })) }
variable "from_env" { default = "unset" }
variables {
  debug = false
}

locals {
  image  = "${local.name}:${var.tag}"
  object = { nested = { deep = [1, { a = 2 }] } }
}
locals {
  name = lower("WEB")
}

job "language" {
  id   = "other-id"
  meta = { "a.b" = var.untyped, env = var.from_env, file = jsonencode(var.from_file) }
  type = var.nothing

  vault { role = "job" }
  secret "job" { path = "j" }

  task "top" {
    driver = "exec"
  }

  constraint { distinct_hosts = true }
  constraint {
    distinct_property = "${meta.rack}"
    value             = 2
  }
  constraint {
    attribute = attr.kernel.version
    semver    = ">= 5"
  }
  affinity {
    attribute        = "${ node.class }"
    set_contains_any = "a,b"
    weight           = -20
  }

  group "app" {
    count = var.replicas
    vault { role = "group" }

    scaling {
      max = 5
      policy {
        cooldown = "1m"
        check "cpu" {
          strategy "target-value" { target = 70.5 }
        }
        check "memory" { query = "avg" }
      }
    }

    network {
      dynamic "port" {
        for_each = var.ports
        iterator = p
        labels   = [p.key]
        content {
          static = p.value
        }
      }
    }

    dynamic "task" {
      for_each = ["a", "b"]
      labels   = ["task-${task.value}"]
      content {
        driver       = "docker"
        kill_timeout = "1m30s"
        env          = { DEBUG = var.debug, PORT = "${NOMAD_PORT_http}", KEY = "${meta["x"]}" }

        identity { env = true }
        identity {
          name = "other"
          aud  = ["x"]
        }
        scaling "mem" { max = 512 }

        config {
          image   = local.image
          labels  = var.labels
          object  = local.object
          sysctl  = { "net.core.somaxconn" = 1024 }
          list    = [{ a = { b = 1 } }, 2, null]
          merged  = merge(var.labels, { n = 1e30 })
          picked  = var.debug ? { a = 1 } : { a = 2 }
          wrapped = ({ a = 1 })
          made    = { for k, v in var.ports : k => v }
          set     = setunion(["b", "a"])
          mount { target = "/${task.key}" }
          mount {
            target = "/b"
            options "x" "y" { labels = { a = "b" } }
          }
        }

        dynamic "template" {
          for_each = fileset(".", "*.txt")
          content {
            data        = file("${dirname("./x")}/${template.value}")
            destination = "local/${basename(template.value)}"
            change_script { command = "x" }
          }
        }
        template {
          destination = "local/inline"
          data        = <<-EOT
            %{for n in range(2)}${n}: $${literal} {{ env "NOMAD_IP" }}
            %{endfor}
          EOT
        }
      }
    }
  }
}
