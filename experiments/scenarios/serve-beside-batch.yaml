# A latency-critical service beside a batch job. `smlease` with no arguments runs it once, fitted to the machine.
name: serve-beside-batch
seconds: 2.5
repeats: 3
sharing:
  - shared
  - priority
  - {mode: green, label: green 50%, set: {serve.lease.sms: 50%}}
  - {mode: green, label: green 91%, set: {serve.lease.sms: 91%}}
  - {mode: fixed, label: fixed 91%, set: {serve.lease.sms: 91%}}
  - elastic
tenants:
  - name: serve
    workload: mlp
    arrivals: {kind: poisson, load: 0.2}
    lease: {cpus: 100%, sms: 100%, lends: true}
    priority: high
  - name: batch
    workload: gemm
    lease: {cpus: rest, sms: rest, borrows: true}
