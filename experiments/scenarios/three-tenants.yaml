# Two services with deadlines, one periodic and one replaying a trace, lend to a memory-bound batch job.
name: three-tenants
seconds: 1
repeats: 3
tenants:
  - name: control
    workload: stencil
    arrivals: {kind: periodic, rate: 100}
    deadline_us: 5000
    lease: {sms: 25%, lends: true}
    priority: high
  - name: search
    workload: spmv
    arrivals: {kind: trace, file: three-tenants.csv}
    deadline_us: 20000
    lease: {sms: 50%, lends: true}
  - name: batch
    workload: bandwidth
    lease: {borrows: true}
