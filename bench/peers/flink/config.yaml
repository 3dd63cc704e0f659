# Weir's guarantees: exactly once, with a checkpoint each second.
execution.runtime-mode: streaming
execution.checkpointing.interval: 1s
execution.checkpointing.mode: EXACTLY_ONCE
restart-strategy.type: none
state.backend.type: rocksdb

# From the manual's pages on tuning large state, memory and SQL.
execution.checkpointing.incremental: true
state.backend.rocksdb.timer-service.factory: heap
state.backend.rocksdb.use-bloom-filter: true
taskmanager.memory.managed.size: 512m
pipeline.object-reuse: true
table.optimizer.agg-phase-strategy: TWO_PHASE
table.exec.mini-batch.enabled: true
table.exec.mini-batch.allow-latency: 1s
table.exec.mini-batch.size: 50000
table.local-time-zone: UTC

# Free ports, on loopback only.
jobmanager.bind-host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
taskmanager.host: 127.0.0.1
rest.bind-address: 127.0.0.1
rest.bind-port: 0
