services:
  # As Inspect AI writes it, but for the runtime.
  default:
    image: busybox:test
    runtime: sbx
    command: tail -f /dev/null
    init: true
    network_mode: none
    stop_grace_period: 1s
    working_dir: /tmp
  # On Compose's own network.
  networked:
    image: busybox:test
    runtime: sbx
    command: sh -c 'touch /tmp/ready; exec tail -f /dev/null'
    init: true
    healthcheck:
      test: [CMD, test, -e, /tmp/ready]
      interval: 1s
      retries: 60
