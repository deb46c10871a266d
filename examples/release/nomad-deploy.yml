# yaml-language-server: $schema=../../manifest.schema.json
# DEPLOY_SECRET_DATABASE_URL=… nomad-deploy deploy --manifest nomad-deploy.yml --environment staging
version: 1
name: shop

environments:
  staging: {scale: 0.5}
  production: {address: "https://nomad.example.com:4646", auth-method: github, oidc-audience: nomad}

volumes:
  uploads: {type: host, plugin: mkdir}

jobs:
  migrate:
    file: jobs/migrate.nomad.hcl
    once: true
    secrets: [DATABASE_URL]

  api:
    file: jobs/service.nomad.hcl
    needs: [migrate]
    vars: {name: api, tag: 1.10}
    secrets: [DATABASE_URL]
    config: {FEATURE_X: "on"}
    rollback: true

  web:
    file: jobs/service.nomad.hcl
    needs: [api]
    vars: {name: web, tag: 1.10, volumes: [uploads]}
    env: {LOG_LEVEL: info}
    sidecars: [sidecars/heartbeat.hcl]
    max-unavailable: 50%
    kill-timeout: 10s
    rollback: true
