# Tuned as its manual advises: batches, a thread for each core, one mapping, and
# one write for each batch. It need not keep the order, and saves no progress.
http:
  enabled: false
logger:
  level: error
metrics:
  none: {}
input:
  batched:
    child:
      file:
        paths: ["${INPUT}"]
        scanner:
          lines: {}
        auto_replay_nacks: false
    policy:
      count: 100
      period: 100ms
pipeline:
  threads: -1
  processors:
    - mapping: |
        let total = this.quantity * this.price_cents
        root = if this.status == "paid" && this.quantity >= 2 {
          {
            "order_id": this.order_id,
            "customer_id": this.customer_id,
            "country": this.shipping.country,
            "total_cents": $total,
            "tier": if $total >= 100000 { "gold" } else if $total >= 30000 { "silver" } else { "bronze" }
          }
        } else { deleted() }
    - archive:
        format: lines
output:
  file:
    path: ${OUTPUT}
    codec: lines
