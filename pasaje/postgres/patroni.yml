# What every node has in common. Its name, addresses, folders and passwords are PATRONI_* variables.
scope: pasaje

bootstrap:
  dcs:
    ttl: 20 # A silent leader is replaced after this many seconds. Patroni allows no fewer.
    loop_wait: 2
    retry_timeout: 5
    primary_start_timeout: 0 # A leader whose PostgreSQL crashes is replaced at once.
    check_timeline: true
    # A commit is acknowledged only when a standby has it, and only such a standby is promoted.
    synchronous_mode: quorum
    synchronous_mode_strict: true
    postgresql:
      use_pg_rewind: true
      parameters:
        log_error_verbosity: terse # An error's detail can quote a row.
        log_checkpoints: "off"
        autovacuum_naptime: 10s
        wal_keep_size: 512MB
        max_slot_wal_keep_size: 10GB # A node that stays away must not fill the others' disks.
        wal_retrieve_retry_interval: 1s
  initdb:
    - encoding: UTF8
    - locale: C
    - locale-provider: builtin
    - builtin-locale: C.UTF-8
    - data-checksums
  post_bootstrap: sh -c 'psql --set ON_ERROR_STOP=1 --file "$ROLES_SQL" "$0"'

postgresql:
  authentication:
    superuser:
      username: postgres
    replication:
      username: replicator
  basebackup:
    checkpoint: fast
  parameters:
    unix_socket_directories: ""
  pg_hba:
    - host all all all scram-sha-256
    - host replication replicator all scram-sha-256
