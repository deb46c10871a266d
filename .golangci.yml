version: "2"
run:
  build-tags: [container]
formatters:
  enable: [gofmt]
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gochecknoglobals, gochecknoinits, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    staticcheck:
      # Errors are shown to users as they are, and many are whole sentences.
      checks: [all, -ST1005]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: indent-error-flow
        - name: unused-parameter
        - name: var-naming
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^os\.(Exit|Getenv|LookupEnv|Environ|Stdout|Stderr)$|^fmt\.Print
          msg: only the entrypoint exits, prints and reads the environment
        - pattern: ^githubactions\.Action\.(Fatalf|Infof|SetOutput|AddStepSummary)$
          msg: it exits, panics or lets text pass for a command
    depguard:
      rules:
        go-getter:
          files: ["!**/internal/artifact/*"]
          deny: [{pkg: github.com/hashicorp/go-getter, desc: only artifact fetches}]
        go-containerregistry:
          files: ["**/internal/**", "!**/internal/preflight/image/*"]
          deny: [{pkg: github.com/google/go-containerregistry, desc: only image speaks to registries}]
        go-githubactions:
          files: ["!**/internal/report/github/*"]
          deny: [{pkg: github.com/sethvargo/go-githubactions, desc: only github speaks to the runner}]
        hcl:
          files: ["!**/internal/job/jobspec/*"]
          deny: [{pkg: github.com/hashicorp/hcl, desc: the parser stays behind jobspec.Parse}]
        yaml:
          files: ["!**/internal/input/manifest/*", "!$test"]
          deny: [{pkg: gopkg.in/yaml.v3, desc: only manifest reads YAML}]
        starlark:
          files: ["!**/internal/preflight/script/*"]
          deny: [{pkg: go.starlark.net, desc: scripts run only in their own process}]
        cluster:
          files: ["**/internal/**", "!**/internal/cluster/**", "!**/internal/command/*", "!**/internal/deploy/**", "!**/internal/health/watch/*", "!**/internal/health/follow/*", "!**/internal/nodes/*"]
          deny: [{pkg: github.com/nomaddeploy/nomad-deploy/internal/cluster, desc: "loading, checks and reports need no cluster"}]
        stages:
          files: ["**/internal/**", "!**/internal/command/*", "!$test"]
          deny:
            - {pkg: github.com/nomaddeploy/nomad-deploy/internal/command$, desc: data flows one way}
            - {pkg: github.com/nomaddeploy/nomad-deploy/internal/input/load, desc: only command puts the stages together}
            - {pkg: github.com/nomaddeploy/nomad-deploy/internal/deploy$, desc: only command puts the stages together}
            - {pkg: github.com/nomaddeploy/nomad-deploy/internal/nodes$, desc: only command puts the stages together}
        reports:
          files: ["**/internal/**"]
          deny:
            - {pkg: github.com/nomaddeploy/nomad-deploy/internal/report$, desc: emit events; the entrypoint wires the reports}
            - {pkg: github.com/nomaddeploy/nomad-deploy/internal/report/github, desc: emit events; the entrypoint wires the runner}
        pure-verdict:
          files: ["**/internal/health/verdict/*", "!$test"]
          list-mode: strict
          allow: [cmp, fmt, maps, regexp, slices, strconv, strings, time, github.com/hashicorp/nomad/api, github.com/nomaddeploy/nomad-deploy/internal/report/result, github.com/nomaddeploy/nomad-deploy/internal/job/diff, github.com/nomaddeploy/nomad-deploy/internal/job/jobspec]
        no-judge:
          files: ["**/internal/input/load/*", "**/internal/input/override/*", "**/internal/input/release/*", "**/internal/preflight/**", "**/internal/job/**"]
          deny: [{pkg: github.com/nomaddeploy/nomad-deploy/internal/health/verdict, desc: "questions about a job's type are in jobspec"}]
        test-helpers:
          files: ["!$test", "!**/tools/**", "!**/test/**"]
          deny: [{pkg: github.com/nomaddeploy/nomad-deploy/test, desc: the helpers of tests are never shipped}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^(entrypoint|tools|e2e|test)/|_test\.go$
        text: only the entrypoint
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
