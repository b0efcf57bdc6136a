# For teams that run Prefect work pools. Set the pool, the paths and the schedule, then: prefect deploy --all
name: vigil

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /opt/vigil # a checkout of Vigil, installed where the worker runs

deployments:
  - name: nightly
    # A file path, because a module path would import a user's own flows.py in place of Vigil's package.
    entrypoint: flows/nightly.py:night
    parameters:
      config: /srv/project/vigil.toml
      store: /srv/project/vigil-store
      scheduled: true
    schedules:
      - cron: "30 18 * * 1-5" # the same as in vigil.toml, which says what nights to make up for
        timezone: America/New_York
    work_pool:
      name: default
