# sparktail watch --rules alert-rules.yml
# These are the defaults, but for the last rule. `false` turns a rule off.
stuck: { severity: critical }
suspect: { times: 10, severity: warning }
logs-stopped: { after: 2m, severity: warning }
new-stack: { earlier-runs: 1, severity: warning }
repeats:
  - { name: repeated-stack, count: 5, window: 10m, severity: warning }
  - { name: slow-sockets, wait: socket, count: 100, window: 15m }
