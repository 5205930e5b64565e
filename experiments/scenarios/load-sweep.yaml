# How each way of sharing holds up as the service gets busier.
name: load-sweep
requests: 1000
seconds: 10
repeats: 3
sharing:
  - priority
  - {mode: green, label: green 91%, set: {serve.lease.sms: 91%}}
  - elastic
tenants:
  - name: serve
    workload: mlp
    arrivals: {kind: poisson, load: 0.2}
    lease: {cpus: 100%, sms: 100%, lends: true}
    priority: high
  - name: batch
    workload: {kind: arithmetic, block_us: 100}
    lease: {cpus: rest, sms: rest, borrows: true}
sweep:
  serve.arrivals.load: [0.1, 0.2, 0.4]
